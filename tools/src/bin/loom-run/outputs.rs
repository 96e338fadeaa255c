//! The values of `--output`.

use super::values::{Input, tensor_type};
use anyhow::{Context, Result, bail, ensure};
use loom_compiler::Intermediate;
use loom_runtime::{
    Device, Launch, Number, Scalar, Tensor, inputs,
    npy::{self, Dtype},
};
use loom_tools::{is_standard_stream, spare_inputs, write_stdout};
use std::{collections::BTreeSet, path::Path};

pub struct Output<'a> {
    name: &'a str,
    tensor: Tensor,
    dtype: Dtype,
    path: &'a str,
    /// What the tensor is to become a copy of.
    intermediate: Option<&'a Intermediate>,
}

/// `None` if none has the name. `NAME#N` is one of several, counted from 0 in the order of the program.
fn find<'a>(all: &'a [Intermediate], key: &str) -> Result<Option<&'a Intermediate>> {
    let (name, number) = key
        .split_once('#')
        .map_or((key, None), |it| (it.0, Some(it.1)));
    let named = Vec::from_iter(all.iter().filter(|it| it.name == name && !name.is_empty()));
    let number = number.map_or((named.len() == 1).then_some(0), |it| it.parse().ok());
    match (number.and_then(|it| named.get(it)), named.len()) {
        (Some(found), _) => Ok(Some(found)),
        (None, 0) => Ok(None),
        (None, count) => {
            let last = count - 1;
            bail!("the program has {count} of %{name}; write one of {name}#0 to {name}#{last}")
        }
    }
}

/// That of `ty`, which is an element or a tensor such as `4x8xf32`, or else the one that the program has.
fn layout(intermediate: &Intermediate, ty: Option<&str>) -> Result<(Vec<usize>, Scalar)> {
    let bytes = (intermediate.bytes.end - intermediate.bytes.start) as usize;
    let row = |element: Scalar| (vec![bytes / element.bytes() as usize], element);
    let (shape, element) = match (ty, &intermediate.layout) {
        (Some(ty), _) => (Scalar::from_name(ty).map(row).or_else(|| tensor_type(ty)))
            .with_context(|| format!("`{ty}` is no type such as f32 or 4x8xf32"))?,
        (None, Some((element, extents))) => {
            (extents.iter().map(|it| *it as usize).collect(), *element)
        }
        (None, None) => row(Scalar::I8),
    };
    let wanted = (shape.iter()).fold(element.bytes() as usize, |all, it| all.saturating_mul(*it));
    let name = &intermediate.name;
    ensure!(
        wanted <= bytes,
        "the type takes {wanted} bytes, and %{name} has {bytes}"
    );
    Ok((shape, element))
}

impl<'a> Output<'a> {
    /// An argument hides an intermediate of the same name, unless that is written with its number.
    pub fn parse(
        text: &'a str,
        inputs: &'a [Input],
        (intermediates, device): (&'a [Intermediate], &dyn Device),
    ) -> Result<Self> {
        let context = || format!("--output={text}");
        let (key, path) = text.split_once('=').unwrap_or((text, "-"));
        let name = key.trim_start_matches('%');
        let input = match key.parse::<usize>() {
            Ok(position) => inputs.get(position),
            Err(_) => inputs.iter().find(|it| it.name == name),
        };
        if let Some(input) = input {
            let (tensor, dtype) = input.tensor().with_context(context)?;
            // A buffer may go back to its own file: that updates an array, as the kernel did.
            if !(input.file.as_ref()).is_some_and(|it| inputs::are_same(it, Path::new(path))) {
                spare_inputs(path)?;
            }
            return Ok(Self {
                name: &input.name,
                tensor: tensor.clone(),
                dtype: dtype.clone(),
                path,
                intermediate: None,
            });
        }
        let (name, ty) = name
            .split_once(':')
            .map_or((name, None), |it| (it.0, Some(it.1)));
        let intermediate = find(intermediates, name)
            .with_context(context)?
            .with_context(|| {
                let inner = BTreeSet::from_iter(intermediates.iter().map(|it| &*it.name));
                let names = (inputs.iter().map(|it| &*it.name))
                    .chain(inner.into_iter().filter(|it| !it.is_empty()));
                let names = Vec::from_iter(names).join(", ");
                format!(
                    "there is no argument `{key}`; write ARGUMENT=FILE.npy, with one of {names}"
                )
            });
        let intermediate = intermediate.with_context(context)?;
        let (shape, element) = layout(intermediate, ty).with_context(context)?;
        spare_inputs(path)?;
        Ok(Self {
            name,
            tensor: Tensor::zeros(device, element, &shape)?,
            dtype: Dtype::of(element),
            path,
            intermediate: Some(intermediate),
        })
    }

    /// Copies an intermediate before a later launch takes its memory.
    pub fn keep_after(&self, launch: &Launch) -> Result<()> {
        if let Some(intermediate) = self.intermediate
            && let Some(memory) = launch.completes(intermediate)?
        {
            let copy = self.tensor.buffer();
            memory
                .slice(0, Some(copy.len()))?
                .read(&mut copy.bytes_mut()?)?;
        }
        Ok(())
    }

    /// Printed, a tensor has a line for each run along its last axis.
    pub fn write(&self) -> Result<()> {
        if !is_standard_stream(self.path) {
            return Ok(npy::write(Path::new(self.path), &self.tensor, &self.dtype)?);
        }
        write_stdout(format!("%{}: {}\n", self.name, self.tensor))?;
        let width = self.tensor.shape().last().map_or(1, |it| *it.max(&1));
        self.tensor.to_vec()?.chunks(width).try_for_each(|row| {
            let row: Vec<_> = row.iter().map(Number::to_string).collect();
            write_stdout(row.join(" ") + "\n")
        })
    }
}

//! The values of `--input` and `--output`.

use anyhow::{Context, Result, bail};
use loom_runtime::{
    Argument, Buffer, Device, Number, Scalar, Tensor, inputs,
    npy::{self, Dtype},
};
use loom_tools::{is_standard_stream, spare_inputs, write_stdout};
use std::path::{Path, PathBuf};

enum Value {
    Scalar(Number),
    /// With the element type that it is saved as.
    Tensor(Tensor, Dtype),
    Null,
}

/// A launch argument.
pub struct Input {
    pub name: String,
    value: Value,
    /// The `.npy` that it was read from.
    file: Option<PathBuf>,
}

/// Reads `4x8xf32`.
fn tensor_type(text: &str) -> Option<(Vec<usize>, Scalar)> {
    Scalar::ALL.into_iter().find_map(|element| {
        let extents = text.strip_suffix(element.name())?.strip_suffix('x')?;
        let shape = extents.split('x').map(|extent| extent.parse().ok());
        Some((shape.collect::<Option<_>>()?, element))
    })
}

/// With its file, if it has one.
fn tensor(device: &dyn Device, text: &str) -> Result<(Value, Option<PathBuf>)> {
    let (ty, values) = text.split_once('=').unwrap_or((text, "0"));
    let Some((shape, element)) = tensor_type(ty) else {
        let path = Path::new(text);
        if !path.exists() && path.extension().is_none_or(|it| it != "npy") {
            bail!("a buffer is FILE.npy, null, or a tensor such as 4x8xf32=1.5, not `{text}`");
        }
        let reader = npy::Reader::open(path)?;
        let dtype = reader.dtype().clone();
        return Ok((
            Value::Tensor(reader.read(device)?, dtype),
            Some(path.into()),
        ));
    };
    let values = values.split([',', ' ']).filter(|it| !it.is_empty());
    let values: Vec<_> = values
        .map(|it| Number::parse(element, it))
        .collect::<Result<_, _>>()?;
    let tensor = match *values {
        [value] => Tensor::filled(device, value, &shape)?,
        _ => Tensor::from_elements(device, element, &shape, &values)?,
    };
    Ok((Value::Tensor(tensor, Dtype::of(element)), None))
}

impl Input {
    /// A parameter with no type is a buffer.
    pub fn parse(
        device: &dyn Device,
        name: &str,
        ty: Option<Scalar>,
        text: &str,
        earlier: &[Self],
    ) -> Result<Self> {
        let alias = text
            .strip_prefix('@')
            .and_then(|it| it.parse::<usize>().ok());
        let (value, file) = match (ty, alias) {
            (Some(ty), _) => (Value::Scalar(Number::parse(ty, text)?), None),
            (None, Some(position)) => {
                let input = earlier.get(position);
                let input = input.with_context(|| format!("`{text}` is no earlier input"))?;
                let (tensor, dtype) = input.tensor()?;
                (
                    Value::Tensor(tensor.clone(), dtype.clone()),
                    input.file.clone(),
                )
            }
            (None, None) if text == "null" => (Value::Null, None),
            (None, None) => tensor(device, text)?,
        };
        let name = name.into();
        Ok(Self { name, value, file })
    }

    pub fn of_bytes(name: &str, buffer: Buffer) -> Self {
        Self {
            name: name.into(),
            value: Value::Tensor(buffer.into(), Dtype::of(Scalar::I8)),
            file: None,
        }
    }

    pub fn argument(&self) -> Argument {
        match &self.value {
            Value::Scalar(number) => Argument::Scalar(*number),
            Value::Tensor(tensor, _) => Argument::Buffer(tensor.buffer().clone()),
            Value::Null => Argument::Null,
        }
    }

    /// The type of its elements, if it is a tensor of floats.
    pub fn float(&self) -> Option<Scalar> {
        let (tensor, dtype) = self.tensor().ok()?;
        Some(tensor.element())
            .filter(|it| it.is_float())
            .or(dtype.float())
    }

    pub fn tensor(&self) -> Result<(&Tensor, &Dtype)> {
        match &self.value {
            Value::Tensor(tensor, dtype) => Ok((tensor, dtype)),
            _ => bail!("%{} is not a tensor", self.name),
        }
    }
}

pub struct Output<'a> {
    name: &'a str,
    tensor: &'a Tensor,
    dtype: &'a Dtype,
    path: &'a str,
}

impl<'a> Output<'a> {
    pub fn parse(text: &'a str, inputs: &'a [Input]) -> Result<Self> {
        let (key, path) = text.split_once('=').unwrap_or((text, "-"));
        let input = match key.parse::<usize>() {
            Ok(position) => inputs.get(position),
            Err(_) => inputs
                .iter()
                .find(|it| it.name == key.trim_start_matches('%')),
        };
        let context = || format!("--output={text}");
        let input = input.with_context(|| {
            let names = Vec::from_iter(inputs.iter().map(|it| &*it.name)).join(", ");
            format!("there is no argument `{key}`; write ARGUMENT=FILE.npy, with one of {names}")
        });
        let input = input.with_context(context)?;
        let (tensor, dtype) = input.tensor().with_context(context)?;
        // A buffer may go back to its own file: that updates an array, as the kernel did.
        if !(input.file.as_ref()).is_some_and(|it| inputs::are_same(it, Path::new(path))) {
            spare_inputs(path)?;
        }
        Ok(Self {
            name: &input.name,
            tensor,
            dtype,
            path,
        })
    }

    /// Printed, a tensor has a line for each run along its last axis.
    pub fn write(&self) -> Result<()> {
        if !is_standard_stream(self.path) {
            return Ok(npy::write(Path::new(self.path), self.tensor, self.dtype)?);
        }
        write_stdout(format!("%{}: {}\n", self.name, self.tensor))?;
        let width = self.tensor.shape().last().map_or(1, |it| *it.max(&1));
        self.tensor.to_vec()?.chunks(width).try_for_each(|row| {
            let row: Vec<_> = row.iter().map(Number::to_string).collect();
            write_stdout(row.join(" ") + "\n")
        })
    }
}

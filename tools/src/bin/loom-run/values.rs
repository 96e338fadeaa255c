//! The values of `--input`.

use anyhow::{Context, Result, bail};
use loom_runtime::{
    Argument, Buffer, Device, Number, Scalar, Tensor,
    npy::{self, Dtype},
};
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
    pub file: Option<PathBuf>,
}

/// Reads `4x8xf32`.
pub fn tensor_type(text: &str) -> Option<(Vec<usize>, Scalar)> {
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

//! NumPy's `.npy` files. The data goes straight between the file and a tensor's memory.

use super::{Tensor, tensor::size_of, type_name};
use crate::{Device, Error, Result, Scalar, error::refuse, inputs};
use std::{
    fs::{self, File, Permissions},
    io::{self, Read, Write},
    os::unix::fs::{FileExt, PermissionsExt},
    path::{Path, PathBuf},
};

const MAGIC: &[u8] = b"\x93NUMPY";
/// The data starts at a multiple of this.
const ALIGNMENT: usize = 64;

/// NumPy's name for an element type, such as `<f4`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dtype(String);

impl Dtype {
    /// NumPy has neither `bf16` nor the 8-bit floats. Their bits travel as unsigned integers.
    pub fn of(element: Scalar) -> Self {
        let name = match element {
            Scalar::I1 => "|b1",
            Scalar::I8 => "|i1",
            Scalar::I16 => "<i2",
            Scalar::I32 => "<i4",
            Scalar::I64 | Scalar::Index => "<i8",
            Scalar::Offset => "<u8",
            Scalar::F8E4M3 | Scalar::F8E5M2 => "|u1",
            Scalar::BF16 => "<u2",
            Scalar::F16 => "<f2",
            Scalar::F32 => "<f4",
            Scalar::F64 => "<f8",
        };
        Self(name.into())
    }

    /// The floats that it holds, if any. `ml_dtypes` saves `bfloat16` as two opaque bytes, and
    /// `float8_e5m2` as `f1`.
    pub fn float(&self) -> Option<Scalar> {
        match self.0.get(1..)? {
            "V2" => Some(Scalar::BF16),
            "f1" => Some(Scalar::F8E5M2),
            _ => self.element().filter(|it| it.is_float()),
        }
    }

    /// Loom's integers have no sign, and they also stand for opaque bytes.
    fn element(&self) -> Option<Scalar> {
        Some(match self.0.strip_prefix(['<', '|', '='])? {
            "b1" => Scalar::I1,
            "i1" | "u1" | "V1" | "f1" => Scalar::I8,
            "i2" | "u2" | "V2" => Scalar::I16,
            "i4" | "u4" => Scalar::I32,
            "i8" | "u8" => Scalar::I64,
            "f2" => Scalar::F16,
            "f4" => Scalar::F32,
            "f8" => Scalar::F64,
            _ => return None,
        })
    }
}

/// An open file whose header has been read.
pub struct Reader {
    file: File,
    path: PathBuf,
    dtype: Dtype,
    element: Scalar,
    shape: Vec<usize>,
}

/// The text after `'key':` in a header, which is a Python dictionary.
fn entry<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) = header.split_once(&format!("'{key}'"))?;
    Some(rest.trim_start().strip_prefix(':')?.trim_start())
}

/// The element type, whether the order is column-major, and the shape.
fn read_header(file: &mut File) -> Option<(Dtype, bool, Vec<usize>)> {
    let mut start = [0; 8];
    file.read_exact(&mut start).ok()?;
    let mut length = [0; 4];
    match start.strip_prefix(MAGIC)? {
        [1, _] => file.read_exact(&mut length[..2]).ok()?,
        [2 | 3, _] => file.read_exact(&mut length).ok()?,
        _ => return None,
    }
    let mut header = String::new();
    let length = u32::from_le_bytes(length).into();
    file.take(length).read_to_string(&mut header).ok()?;
    let header = header.replace('"', "'");
    let (dtype, _) = entry(&header, "descr")?
        .strip_prefix('\'')?
        .split_once('\'')?;
    let (extents, _) = entry(&header, "shape")?
        .strip_prefix('(')?
        .split_once(')')?;
    let extents = extents
        .split(',')
        .map(str::trim)
        .filter(|it| !it.is_empty());
    let shape = extents.map(|it| it.parse().ok()).collect::<Option<_>>()?;
    let column_major = entry(&header, "fortran_order")?.starts_with("True");
    Some((Dtype(dtype.into()), column_major, shape))
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        inputs::note(path);
        let mut file = File::open(path).map_err(Error::reading(path))?;
        let name = path.display();
        let Some((dtype, column_major, shape)) = read_header(&mut file) else {
            let mut start = [0; 64];
            let length = file.read_at(&mut start, 0).unwrap_or(0);
            if let Some(cause) = loom_frontend::lfs_pointer_refusal(&start[..length]) {
                refuse!("`{name}` is {cause}");
            }
            refuse!("`{name}` is not a NumPy file of numbers");
        };
        let Some(element) = dtype.element() else {
            refuse!(
                "`{name}` has the element type `{}`, which Loom lacks",
                dtype.0
            );
        };
        if column_major && shape.iter().filter(|extent| **extent > 1).count() > 1 {
            refuse!("`{name}` is column-major; save `numpy.ascontiguousarray` of the array");
        }
        Ok(Self {
            file,
            path: path.to_owned(),
            dtype,
            element,
            shape,
        })
    }

    pub fn dtype(&self) -> &Dtype {
        &self.dtype
    }

    /// Reads a tensor of whatever type the file has.
    pub fn read(self, device: &dyn Device) -> Result<Tensor> {
        let (element, shape) = (self.element, self.shape.clone());
        self.read_as(device, element, &shape)
    }

    /// Reads a tensor whose type the file must have.
    pub fn read_as(
        mut self,
        device: &dyn Device,
        element: Scalar,
        shape: &[usize],
    ) -> Result<Tensor> {
        let name = self.path.display();
        if Dtype::of(element).element() != Some(self.element) || shape != self.shape {
            let found = type_name(self.element, &self.shape);
            refuse!(
                "`{name}` holds a {found}, not a {}",
                type_name(element, shape)
            );
        }
        let cut_short = || Error::Input(format!("`{name}` ends before its last element"));
        let size = size_of(element, shape)? as u64;
        if (self.file.metadata()).is_ok_and(|it| it.is_file() && it.len() < size) {
            return Err(cut_short());
        }
        let tensor = Tensor::zeros(device, element, shape)?;
        let read = self.file.read_exact(&mut tensor.buffer().bytes_mut()?);
        match read {
            Ok(()) => Ok(tensor),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(cut_short()),
            Err(error) => Err(Error::reading(&self.path)(error)),
        }
    }
}

fn header(dtype: &Dtype, shape: &[usize]) -> Vec<u8> {
    let extents: String = shape.iter().map(|extent| format!("{extent},")).collect();
    let dtype = &dtype.0;
    let text = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({extents}), }}");
    let before = MAGIC.len() + 4;
    let width = (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before - 1;
    let text = format!("{text:width$}\n");
    let length = (text.len() as u16).to_le_bytes();
    [MAGIC, &[1, 0], &length, text.as_bytes()].concat()
}

/// Writes a whole file or nothing. `dtype` has the size of the tensor's elements.
pub fn write(path: &Path, tensor: &Tensor, dtype: &Dtype) -> Result<()> {
    let data = tensor.buffer().bytes()?;
    let fill = |file: &mut File| {
        file.write_all(&header(dtype, tensor.shape()))?;
        file.write_all(&data)
    };
    let replace = || {
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        if fs::metadata(&path).is_ok_and(|existing| !existing.is_file()) {
            return fill(&mut File::create(path)?);
        }
        let mut temporary = (tempfile::Builder::new())
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(&path))
            .map_err(|error| error.kind())?;
        fill(temporary.as_file_mut())?;
        temporary.persist(path).map(drop).map_err(|it| it.error)
    };
    replace().map_err(Error::io(format!("cannot write `{}`", path.display())))
}

//! llama.cpp's `.gguf` files: metadata, a table of tensors, and the data.

use super::stored::{Elements, Stored};
use crate::Scalar;
use std::{
    fs::File,
    io::{BufReader, Read},
};

pub(super) const MAGIC: &[u8] = b"GGUF";
const DEFAULT_ALIGNMENT: u64 = 32;
/// The types of metadata that have no fixed size.
const STRING: u64 = 8;
const ARRAY: u64 = 9;
const MOST_NESTING: usize = 16;

/// ggml's number for each plain type.
const NUMBERS: [(u64, Scalar); 8] = [
    (0, Scalar::F32),
    (1, Scalar::F16),
    (24, Scalar::I8),
    (25, Scalar::I16),
    (26, Scalar::I32),
    (27, Scalar::I64),
    (28, Scalar::F64),
    (30, Scalar::BF16),
];

/// The same for each quantized type, with its name, and the elements and the bytes of a block.
const BLOCKS: [(u64, &str, u64, u64); 26] = [
    (2, "Q4_0", 32, 18),
    (3, "Q4_1", 32, 20),
    (6, "Q5_0", 32, 22),
    (7, "Q5_1", 32, 24),
    (8, "Q8_0", 32, 34),
    (10, "Q2_K", 256, 84),
    (11, "Q3_K", 256, 110),
    (12, "Q4_K", 256, 144),
    (13, "Q5_K", 256, 176),
    (14, "Q6_K", 256, 210),
    (15, "Q8_K", 256, 292),
    (16, "IQ2_XXS", 256, 66),
    (17, "IQ2_XS", 256, 74),
    (18, "IQ3_XXS", 256, 98),
    (19, "IQ1_S", 256, 50),
    (20, "IQ4_NL", 32, 18),
    (21, "IQ3_S", 256, 110),
    (22, "IQ2_S", 256, 82),
    (23, "IQ4_XS", 256, 136),
    (29, "IQ1_M", 256, 56),
    (34, "TQ1_0", 256, 54),
    (35, "TQ2_0", 256, 66),
    (39, "MXFP4", 32, 17),
    (40, "NVFP4", 64, 36),
    (41, "Q1_0", 128, 18),
    (42, "Q2_0", 64, 18),
];

pub(super) struct Contents {
    pub tensors: Vec<(String, Stored)>,
    /// How many files the model is split into.
    pub parts: u64,
}

/// The error completes a sentence about the file.
pub(super) fn read(file: &File, size: u64) -> Result<Contents, String> {
    let mut reader = Reader {
        file: BufReader::new(file),
        position: 0,
        size,
    };
    let damaged = || "is not a whole GGUF file".to_owned();
    let version = (reader.skip(MAGIC.len() as u64)).and_then(|()| reader.number(4));
    match version.ok_or_else(damaged)? as u32 {
        2 | 3 => reader.contents().ok_or_else(damaged),
        other if other.swap_bytes() <= 3 && other != 0 => Err("is a big-endian GGUF file".into()),
        other => Err(format!("has the GGUF version {other}, and not 2 or 3")),
    }
}

/// Each method gives `None` at the end of the file, or for what is no GGUF.
struct Reader<'f> {
    file: BufReader<&'f File>,
    position: u64,
    size: u64,
}

fn size_of_value(ty: u64) -> Option<u64> {
    match ty {
        0 | 1 | 7 => Some(1),
        2 | 3 => Some(2),
        4..=6 => Some(4),
        10..=12 => Some(8),
        _ => None,
    }
}

impl Reader<'_> {
    fn advance(&mut self, bytes: u64) -> Option<()> {
        self.position = (self.position.checked_add(bytes)).filter(|it| *it <= self.size)?;
        Some(())
    }

    fn skip(&mut self, bytes: u64) -> Option<()> {
        self.advance(bytes)?;
        self.file.seek_relative(bytes.try_into().ok()?).ok()
    }

    fn number(&mut self, bytes: u64) -> Option<u64> {
        let mut word = [0; 8];
        self.advance(bytes)?;
        self.file.read_exact(&mut word[..bytes as usize]).ok()?;
        Some(u64::from_le_bytes(word))
    }

    /// The format limits keys to 65,535 bytes, and the names of tensors to fewer.
    fn name(&mut self) -> Option<String> {
        let length = u16::try_from(self.number(8)?).ok()?;
        self.advance(length.into())?;
        let mut bytes = vec![0; length.into()];
        self.file.read_exact(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into())
    }

    fn skip_values(&mut self, ty: u64, count: u64, depth: usize) -> Option<()> {
        if let Some(size) = size_of_value(ty) {
            return self.skip(size.checked_mul(count)?);
        }
        (0..count).try_for_each(|_| match ty {
            STRING => self.number(8).and_then(|length| self.skip(length)),
            ARRAY if depth < MOST_NESTING => {
                let (ty, count) = (self.number(4)?, self.number(8)?);
                self.skip_values(ty, count, depth + 1)
            }
            _ => None,
        })
    }

    fn contents(&mut self) -> Option<Contents> {
        let (tensor_count, key_count) = (self.number(8)?, self.number(8)?);
        let (mut alignment, mut parts) = (DEFAULT_ALIGNMENT, 1);
        for _ in 0..key_count {
            let (key, ty) = (self.name()?, self.number(4)?);
            match key.as_str() {
                "general.alignment" => alignment = self.number(size_of_value(ty)?)?,
                "split.count" => parts = self.number(size_of_value(ty)?)?,
                _ => self.skip_values(ty, 1, 0)?,
            }
        }
        let tensors = (0..tensor_count).map(|_| self.name().zip(self.tensor()));
        let mut tensors: Vec<_> = tensors.collect::<Option<_>>()?;
        let data = self.position.checked_next_multiple_of(alignment)?;
        for (_, tensor) in &mut tensors {
            tensor.start = tensor.start.checked_add(data)?;
            let end = tensor.start.checked_add(tensor.length.unwrap_or(0))?;
            (end <= self.size).then_some(())?;
        }
        Some(Contents { tensors, parts })
    }

    /// Its start counts from that of the data.
    fn tensor(&mut self) -> Option<Stored> {
        let rank = u8::try_from(self.number(4)?).ok()?;
        let mut shape: Vec<_> = (0..rank).map(|_| self.number(8)).collect::<Option<_>>()?;
        // ggml lists the innermost axis first.
        shape.reverse();
        let count = (shape.iter()).try_fold(1, |count: u64, it| count.checked_mul(*it))?;
        let (number, start) = (self.number(4)?, self.number(8)?);
        let plain = NUMBERS.iter().find(|it| it.0 == number);
        let (type_name, elements, length) = match (plain, BLOCKS.iter().find(|it| it.0 == number)) {
            (Some(&(_, ty)), _) => {
                let length = count.checked_mul(ty.bytes().into())?;
                (
                    ty.name().to_uppercase(),
                    Elements::Numbers(ty),
                    Some(length),
                )
            }
            (_, Some(&(_, name, elements, bytes))) => {
                count.is_multiple_of(elements).then_some(())?;
                let length = (count / elements).checked_mul(bytes)?;
                (name.into(), Elements::Packed, Some(length))
            }
            _ => (format!("ggml type {number}"), Elements::Foreign, None),
        };
        Some(Stored {
            type_name,
            elements,
            shape,
            start,
            length,
        })
    }
}

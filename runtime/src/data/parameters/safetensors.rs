//! `.safetensors` files: the length of a JSON header, the header, and the data.

use super::stored::{Elements, Stored};
use crate::Scalar;
use serde::Deserialize;
use std::{
    fs::File,
    io::{BufReader, Read},
};

#[derive(Deserialize)]
struct Record {
    dtype: String,
    shape: Vec<u64>,
    data_offsets: (u64, u64),
}

pub(super) fn elements(dtype: &str) -> Elements {
    Elements::Numbers(match dtype {
        "U8" => return Elements::Packed,
        "U16" => return Elements::Halves,
        "BOOL" => Scalar::I1,
        "I8" => Scalar::I8,
        "I16" => Scalar::I16,
        "I32" | "U32" => Scalar::I32,
        "I64" | "U64" => Scalar::I64,
        "F8_E4M3" => Scalar::F8E4M3,
        "F8_E5M2" => Scalar::F8E5M2,
        "F16" => Scalar::F16,
        "BF16" => Scalar::BF16,
        "F32" => Scalar::F32,
        "F64" => Scalar::F64,
        "C64" => return Elements::Pairs(Scalar::F32),
        _ => return Elements::Foreign,
    })
}

/// `None` unless the file is whole.
pub(super) fn read_tensors(mut file: &File, size: u64) -> Option<Vec<(String, Stored)>> {
    let mut length = [0; 8];
    file.read_exact(&mut length).ok()?;
    let length = u64::from_le_bytes(length);
    let data = length.checked_add(8).filter(|start| *start <= size)?;
    let header = BufReader::new(file.take(length));
    let mut records: serde_json::Map<_, _> = serde_json::from_reader(header).ok()?;
    records.remove("__metadata__");
    let tensor = |(key, record)| {
        let record: Record = serde_json::from_value(record).ok()?;
        let (start, end) = record.data_offsets;
        (start <= end && end <= size - data).then_some(())?;
        let stored = Stored {
            elements: elements(&record.dtype),
            type_name: record.dtype,
            shape: record.shape,
            start: data + start,
            length: Some(end - start),
        };
        Some((key, stored))
    };
    records.into_iter().map(tensor).collect()
}

//! The matrix products that `check.oracle.call` can ask for.

use crate::{Number, Result, Scalar, Tensor, error::refuse};
use loom_dialects::AttrValue;

/// How the bits of an element are read or written, such as `u8` or `f16`.
#[derive(Clone, Copy)]
struct Format {
    ty: Scalar,
    unsigned: bool,
}

impl Format {
    /// The format that an option names, or else `default`.
    fn named(options: &[(String, AttrValue)], key: &str, default: Scalar) -> Result<Self> {
        let Some((_, value)) = options.iter().find(|(name, _)| name == key) else {
            return Ok(Self {
                ty: default,
                unsigned: false,
            });
        };
        let name = value.text().unwrap_or_default();
        let unsigned = name.starts_with('u');
        let signless = name.replacen('u', "i", unsigned.into());
        match Scalar::ALL
            .into_iter()
            .find(|ty| ty.name().eq_ignore_ascii_case(&signless))
        {
            Some(ty) => Ok(Self { ty, unsigned }),
            None => refuse!("`{key}` must name an element type, such as \"f16\" or \"u8\""),
        }
    }

    fn read(self, tensor: &Tensor) -> Result<Vec<f64>> {
        if self.ty.bytes() != tensor.element().bytes() {
            refuse!("the elements of a {tensor} cannot be read as {}", self.ty);
        }
        let value = |element: Number| match self.unsigned {
            true => element.bits() as f64,
            false => Number::from_bits(self.ty, element.bits()).to_f64(),
        };
        Ok(tensor.to_vec()?.into_iter().map(value).collect())
    }

    /// Floats round, and integers wrap.
    fn convert(self, value: f64) -> Number {
        match self.ty.is_float() {
            true => Number::float(self.ty, value),
            false => Number::from_bits(self.ty, value as i64 as u64),
        }
    }
}

/// Writes `lhs × rhs + init` to `result`. A tiled matrix has the shape `[tile rows, tile columns,
/// rows, columns]`. Sums are formed in binary64 unless the options name an accumulator.
pub(super) fn matmul(
    tiled: bool,
    options: &[(String, AttrValue)],
    [lhs, rhs, init]: [&Tensor; 3],
    result: &Tensor,
) -> Result<()> {
    const KEYS: [&str; 4] = ["lhs", "rhs", "accumulator", "result"];
    if let Some((key, _)) = options
        .iter()
        .find(|(key, _)| !KEYS.contains(&key.as_str()))
    {
        refuse!(
            "the oracle has no option `{key}`; it has {}",
            KEYS.join(", ")
        );
    }
    let tiles = |tensor: &Tensor| match (tiled, tensor.shape()) {
        (false, &[rows, columns]) => Some([1, 1, rows, columns]),
        (true, &[down, across, rows, columns]) => Some([down, across, rows, columns]),
        _ => None,
    };
    let shapes = tiles(lhs).zip(tiles(rhs)).filter(|(a, b)| {
        let product = Some([a[0], b[1], a[2], b[3]]);
        (a[1], a[3]) == (b[0], b[2]) && tiles(init) == product && tiles(result) == product
    });
    let Some(([down, deep, m, k], [_, across, _, n])) = shapes else {
        refuse!("{lhs} times {rhs} plus {init} does not give {result}");
    };
    let a = Format::named(options, "lhs", lhs.element())?.read(lhs)?;
    let b = Format::named(options, "rhs", rhs.element())?.read(rhs)?;
    let mut sums = Format::named(&[], "init", init.element())?.read(init)?;
    let accumulator = Format::named(options, "accumulator", Scalar::F64)?;
    let output = Format::named(options, "result", result.element())?;
    if output.ty != result.element() {
        refuse!("a {result} cannot hold a result of type {}", output.ty);
    }
    for (index, row) in sums
        .chunks_mut(n.max(1))
        .enumerate()
        .take(down * across * m)
    {
        let (tile_row, tile_column, i) = (index / m / across, index / m % across, index % m);
        for (tile, j) in (0..deep * k).map(|step| (step / k, step % k)) {
            let factor = a[((tile_row * deep + tile) * m + i) * k + j];
            let others = &b[((tile * across + tile_column) * k + j) * n..];
            for (sum, other) in row.iter_mut().zip(others) {
                *sum = accumulator.convert(*sum + factor * other).to_f64();
            }
        }
    }
    let mut bytes = result.buffer().bytes_mut()?;
    for (sum, place) in (sums.iter()).zip(bytes.chunks_exact_mut(output.ty.bytes() as usize)) {
        output.convert(*sum).store(place);
    }
    Ok(())
}

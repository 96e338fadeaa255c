//! The parameters of a `low.kernel.def`, which is held as a `kernel.def`.
//!
//! Its text either describes them in `abi_layout`, and loads them from the segment of arguments, or
//! lists the scalars in its signature and asks for each buffer with `resource<hal_binding>`.

use crate::{AttrValue, Scalar, Ty};

/// The key of the `resource` that is a buffer.
pub const BINDING: &str = "hal_binding";

/// Each type of a scalar parameter, and the register that a signature has in its place.
pub const SCALAR_REGISTERS: [(Scalar, &str); 2] = [
    (Scalar::I32, "reg<amdgpu.sgpr>"),
    (Scalar::I64, "reg<amdgpu.sgpr x2>"),
];

const LAYOUT_KEYS: [&str; 11] = [
    "constant_count",
    "direct_arg_count",
    "direct_arg_names",
    "direct_arg_offsets",
    "direct_arg_parameter_indices",
    "direct_arg_sizes",
    "parameter_count",
    "resource_count",
    "resource_offsets",
    "resource_parameter_indices",
    "uses_kernarg_segment_ptr",
];

pub const BAD_LAYOUT: &str = "`abi_layout` must place each parameter once, and in order: a \
    buffer at the next multiple of 8 bytes, and a scalar of 4 or 8 bytes at the next multiple of 4";

/// The parameters that an `abi_layout` describes. `None` unless it is the layout of every kernel.
pub fn parameters_of(layout: &AttrValue) -> Option<Vec<Ty>> {
    let AttrValue::Dict(entries) = layout else {
        return None;
    };
    let number = |key| layout.get(key).map_or(Some(0), AttrValue::int);
    let list = |key| match layout.get(key) {
        Some(AttrValue::Array(items)) => items.iter().map(AttrValue::int).collect(),
        other => other.is_none().then(Vec::new),
    };
    let (buffers, scalars) = (
        list("resource_parameter_indices")?,
        list("direct_arg_parameter_indices")?,
    );
    let sizes = list("direct_arg_sizes")?;

    let (mut types, mut end) = (Vec::new(), 0u64);
    let (mut buffer_offsets, mut scalar_offsets) = (Vec::new(), Vec::new());
    for index in 0..(buffers.len() + scalars.len()) as i64 {
        if buffers.get(buffer_offsets.len()) == Some(&index) {
            end = end.next_multiple_of(8) + 8;
            buffer_offsets.push(end as i64 - 8);
            types.push(Ty::Buffer);
        } else {
            let position = scalar_offsets.len();
            let size = sizes
                .get(position)
                .filter(|_| scalars.get(position) == Some(&index))?;
            let mut known = SCALAR_REGISTERS.into_iter().map(|it| it.0);
            let scalar = known.find(|it| i64::from(it.bytes()) == *size)?;
            scalar_offsets.push(end as i64);
            end += u64::from(scalar.bytes());
            types.push(Ty::Scalar(scalar));
        }
    }
    let agrees = (entries.iter()).all(|it| LAYOUT_KEYS.contains(&it.0.as_str()))
        && sizes.len() == scalars.len()
        && list("resource_offsets")? == buffer_offsets
        && list("direct_arg_offsets")? == scalar_offsets
        && number("resource_count")? == buffers.len() as i64
        && number("direct_arg_count")? == scalars.len() as i64
        && number("parameter_count")? == types.len() as i64
        && number("constant_count")? == sizes.iter().sum::<i64>() / 4;
    agrees.then_some(types)
}

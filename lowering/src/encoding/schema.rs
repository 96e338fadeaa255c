//! Reads a schema attribute, and refuses whatever in it has no lowering.

use super::{Format, attribute, refusal};
use loom_dialects::{AttrValue, Diagnostic, Op, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// Each element follows the last, from the least significant bit.
    Stream,
    HighNibbleFirst,
    /// GGML's: the low nibbles and then the high ones, each 8 above its number.
    SplitExcessNibbles,
}

/// Which lanes share a scale.
#[derive(Clone, Copy, Debug)]
pub enum Groups {
    Whole,
    Rows,
    Columns,
    Runs(usize),
    Blocks([usize; 2]),
}

#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub format: Format,
    pub groups: Groups,
    pub has_zero_point: bool,
    /// The name of the operand that is added after scaling.
    pub offset: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub struct Schema {
    /// For messages.
    pub name: String,
    pub format: Format,
    pub elements: usize,
    pub packing: Packing,
    pub scale: Option<Scale>,
    pub has_codebook: bool,
    pub rounding: String,
    /// An operand that the schema asks for, and that the numbers do not depend on.
    pub redundant: Option<&'static str>,
}

impl Schema {
    pub fn of(op: Op) -> Result<Self, Diagnostic> {
        let spec = attribute(op)?;
        let schema = match &spec {
            AttrValue::Family(family, _) | AttrValue::Word(family) => {
                match family.strip_prefix("encoding.") {
                    Some(form) => Self::operand(form, &spec),
                    None => Self::block(family).ok_or_else(|| format!("`#{family}`")),
                }
            }
            _ => Err(format!("`{spec}`")),
        };
        schema.map_err(|what| refusal(op, format!("does not support {what}")))
    }

    /// The GGML blocks whose operands are their fields. Nothing says how the sub-block scales of
    /// the K formats are passed.
    fn block(family: &str) -> Option<Self> {
        let (bits, elements, packing, redundant) = match family {
            "ggml.q4_0" => (4, 32, Packing::SplitExcessNibbles, None),
            "ggml.q8_0" => (8, 32, Packing::Stream, None),
            "ggml.q8_1_x4" => (8, 128, Packing::Stream, Some("sum_correction")),
            _ => return None,
        };
        Some(Self {
            name: family.into(),
            format: Format::Integer { bits, signed: true },
            elements,
            packing,
            scale: Some(Scale {
                format: Format::Float(Scalar::F16),
                groups: Groups::Runs(32),
                has_zero_point: false,
                offset: None,
            }),
            has_codebook: false,
            rounding: "none".into(),
            redundant,
        })
    }

    /// `#encoding.operand`, or a short form. The error names what is not supported.
    fn operand(form: &str, spec: &AttrValue) -> Result<Self, String> {
        let keys = Keys(spec);
        let name = if form == "operand" {
            keys.word("element_format")
        } else {
            form
        };
        let format = Format::named(name).ok_or_else(|| format!("the format `{name}`"))?;
        for key in ["secondary_scale_format", "sparsity"] {
            if keys.word(key) != "none" {
                return Err(keys.quote(key));
            }
        }
        let has_codebook = match (keys.word("codebook"), format) {
            ("none", _) => false,
            ("dynamic_table_operand", Format::Integer { signed: false, .. }) => true,
            _ => return Err(keys.quote("codebook")),
        };
        let packing = match (keys.word("payload_packing"), format.bits()) {
            ("none" | "dense_lanes", 1 | 8..) | ("bitfield_stream", _) => Packing::Stream,
            ("little_endian_nibbles", 4) => Packing::Stream,
            ("big_endian_nibbles", 4) => Packing::HighNibbleFirst,
            _ => return Err(format!("{} for `{name}`", keys.quote("payload_packing"))),
        };
        let elements = keys.count("payload_elements").unwrap_or(1);
        if packing == Packing::HighNibbleFirst && elements % 2 == 1 {
            return Err("an odd number of big-endian nibbles".into());
        }
        Ok(Self {
            name: name.into(),
            format,
            elements,
            packing,
            scale: keys.scale()?,
            has_codebook,
            rounding: keys.word("rounding").into(),
            redundant: None,
        })
    }
}

#[derive(Clone, Copy)]
struct Keys<'a>(&'a AttrValue);

impl<'a> Keys<'a> {
    fn word(self, key: &str) -> &'a str {
        self.0
            .get(key)
            .map_or("none", |value| value.text().unwrap_or("?"))
    }

    fn count(self, key: &str) -> Option<usize> {
        positive(self.0.get(key)?)
    }

    fn quote(self, key: &str) -> String {
        format!(
            "`{key}={}`",
            self.0.get(key).map_or("none".into(), AttrValue::to_string)
        )
    }

    fn scale(self) -> Result<Option<Scale>, String> {
        let (has_zero_point, offset) = match self.word("affine") {
            "none" if self.count("scale_operands").is_none() => return Ok(None),
            "scale_only" => (false, None),
            "scale_plus_zero_point" => (true, None),
            "scale_plus_min" => (false, Some("minimum")),
            "scale_plus_bias" => (false, Some("bias")),
            "none" => return Err("a scale with no `affine`".into()),
            _ => return Err(self.quote("affine")),
        };
        if self.count("scale_operands").is_some_and(|count| count > 1) {
            return Err(self.quote("scale_operands"));
        }
        let shape = match self.0.get("scale_group_shape") {
            Some(AttrValue::Array(extents)) => extents.iter().filter_map(positive).collect(),
            _ => Vec::from_iter(self.count("scale_group_elements")),
        };
        let groups = match (self.word("scale_topology"), shape.as_slice()) {
            ("tensor_global", _) => Groups::Whole,
            ("row", _) => Groups::Rows,
            ("column", _) => Groups::Columns,
            ("group_1d" | "block_1d", &[length]) => Groups::Runs(length),
            ("block_2d", &[rows, columns]) => Groups::Blocks([rows, columns]),
            _ => {
                return Err(format!(
                    "{} with these groups",
                    self.quote("scale_topology")
                ));
            }
        };
        let format = Format::named(self.word("scale_format"))
            .filter(|format| format.bits() >= 8 && !matches!(format, Format::Integer { .. }))
            .ok_or_else(|| self.quote("scale_format"))?;
        Ok(Some(Scale {
            format,
            groups,
            has_zero_point,
            offset,
        }))
    }
}

fn positive(value: &AttrValue) -> Option<usize> {
    usize::try_from(value.int()?)
        .ok()
        .filter(|count| *count > 0)
}

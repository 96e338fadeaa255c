//! The families of encodings, their parameters, and the ops on them.

use super::{Checked, Checker, types::outline};
use crate::{AttrValue, EncodingRole, Field, Kind, Shaped, Term, Text, Ty, Value};

const FORMATS: &str = "none f64 f32 tf32 f16 bf16 i32 u32 i16 u16 i8 u8 i6 u6 i5 u5 i4 u4 i3 u3 i2 \
    u2 i1 u1 f8e4m3 f8e5m2 f8e4m3fn f8e4m3fnuz f8e5m2fnuz bf8 e8m0 f6e3m2 f6e2m3 bf6 f4e2m1 \
    bfp16ebs8 \
    ternary sign_bit codebook_index quant_i4 quant_i6 quant_i8";

const GGML_BLOCKS: &str = "q4_0 q8_0 q4_k q5_k q6_k q8_1_x4";

/// The keys of the vectors that a schema may need beside its payload.
const AUXILIARY: &str = "scale secondary_scale scale2 scale3 scale4 scale5 scale6 scale7 \
    zero_point minimum bias sum_correction codebook sparsity metadata indices offsets mask signs \
    residual amax thresholds centroids outliers";

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|it| it == word)
}

/// What a parameter takes.
#[derive(Clone, Copy)]
enum Takes {
    Word(&'static str),
    Count,
    Counts,
    Boolean,
    Encoding(EncodingRole),
}

fn operand_parameter(key: &str) -> Option<Takes> {
    Some(match key {
        "element_format" | "scale_format" | "secondary_scale_format" => Takes::Word(FORMATS),
        "payload_elements"
        | "payload_registers"
        | "scale_group_elements"
        | "scale_operands"
        | "sparsity_group_elements"
        | "sparsity_group_nonzero_elements" => Takes::Count,
        "scale_group_shape" => Takes::Counts,
        "zero_scale_fallback" => Takes::Boolean,
        "payload_packing" => Takes::Word(
            "dense_lanes little_endian_nibbles big_endian_nibbles bitfield_stream bitplane_stream \
             multi_stream base_n_packed codebook_indices target_fragment interleaved_scale_payload \
             separate_scale_payload",
        ),
        "affine" => Takes::Word(
            "none scale_only scale_plus_min scale_plus_zero_point scale_plus_bias \
             super_scale_times_subscale sum_correction",
        ),
        "scale_topology" => Takes::Word(
            "none tensor_global row column channel group_1d block_1d block_2d \
             subblock_in_superblock hierarchical per_token per_head per_page runtime_amax_derived",
        ),
        "rounding" => Takes::Word(
            "none nearest_even nearest_away toward_zero down up stochastic satfinite \
             overflow_to_inf overflow_to_nan flush_subnormal preserve_subnormal relu_clamp \
             finite_only finite_flush_subnormal",
        ),
        "codebook" => Takes::Word(
            "none static_builtin_table static_symbol_table global_data_table dynamic_table_operand \
             per_superblock_table",
        ),
        "sparsity" => Takes::Word(
            "none mask n_m_structured block_sparse bsr csr coo page_table moe_routing \
             outlier_side_stream",
        ),
        _ => return None,
    })
}

struct Family {
    role: EncodingRole,
    required: &'static [&'static str],
    parameter: fn(&str) -> Option<Takes>,
}

impl Family {
    fn named(name: &str) -> Option<Self> {
        use EncodingRole::*;
        let family = |role, required, parameter| Self {
            role,
            required,
            parameter,
        };
        Some(match name.split_once('.')? {
            ("encoding", "layout.dense") => family(Layout, &[], |_| None),
            ("encoding", "layout.strided") => family(Layout, &["strides"], |key| {
                (key == "strides").then_some(Takes::Counts)
            }),
            ("encoding", "storage") => family(Storage, &["layout", "schema"], |key| match key {
                "layout" => Some(Takes::Encoding(Layout)),
                "schema" => Some(Takes::Encoding(Schema)),
                _ => None,
            }),
            ("encoding", "operand") => family(
                Schema,
                &["element_format", "payload_elements"],
                operand_parameter,
            ),
            ("encoding", format) if is_among(FORMATS, format) => {
                family(Schema, &[], operand_parameter)
            }
            ("ggml", block) if is_among(GGML_BLOCKS, block) => family(Schema, &[], |_| None),
            ("transform", "hadamard") => family(Transform, &[], |key| {
                (key == "normalization").then_some(Takes::Word("none orthonormal"))
            }),
            _ => return None,
        })
    }
}

impl Checker {
    /// Checks an encoding attribute, some of whose parameters may be `operands`, and gives its role.
    pub(super) fn spec(
        self,
        spec: &AttrValue,
        operands: &[(Text, Value)],
    ) -> Checked<EncodingRole> {
        let known = match spec {
            AttrValue::Family(name, entries) => Family::named(name).map(|it| (it, name, entries)),
            _ => None,
        };
        let Some((family, name, entries)) = known else {
            return Err(self.error(format!("`{spec}` is not a known encoding")));
        };
        let takes = |key: &str| {
            let takes = (family.parameter)(key);
            takes.ok_or_else(|| self.error(format!("`#{name}` has no parameter `{key}`")))
        };
        for (key, value) in entries {
            self.parameter(key, takes(key)?, value)?;
        }
        for &(ref key, value) in operands {
            match takes(key)? {
                Takes::Encoding(role) if spec.get(key).is_none() => self.has_role(value, role)?,
                _ => return Err(self.error(format!("`{key}` cannot be an operand here"))),
            }
        }
        for key in family.required {
            let is_given = spec.get(key).is_some() || operands.iter().any(|it| it.0 == *key);
            ensure!(self, is_given, "`#{name}` needs the parameter `{key}`");
        }
        Ok(family.role)
    }

    fn parameter(self, key: &str, takes: Takes, value: &AttrValue) -> Checked {
        let is_count = |it: &AttrValue| it.int().is_some_and(|count| count >= 0);
        let (is_valid, wanted) = match takes {
            Takes::Word(words) => (
                value.text().is_some_and(|word| is_among(words, word)),
                format!("one of {}", words.replace(' ', ", ")),
            ),
            Takes::Count => (is_count(value), "an integer that is not negative".into()),
            Takes::Counts => (
                matches!(value, AttrValue::Array(items) if items.iter().all(is_count)),
                "a list of integers that are not negative".into(),
            ),
            Takes::Boolean => (matches!(value, AttrValue::Bool(_)), "a boolean".into()),
            Takes::Encoding(role) => (self.spec(value, &[])? == role, format!("a {}", role.name())),
        };
        ensure!(self, is_valid, "`{key}` is `{value}`, but must be {wanted}");
        Ok(())
    }

    /// Checks the encoding in a type.
    pub(super) fn attached(self, spec: &AttrValue, shaped: &Shaped) -> Checked {
        self.spec(spec, &[])?;
        match spec.get("layout").unwrap_or(spec).get("strides") {
            Some(AttrValue::Array(strides)) => {
                self.counts("stride", strides.len(), shaped.dims.len())
            }
            _ => Ok(()),
        }
    }

    pub(super) fn has_role(self, value: Value, role: EncodingRole) -> Checked {
        self.has_type(value, &Ty::Encoding(Some(role)))
    }

    fn named_operands(self) -> Checked<Vec<(Text, Value)>> {
        let named = self.op.named_operands();
        let keys = self.op.attr(Field::Names).and_then(|it| it.elements());
        ensure!(
            self,
            keys.map_or(0, |it| it.len()) == named.len()
                && self.op.operand_range(Field::Named).len() == named.len(),
            "`names` must have one string for each named operand"
        );
        Ok(named)
    }

    /// Checks the scales and tables that go with a payload, and a fragment's schema.
    pub(super) fn auxiliary_operands(self) -> Checked {
        for (key, value) in self.named_operands()? {
            if key == "schema" && self.op.is_set(Field::Role) {
                self.has_role(value, EncodingRole::Schema)?;
                continue;
            }
            ensure!(
                self,
                is_among(AUXILIARY, &key),
                "takes no operand called `{key}`"
            );
            ensure!(
                self,
                outline(value).as_vector().is_some(),
                "`{key}` must be a vector"
            );
        }
        Ok(())
    }

    pub(super) fn encoding(self) -> Checked {
        let op = self.op;
        let subject = op.optional(Field::Source).unwrap_or(op.result(0));
        if let Some(spec) = op.attr(Field::Spec) {
            let role = self.spec(&spec.decode(), &self.named_operands()?)?;
            // A test may ask for any encoding, and an encoding of no known role may be any.
            let is_open = self.kind != Kind::EncodingDefine && subject.ty() == Ty::Encoding(None);
            return if is_open {
                Ok(())
            } else {
                self.has_role(subject, role)
            };
        }
        if let Some(AttrValue::Dict(properties)) = op.attr(Field::Options).map(|it| it.decode()) {
            for (key, value) in &properties {
                let is_known = is_among("element_format payload_packing affine", key);
                match operand_parameter(key).filter(|_| is_known) {
                    Some(takes) => self.parameter(key, takes, value)?,
                    None => return Err(self.error(format!("cannot match on `{key}`"))),
                }
            }
            return self.has_role(subject, EncodingRole::Schema);
        }
        let is_negative = |term: &Term| matches!(term, Term::Literal(..0));
        ensure!(
            self,
            !op.terms(Field::Strides).iter().any(is_negative)
                && op.int(Field::Rank).unwrap_or(0) >= 0,
            "strides and ranks cannot be negative"
        );
        self.has_role(subject, EncodingRole::Layout)
    }
}

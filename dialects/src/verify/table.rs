//! What an op's ODS record demands: its counts, constraints and attributes.

use super::{Checked, Checker, types::outline};
use crate::{
    Attr, AttrValue, Dialect, Field, Flags, Kind, Literal, Scalar, ShapedKind, Term, Trait, Ty,
    Value,
    ops::{Arity, AttrDef, AttrShape, Constraint, Group, structural},
};
use smallvec::SmallVec;

type Sizes = SmallVec<[usize; 8]>;

impl Constraint {
    fn admits(self, ty: &Ty) -> bool {
        let scalar = |wanted: fn(Scalar) -> bool| ty.scalar().is_some_and(wanted);
        let lanes =
            |wanted: fn(Scalar) -> bool| ty.as_vector().is_some_and(|it| wanted(it.element));
        match self {
            Self::Any => true,
            Self::Index => *ty == Ty::INDEX,
            Self::Offset => *ty == Ty::OFFSET,
            Self::Address => scalar(Scalar::is_address),
            Self::I1 => *ty == Ty::I1,
            Self::I32 => *ty == Ty::I32,
            Self::I64 => *ty == Scalar::I64.into(),
            Self::Int => scalar(Scalar::is_integer),
            Self::Float => scalar(Scalar::is_float),
            Self::Number => scalar(|it| !it.is_address()),
            Self::Integral => scalar(|it| !it.is_float()),
            Self::Scalar => scalar(|_| true),
            Self::Element => scalar(|_| true) || ty.managed().is_some_and(|it| !it.is_owner),
            Self::Payload => {
                scalar(|_| true) || ty.as_vector().is_some_and(|it| it.dims.len() == 1)
            }
            Self::Vector => lanes(|_| true),
            Self::Mask => lanes(|it| it == Scalar::I1),
            Self::IntVector => lanes(Scalar::is_integer),
            Self::FloatVector => lanes(Scalar::is_float),
            Self::IntegralVector => lanes(|it| !it.is_float()),
            Self::Buffer => *ty == Ty::Buffer,
            Self::View => ty.as_view().is_some(),
            Self::Storage => *ty == Ty::Buffer || ty.as_view().is_some(),
            Self::Tensor => ty.shaped().is_some_and(|it| it.kind == ShapedKind::Tensor),
            Self::Encoding => matches!(ty, Ty::Encoding(_)),
            Self::Opaque => matches!(ty, Ty::Opaque(_)),
            Self::Managed => ty.managed().is_some(),
        }
    }
}

/// Whether Loom text can hold this as the name of a symbol or as a word.
fn is_name(text: &str) -> bool {
    let is_part = |byte: u8| byte.is_ascii_alphanumeric() || b"_$-.".contains(&byte);
    !text.is_empty() && text.bytes().all(is_part)
}

/// Whether Loom text can hold the attribute.
fn is_spellable(value: &AttrValue) -> bool {
    let entries = |entries: &[(String, AttrValue)]| {
        (entries.iter()).all(|(key, value)| is_name(key) && is_spellable(value))
    };
    match value {
        AttrValue::Foreign(_) | AttrValue::Unit => false,
        AttrValue::Word(name) | AttrValue::Symbol(name) => is_name(name),
        AttrValue::Array(items) => items.iter().all(is_spellable),
        AttrValue::Dict(pairs) => entries(pairs),
        AttrValue::Family(name, pairs) => is_name(name) && entries(pairs),
        _ => true,
    }
}

impl AttrDef {
    fn admits(&self, value: Attr) -> bool {
        let is_integer = |it: Attr| matches!(it.literal(), Some(Literal::Int(_)));
        let string = || value.as_str().filter(|_| value.symbol().is_none());
        let compound = |wanted: fn(&AttrValue) -> bool| {
            let decoded = value.decode();
            wanted(&decoded) && is_spellable(&decoded)
        };
        match self.shape {
            AttrShape::Unit => value.is_unit(),
            AttrShape::Integer => is_integer(value),
            AttrShape::Integers => value.elements().is_some_and(|mut it| it.all(is_integer)),
            AttrShape::Real => matches!(value.literal(), Some(Literal::Float(_))),
            AttrShape::Literal => value.literal().is_some(),
            AttrShape::String if self.field != Field::SymName => string().is_some(),
            AttrShape::String | AttrShape::Word => string().is_some_and(is_name),
            AttrShape::Enum => string().is_some_and(|word| self.words.contains(&word)),
            AttrShape::Flags => string().is_some_and(|words| {
                Flags::parse(words).is_some() && words.split('|').all(|it| self.words.contains(&it))
            }),
            AttrShape::Symbol => value.symbol().is_some(),
            AttrShape::Bytes => value.bytes().is_some(),
            AttrShape::Array => compound(|it| matches!(it, AttrValue::Array(_))),
            AttrShape::Dict => compound(|it| matches!(it, AttrValue::Dict(_))),
            AttrShape::Family => compound(|it| matches!(it, AttrValue::Family(..))),
            AttrShape::Any => compound(|_| true),
            // `Checker::predicates` decodes them.
            AttrShape::Predicates => true,
        }
    }

    fn summary(&self) -> String {
        let words = || self.words.join("`, `");
        match self.shape {
            AttrShape::Enum => return format!("one of `{}`", words()),
            AttrShape::Flags => return format!("flags among `{}`", words()),
            AttrShape::Unit => "a unit attribute",
            AttrShape::Integer => "an integer",
            AttrShape::Integers => "a list of integers",
            AttrShape::Real => "a float",
            AttrShape::Literal => "an integer, a float or a boolean",
            AttrShape::String if self.field != Field::SymName => "a string",
            AttrShape::String | AttrShape::Word => "a name of letters, digits and `_$-.`",
            AttrShape::Symbol => "a symbol",
            AttrShape::Bytes => "bytes",
            AttrShape::Array | AttrShape::Predicates => "a list of Loom attributes",
            AttrShape::Dict => "a dictionary of Loom attributes",
            AttrShape::Family => "an encoding",
            AttrShape::Any => "a Loom attribute",
        }
        .to_owned()
    }
}

/// How `count` values fall into groups of which at most one has no fixed length.
fn distribute(groups: &[Group], count: usize) -> Sizes {
    let rest = (count + 1).saturating_sub(groups.len());
    let size = |group: &Group| if group.arity == Arity::One { 1 } else { rest };
    groups.iter().map(size).collect()
}

fn fits(groups: &[Group], sizes: &[usize], count: usize) -> bool {
    let fits = |(group, &size): (&Group, &usize)| match group.arity {
        Arity::One => size == 1,
        Arity::Optional => size <= 1,
        Arity::Variadic | Arity::Terms => size <= count,
    };
    sizes.len() == groups.len()
        && groups.iter().zip(sizes).all(fits)
        && sizes.iter().sum::<usize>() == count
}

/// The attributes that describe an op's operands.
#[derive(Default)]
struct Structure {
    mentions: Option<Attr>,
    segments: Option<Attr>,
    literals: Option<Attr>,
}

impl Checker {
    pub(super) fn record(self) -> Checked {
        let (op, def) = (self.op, self.kind.def());
        let structure = self.attributes()?;
        let mentions = structure.mentions.map_or(Some(0), Attr::int);
        let declared = mentions.and_then(|it| op.operand_count().checked_sub(it.try_into().ok()?));
        let sizes = match structure.segments.and_then(Attr::i32s) {
            Some(sizes) => sizes.iter().map(|size| *size as usize).collect(),
            None if def.has_segments() => Sizes::new(),
            None => distribute(def.operands, declared.unwrap_or(0)),
        };
        ensure!(
            self,
            declared.is_some_and(|count| fits(def.operands, &sizes, count)),
            "wrong number of operands for ({})",
            field_names(def.operands)
        );
        self.constrain(def.operands, &sizes, op.operands())?;
        if let Some(literals) = structure.literals {
            let terms = def.operands.iter().position(|it| it.arity == Arity::Terms);
            let holes = |list: &[i64]| list.iter().filter(|it| **it == Term::DYNAMIC).count();
            ensure!(
                self,
                literals.i64s().map(|list| holes(&list)) == terms.map(|it| sizes[it]),
                "the list of literals does not have one hole for each value"
            );
        }

        let sizes = distribute(def.results, op.result_count());
        ensure!(
            self,
            fits(def.results, &sizes, op.result_count()),
            "wrong number of results for ({})",
            field_names(def.results)
        );
        self.constrain(def.results, &sizes, op.results())?;
        let (regions, successors) = (op.region_count(), op.successors().len());
        ensure!(
            self,
            (regions == def.regions.len() || def.variadic_regions && regions > 0)
                && def.successors.is_none_or(|count| count == successors),
            "wrong number of regions or successors"
        );
        self.same_types()
    }

    fn attributes(self) -> Checked<Structure> {
        let def = self.kind.def();
        let terms = def.operands.iter().find(|it| it.arity == Arity::Terms);
        let mut structure = Structure::default();
        let mut required = def.attributes.iter().filter(|it| !it.optional).count();
        let attributes = self.op.attributes();
        for (name, value) in attributes.entries().into_iter().flatten() {
            if let Some(declared) = def.attributes.iter().find(|it| it.field.name() == name) {
                ensure!(
                    self,
                    declared.admits(value),
                    "`{name}` must be {}",
                    declared.summary()
                );
                required -= usize::from(!declared.optional);
                continue;
            }
            match name {
                structural::MENTIONS => structure.mentions = Some(value),
                structural::SEGMENTS if def.has_segments() => structure.segments = Some(value),
                _ if terms
                    .is_some_and(|it| name.strip_prefix("static_") == Some(it.field.name())) =>
                {
                    structure.literals = Some(value);
                }
                structural::SLOTS => {}
                // MLIR's own way to say what `public` says.
                "sym_visibility" if self.kind.has(Trait::Symbol) => ensure!(
                    self,
                    match self.op.is_set(Field::Public) {
                        true => value.as_str() == Some("public"),
                        false => matches!(value.as_str(), Some("private" | "nested")),
                    },
                    "`sym_visibility` must agree with whether the symbol is `public`"
                ),
                // A name with a dot belongs to some dialect's passes, as usual in MLIR.
                _ => ensure!(self, name.contains('.'), "unknown attribute `{name}`"),
            }
        }
        if required > 0 {
            for declared in def.attributes.iter().filter(|it| !it.optional) {
                let (field, name) = (declared.field, declared.field.name());
                ensure!(
                    self,
                    self.op.is_set(field),
                    "the attribute `{name}` is missing"
                );
            }
        }
        Ok(structure)
    }

    fn constrain(
        self,
        groups: &[Group],
        sizes: &[usize],
        mut values: impl Iterator<Item = Value>,
    ) -> Checked {
        let is_per_lane =
            self.kind.def().lanewise.is_some() && self.kind.dialect() == Dialect::Vector;
        for (group, &size) in groups.iter().zip(sizes) {
            // The arguments of an instruction are registers, where other terms are indices.
            let is_argument = group.field == Field::Arguments;
            let constraint = match self.kind {
                Kind::LowInstruction if is_argument => Constraint::Any,
                _ => group.constraint,
            };
            for value in values.by_ref().take(size) {
                let ty = outline(value);
                let is_admitted = match is_per_lane {
                    true => {
                        (ty.as_vector()).is_some_and(|it| constraint.admits(&it.element.into()))
                    }
                    false => constraint.admits(&ty),
                };
                ensure!(
                    self,
                    is_admitted,
                    "{} has type `{}`, but must be {}{}",
                    describe(value, group.field),
                    value.ty(),
                    if is_per_lane {
                        "a vector in which each lane is "
                    } else {
                        ""
                    },
                    constraint.summary()
                );
            }
        }
        Ok(())
    }

    fn same_types(self) -> Checked {
        let op = self.op;
        let results = match self.kind.has(Trait::SameOperandsAndResultType) {
            true => op.result_count(),
            false if self.kind.has(Trait::SameTypeOperands) => 0,
            false => return Ok(()),
        };
        let operands = op.operands().take(self.kind.def().operands.len());
        let mut others = operands.skip(1).chain(op.results().take(results));
        others.try_for_each(|other| self.alike(op.operand(0), other))
    }
}

fn field_names(groups: &[Group]) -> String {
    let names: Vec<_> = groups.iter().map(|group| group.field.name()).collect();
    names.join(", ")
}

/// The value by its name in the source, or else by its role.
fn describe(value: Value, field: Field) -> String {
    match value.name() {
        Some(name) => format!("`%{name}`"),
        None => format!("`{}`", field.name()),
    }
}

//! What a root asks of the buffers that it is given, for a host that lends it memory of its own.

use crate::viewed::{Definitions, is_storage, successors};
use loom_dialects::{Block, Field, Kind, Op, Term, Trait, Value};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// What a root asks of one launch argument. It serves the Python extension.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct Demands {
    /// The greatest that is promised of the buffer or of a part of it, or that an element needs.
    pub alignment: u64,
    /// If this is false, it certainly does not.
    pub may_write: bool,
    pub tests_for_null: bool,
    /// Those of a kernel's own block whose size a scalar argument decides.
    pub views: Vec<SizedView>,
}

/// A dense view, which may be larger than what the kernel reaches of it.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct SizedView {
    /// As Loom spells it.
    pub ty: String,
    offset: u64,
    bytes: Product,
}

/// A constant, times the launch arguments at some positions.
#[derive(Clone, Debug)]
struct Product {
    constant: u64,
    positions: Vec<usize>,
}

impl SizedView {
    /// The bytes that a buffer needs to hold all of it. `argument` gives the scalar at a position.
    pub fn end(&self, argument: impl Fn(usize) -> u64) -> u64 {
        let factors = self.bytes.positions.iter().map(|it| argument(*it));
        match factors.fold(self.bytes.constant, u64::saturating_mul) {
            0 => 0,
            bytes => bytes.saturating_add(self.offset),
        }
    }
}

impl Product {
    fn of(constant: i64) -> Option<Self> {
        Some(Self {
            constant: constant.try_into().ok()?,
            positions: Vec::new(),
        })
    }

    fn times(mut self, other: Self) -> Self {
        self.constant = self.constant.saturating_mul(other.constant);
        self.positions.extend(other.positions);
        self
    }
}

impl Demands {
    pub(crate) fn of(
        definitions: &Definitions,
        config: &BTreeMap<String, String>,
        (root, position): (&str, usize),
    ) -> Self {
        let mut pending = definitions.argument(root, position).unwrap_or_default();
        let mut demands = Self {
            alignment: 1,
            may_write: pending.is_empty(),
            ..Self::default()
        };
        if let ([kernel], [argument]) = (definitions.named(root), &pending[..])
            && kernel.is(Kind::KernelDef)
            && let Some(body) = kernel.block(Field::Body)
        {
            let sizes = Sizes {
                definitions,
                config,
                body,
            };
            demands.views = Vec::from_iter(body.ops().filter_map(|it| sizes.view(it, *argument)));
        }
        let mut seen = FxHashSet::default();
        while let Some(value) = pending.pop() {
            if !is_storage(&value) || !seen.insert(value) {
                continue;
            }
            if let Some(view) = value.ty().as_view() {
                demands.align(view.align.unwrap_or(1).max(view.element.bytes().into()));
            }
            for (user, position) in value.uses() {
                if user.is(Kind::BufferAssumeAlignment) {
                    demands.align(user.int(Field::MinimumAlignment).unwrap_or(1) as u64);
                }
                demands.tests_for_null |= user.is(Kind::BufferCompareNull);
                let next = successors(definitions, user, position);
                demands.may_write |= may_write(user, position, next.as_deref());
                pending.extend(next.into_iter().flatten());
                if user.text(Field::Callee).is_some() {
                    // A function may return what it is given.
                    pending.extend(user.results());
                }
            }
        }
        demands
    }

    fn align(&mut self, alignment: u64) {
        self.alignment = self.alignment.max(alignment);
    }
}

/// Whether an op writes through an operand, or takes it where that cannot be seen. `next` are the
/// values that the operand may become.
fn may_write(user: Op, position: usize, next: Option<&[Value]>) -> bool {
    use Kind::*;
    match user.kind() {
        Some(BufferCompareAddress | BufferCompareNull | BufferDistance | BufferLength) => false,
        Some(ViewPrefetch) => false,
        // The source of a copy comes first.
        _ if user.is(BufferCopy) || user.has(Trait::Asynchronous) => position != 0,
        _ if user.has(Trait::Writes) => true,
        _ if user.has(Trait::Reads) => false,
        _ => next.is_none_or(|it| !it.iter().any(is_storage)),
    }
}

/// The value that assumptions have given other names.
fn original(mut value: Value) -> Value {
    while let Some(op) = value.defining_op().filter(|it| it.has(Trait::Renames)) {
        let position = op.results().position(|it| it == value);
        value = op.operand(position.expect("it is a result"));
    }
    value
}

/// Reads the extents in a kernel that is not linked yet.
struct Sizes<'a> {
    definitions: &'a Definitions,
    config: &'a BTreeMap<String, String>,
    body: Block,
}

impl Sizes<'_> {
    /// Each `index.mul` doubles the work at most.
    const DEPTH: u32 = 8;

    /// A size that no argument decides is often a mere bound, such as `view<1073741824xf32>`.
    fn view(&self, op: Op, buffer: Value) -> Option<SizedView> {
        (op.is(Kind::BufferView) && original(op.operand(0)) == buffer).then_some(())?;
        let ty = op.result(0).ty();
        let view = ty.as_view().filter(|it| it.encoding().is_none())?;
        let mut bytes = Product::of(view.element.bytes().into())?;
        for extent in &view.dims {
            bytes = bytes.times(match *extent {
                Term::Literal(literal) => Product::of(literal)?,
                Term::Value(value) => self.product(value, Self::DEPTH)?,
            });
        }
        let offset = Term::Value(op.operand(1)).constant();
        (!bytes.positions.is_empty()).then(|| SizedView {
            ty: ty.to_string(),
            offset: offset.and_then(|it| it.try_into().ok()).unwrap_or(0),
            bytes,
        })
    }

    fn product(&self, value: Value, depth: u32) -> Option<Product> {
        let value = original(value);
        if let Some(position) = self.body.arguments().position(|it| it == value) {
            return Some(Product {
                constant: 1,
                positions: vec![position],
            });
        }
        let op = value.defining_op()?;
        let operand = |index| self.product(op.operand(index), depth.checked_sub(1)?);
        match op.kind()? {
            Kind::IndexMul => Some(operand(0)?.times(operand(1)?)),
            Kind::IndexCast if value.ty().scalar()?.is_address() => operand(0),
            Kind::ConfigGet => Product::of(self.configured(&op.text(Field::Symbol)?)?),
            _ => Product::of(value.constant()?.int()?),
        }
    }

    fn configured(&self, name: &str) -> Option<i64> {
        match (self.config.get(name), self.definitions.named(name)) {
            (Some(text), _) => text.parse().ok(),
            (None, [only]) if only.is(Kind::ConfigDef) => only.literal(Field::Value)?.int(),
            _ => None,
        }
    }
}

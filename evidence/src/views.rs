//! How a view derives from its buffer.

use loom_dialects::{Attachment, AttrValue, Field, Kind, Op, Term, Trait, Value};

/// The strides of a view, in elements.
pub enum Strides {
    Given(Vec<Term>),
    /// Those of a dense array with these extents.
    Dense(Vec<Term>),
}

fn static_strides(encoding: &AttrValue) -> Option<Vec<Term>> {
    match (encoding.get("layout"), encoding.get("strides")) {
        (Some(layout), _) => static_strides(layout),
        (_, Some(AttrValue::Array(strides))) => strides
            .iter()
            .map(|it| it.int().map(Term::Literal))
            .collect(),
        _ => None,
    }
}

/// The value that an op only renames or makes a promise about.
fn renamed(value: Value) -> Option<Value> {
    let op = value.defining_op()?;
    op.has(Trait::Renames).then(|| op.operand(value.position()))
}

fn unwrapped(value: Value) -> Value {
    std::iter::successors(Some(value), |it| renamed(*it))
        .last()
        .unwrap_or(value)
}

/// `None` if they pass through a loop or a branch.
pub fn strides_of(view: Value) -> Option<Strides> {
    let view = unwrapped(view);
    if let Some(subview) = view.defining_op().filter(|op| op.is(Kind::ViewSubview)) {
        return strides_of(subview.value(Field::View));
    }
    let ty = view.ty();
    let shaped = ty.as_view()?;
    let or_dense = |given: Option<Vec<Term>>| {
        Some(given.map_or_else(|| Strides::Dense(shaped.dims.to_vec()), Strides::Given))
    };
    let mut layout = match shaped.attachment {
        None => return or_dense(None),
        Some(Attachment::Static(encoding)) => return or_dense(static_strides(&encoding.decode())),
        Some(Attachment::Value(layout)) => layout,
    };
    loop {
        let op = unwrapped(layout).defining_op()?;
        layout = match op.kind()? {
            Kind::EncodingLayoutDense => return or_dense(None),
            Kind::EncodingLayoutStrided => {
                return or_dense(Some(op.terms(Field::Strides).to_vec()));
            }
            Kind::ViewSubview => return strides_of(op.value(Field::View)),
            Kind::EncodingDefine => match op.named_operands().iter().find(|it| it.0 == "layout") {
                Some(inner) => inner.1,
                None => return or_dense(static_strides(&op.attr(Field::Spec)?.decode())),
            },
            _ => return None,
        };
    }
}

/// What puts the start of a view after that of its buffer.
pub enum Step {
    Bytes(Value),
    /// A `view.subview`.
    Elements(Op),
}

/// The buffer or view from which `view` is derived as far as can be seen, and the steps from it.
pub fn derivation(view: Value) -> (Value, Vec<Step>) {
    let (mut base, mut steps) = (unwrapped(view), Vec::new());
    while let Some(op) = base.defining_op() {
        let (source, step) = match op.kind() {
            Some(Kind::BufferView) => (Field::Buffer, Some(Step::Bytes(op.value(Field::Offset)))),
            Some(Kind::BufferAdvance) => (Field::Buffer, Some(Step::Bytes(op.value(Field::Bytes)))),
            Some(Kind::ViewSubview) => (Field::View, Some(Step::Elements(op))),
            Some(Kind::ViewRefine | Kind::ViewBitcast) => (Field::Source, None),
            _ => break,
        };
        steps.extend(step);
        base = unwrapped(op.value(source));
    }
    (base, steps)
}

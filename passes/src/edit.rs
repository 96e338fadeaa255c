//! Edits that several passes make, each of which keeps dependent types bound.

use loom_dialects::{Block, Builder, Field, Kind, Mapping, Op, Region, Ty, Value, ops::structural};
use loom_dialects::{ops::marks::REWRITTEN, verify};
use smallvec::SmallVec;

pub(crate) type Values = SmallVec<[Value; 4]>;

/// Appends a block with arguments like those of `source`, and maps these to them. The slots in
/// their types stay bound if the region's op is a copy of the source's.
pub(crate) fn copy_arguments(source: Block, region: Region, mapping: &mut Mapping) -> Block {
    let block = region.add_empty_block();
    for argument in source.arguments() {
        mapping.insert(
            argument,
            block.add_argument(argument.mlir_type(), argument.loc()),
        );
    }
    block
}

/// The values that the terminator of a block passes on.
pub(crate) fn yielded(block: Block) -> Values {
    block
        .last()
        .map_or_else(Values::new, |end| end.values(Field::Values))
}

pub(crate) fn end_with_yield(builder: &Builder, values: impl IntoIterator<Item = Value>) {
    builder
        .op(Kind::ScfYield)
        .values(Field::Values, values)
        .finish();
}

/// The ops of a block but its terminator.
pub(crate) fn body_ops(block: Block) -> impl Iterator<Item = Op> {
    let end = block.last();
    block.ops().take_while(move |op| Some(*op) != end)
}

pub(crate) fn has_dependent_types(op: Op) -> bool {
    op.named_attr(structural::SLOTS).is_some()
}

/// Lets `change` edit the values of each operand group of an op.
pub(crate) fn edit_operands(op: Op, mut change: impl FnMut(Field, &mut Values)) {
    let Some(def) = op.kind().map(Kind::def) else {
        return;
    };
    let types = has_dependent_types(op).then(|| own_types(op));
    let (mut operands, mut sizes) = (Vec::new(), Vec::new());
    for group in def.operands {
        let mut values = op.values(group.field);
        change(group.field, &mut values);
        sizes.push(values.len() as i32);
        operands.extend(values);
    }
    op.set_operands(&operands);
    op.set_named_attr(structural::MENTIONS, None);
    if def.has_segments() {
        op.set_named_attr(structural::SEGMENTS, Some(op.ctx().i32s(&sizes)));
    }
    if let Some(types) = types {
        op.set_mentions(&types, &[]);
    }
}

pub(crate) fn own_types(op: Op) -> Vec<Ty> {
    op.own_values().into_iter().map(Value::ty).collect()
}

/// Makes `scf.for` a plain loop.
pub(crate) fn strip_policies(op: Op) {
    if op
        .optional(Field::Pipeline)
        .or(op.optional(Field::UnrollFactor))
        .is_some()
    {
        edit_operands(op, |field, values| {
            if matches!(field, Field::Pipeline | Field::UnrollFactor) {
                values.clear();
            }
        });
    }
    op.remove_attr(Field::Unroll);
    op.remove_attr(Field::Schedule);
}

/// Visits each value that an op, or one inside it, uses.
pub(crate) fn each_use(op: Op, visit: &mut impl FnMut(Value)) {
    op.walk(&mut |inner| inner.operands().for_each(&mut *visit));
}

/// A value of a type, for a place that nothing reads. `None` if the type has no such value.
pub(crate) fn filler(builder: &Builder, ty: &Ty) -> Option<Value> {
    use loom_dialects::{Literal, evaluate::integer_literal};
    let null = || builder.op(Kind::BufferNull).finish_as(&Ty::Buffer);
    if *ty == Ty::Buffer {
        return Some(null());
    }
    if *ty == Ty::Encoding(Some(loom_dialects::EncodingRole::Layout)) {
        return Some(builder.op(Kind::EncodingLayoutStrided).finish_as(ty));
    }
    if ty.managed().is_some() {
        return Some(builder.op(Kind::RefNull).finish_as(ty));
    }
    if ty.as_view().is_some() {
        let start = builder.constant(Literal::Int(0), &Ty::OFFSET);
        let view = builder.op(Kind::BufferView).value(Field::Buffer, null());
        return Some(view.value(Field::Offset, start).finish_as(ty));
    }
    let element = Kind::constant_of(ty).and(ty.element())?;
    let zero = match element.is_float() {
        true => Literal::Float(0.0),
        false => integer_literal(0, element),
    };
    Some(builder.constant(zero, ty))
}

/// Spares a function the verifier of ownership, which cannot follow restructured branches.
pub(crate) fn mark_rewritten(symbol: Op) {
    if verify::holds_handles(symbol) {
        symbol.set_named_attr(REWRITTEN, Some(symbol.ctx().unit()));
    }
}

//! Expands the accesses that SPIR-V lacks.
//!
//! It has no pointer that may lead to several kinds of memory. So where workgroup or private memory meets
//! another kind, its offset becomes a global pointer with a *tag* in the high word, which no real address
//! has, and an access through a pointer that may be such a one asks first. An atomic that is narrower than
//! the memory's elements, or that Vulkan lacks, becomes a loop that compares and exchanges.

use super::primitive::{GLOBAL, PRIVATE, Primitive, WORKGROUP, offset_type};
use crate::{
    emit::Emitter,
    foreign::{self, address_space_of},
    lowered::{base_of, is_atomic, ops_where},
    soft::integer_for,
    walk::combine_numbers,
};
use loom_dialects::{
    Builder, Lanewise, Mapping, Op, Scalar, Type, Value,
    words::IntPredicate::{Eq, Ne},
};

/// The high word of a tagged pointer is this, plus the number of its space. No processor has such addresses.
const TAG: i64 = 0x7f00_0000;

/// The null pointer of workgroup and of private memory, where 0 is a place.
pub const NARROW_NULL: i64 = i32::MIN as i64;

/// The cases of MLIR's `LLVM::AtomicBinOp`.
pub const EXCHANGE: i64 = 0;
pub const FLOAT_SUM: i64 = 11;

/// The position of the pointer among the operands of an access.
pub fn pointer_position(op: Op) -> Option<usize> {
    match op.mlir_name() {
        "llvm.load" | "llvm.atomicrmw" | "llvm.cmpxchg" => Some(0),
        "llvm.store" => Some(1),
        _ => None,
    }
}

pub fn space_of(pointer: Value) -> u32 {
    address_space_of(pointer.mlir_type()).expect("the value is a pointer")
}

fn bits_of(e: &Emitter, pointer: Value) -> Value {
    e.value(
        "llvm.ptrtoint",
        &[pointer],
        &[],
        e.ty(offset_type(space_of(pointer))),
    )
}

/// Whether a global pointer has the tag of a space.
pub fn leads_to(e: &Emitter, pointer: Value, space: u32) -> Value {
    let high = e.trunci(e.shrui(bits_of(e, pointer), e.i64(32)), Scalar::I32);
    e.cmpi(Eq, high, e.i32(TAG + i64::from(space)))
}

/// A global pointer has no tag if it comes from a launch's table of buffers.
pub fn may_be_tagged(pointer: Value) -> bool {
    let base = base_of(pointer).defining_op();
    space_of(pointer) == GLOBAL
        && !base.is_some_and(|it| {
            it.mlir_name() == "llvm.load" || Primitive::of(it) == Some(Primitive::Root)
        })
}

/// What the walk has emitted as an atomic.
fn is_ordered(op: Op) -> bool {
    is_atomic(op) || op.mlir_name() == "llvm.cmpxchg"
}

/// The type of what an access moves.
fn accessed_type(op: Op) -> Type {
    match op.mlir_name() {
        "llvm.load" => op.result(0),
        "llvm.store" => op.operand(0),
        _ => op.operand(1),
    }
    .mlir_type()
}

/// Returns the bytes of the elements that workgroup memory needs, if it can have only one type.
pub fn expand(e: &Emitter, function: Op, has_layouts: bool) -> u32 {
    let accesses = || ops_where(function, |op| pointer_position(op).is_some());
    let casts = || ops_where(function, |op| op.mlir_name() == "llvm.addrspacecast");
    let is_tagged = |space: &u32| casts().iter().any(|it| space_of(it.operand(0)) == *space);
    let tagged = Vec::from_iter([WORKGROUP, PRIVATE].into_iter().filter(is_tagged));
    accesses()
        .into_iter()
        .for_each(|op| dispatch(e, op, &tagged));
    for op in casts() {
        op.replace_with(&[cast(&e.at(Builder::before(op)), op)]);
    }

    accesses().into_iter().for_each(|op| _ = load_words(e, op));

    let space = |op: Op| pointer_position(op).map(|it| space_of(op.operand(it)));
    let atomics = Vec::from_iter(accesses().into_iter().filter(|op| is_ordered(*op)));
    let is_wide = |op: &Op| {
        accessed_type(*op)
            .scalar()
            .is_some_and(|it| it.bits() == 64)
    };
    let has_wide = (atomics.iter()).any(|op| space(*op) == Some(WORKGROUP) && is_wide(op));
    let unit = if has_wide && !has_layouts {
        Scalar::I64
    } else {
        Scalar::I32
    };
    for op in atomics {
        let unit = if space(op) == Some(WORKGROUP) {
            unit
        } else {
            Scalar::I32
        };
        expand_atomic(&e.at(Builder::before(op)), op, unit);
    }
    unit.bytes()
}

fn cast(e: &Emitter, op: Op) -> Value {
    let (from, to) = (op.operand(0), op.result(0));
    let (bits, null) = (bits_of(e, from), e.i32(NARROW_NULL));
    let bits = match (space_of(from), space_of(to)) {
        (GLOBAL, _) => e.select(
            e.cmpi(Eq, bits, e.i64(0)),
            null,
            e.trunci(bits, Scalar::I32),
        ),
        (space, GLOBAL) => {
            // A pointer may lie before its memory, and come back to it.
            let tagged = e.addi(
                e.extsi(bits, Scalar::I64),
                e.i64((TAG + i64::from(space)) << 32),
            );
            e.select(e.cmpi(Eq, bits, null), e.i64(0), tagged)
        }
        _ => bits,
    };
    e.value("llvm.inttoptr", &[bits], &[], to.mlir_type())
}

/// Gives an access a branch for each space that its pointer may lead to.
fn dispatch(e: &Emitter, op: Op, tagged: &[u32]) {
    let position = pointer_position(op).expect("the op is an access");
    let pointer = op.operand(position);
    if tagged.is_empty() || !may_be_tagged(pointer) {
        return;
    }
    // A branch cannot pass on the pair that a comparing exchange gives, so it passes on what was found.
    let found = (op.mlir_name() == "llvm.cmpxchg").then(|| {
        let (e, pair) = (e.at(Builder::after(op)), op.result(0));
        let (uses, found) = (
            Vec::from_iter(pair.uses()),
            e.member(pair, 0, accessed_type(op)),
        );
        let again = e.with_member(e.poison(pair.mlir_type()), 0, found);
        let again = e.with_member(again, 1, e.cmpi(Eq, found, op.operand(1)));
        (uses.into_iter()).for_each(|(user, position)| user.set_operand(position, again));
        found.defining_op().expect("an op has made it")
    });
    let last = found.unwrap_or(op);
    let types = Vec::from_iter(last.results().map(Value::mlir_type));
    // The walk keeps atomics from private memory.
    for &space in tagged
        .iter()
        .filter(|it| **it != PRIVATE || !is_ordered(op))
    {
        let e = e.at(Builder::before(op));
        let (branch, [own, other]) = e.open_if(leads_to(&e, pointer, space), &types);
        last.results()
            .zip(branch.results())
            .for_each(|(old, new)| old.replace_with(new));
        let at = e.at_end(own);
        let offset = at.trunci(bits_of(&at, pointer), Scalar::I32);
        let narrow = at.value("llvm.inttoptr", &[offset], &[], at.pointer_ty(space));
        let mut mapping = Mapping::default();
        let copy = at.builder().clone_op(op, &mut mapping);
        copy.set_operand(position, narrow);
        let copy = found.map_or(copy, |it| at.builder().clone_op(it, &mut mapping));
        at.yield_values(&Vec::from_iter(copy.results()));
        [op].into_iter()
            .chain(found)
            .for_each(|it| it.move_to(other, None));
        e.at_end(other)
            .yield_values(&Vec::from_iter(last.results()));
    }
}

/// Vulkan has no unaligned load, and a driver keeps each narrow part in a register of its own. Most buffers
/// are better aligned than a kernel says, so a long load first asks whether it can take whole words.
fn load_words(e: &Emitter, op: Op) -> Option<()> {
    let pointer = (op.mlir_name() == "llvm.load").then(|| op.operand(0))?;
    let (value, alignment) = (op.result(0), op.named_attr("alignment")?.int()?);
    let bits = e.lanes(value)? * e.element(value).bits() as usize;
    (space_of(pointer) == GLOBAL && alignment < 4 && bits >= 128).then_some(())?;
    let e = e.at(Builder::before(op));
    let within = e.andi(e.trunci(bits_of(&e, pointer), Scalar::I32), e.i32(3));
    let (branch, [wide, narrow]) = e.open_if(e.cmpi(Eq, within, e.i32(0)), &[value.mlir_type()]);
    value.replace_with(branch.result(0));
    let copy = e
        .at_end(wide)
        .builder()
        .clone_op(op, &mut Mapping::default());
    copy.set_named_attr("alignment", Some(e.ctx().int(4)));
    e.at_end(wide).yield_values(&[copy.result(0)]);
    op.move_to(narrow, None);
    e.at_end(narrow).yield_values(&[value]);
    Some(())
}

/// What a case of `LLVM::AtomicBinOp` computes.
fn operation(case: i64) -> Option<Lanewise> {
    use Lanewise::*;
    Some(match case {
        1 => Addi,
        2 => Subi,
        3 => Andi,
        5 => Ori,
        6 => Xori,
        7 => Maxsi,
        8 => Minsi,
        9 => Maxui,
        10 => Minui,
        FLOAT_SUM => Addf,
        13 => Maxnumf,
        14 => Minnumf,
        19 => Maximumf,
        20 => Minimumf,
        _ => return None,
    })
}

/// An op on a whole unit that has the ordering and the scope of `like`.
fn unit_access(e: &Emitter, like: Op, name: &str, operands: &[Value], ty: Type) -> Value {
    let (ctx, unit) = (e.ctx(), crate::emit::element_of(ty));
    let ordering = like
        .named_attr("ordering")
        .or(like.named_attr("success_ordering"));
    let ordering = ordering.expect("the op is an atomic");
    let mut attrs = vec![("alignment", ctx.int(unit.bytes().into()))];
    attrs.extend(like.named_attr("syncscope").map(|it| ("syncscope", it)));
    if name == "llvm.load" {
        return e.value(
            name,
            operands,
            &[&attrs[..], &[("ordering", ordering)]].concat(),
            ty,
        );
    }
    let failure = like.named_attr("failure_ordering").unwrap_or(ctx.int(2));
    attrs.extend([
        ("success_ordering", ordering),
        ("failure_ordering", failure),
    ]);
    let outcome = foreign::struct_type(ctx, &[ty, e.ty(Scalar::I1)]);
    e.member(e.value(name, operands, &attrs, outcome), 0, ty)
}

/// `least` is the narrowest integer that the memory has atomics for.
fn expand_atomic(e: &Emitter, op: Op, least: Scalar) {
    let pointer = op.operand(pointer_position(op).expect("the op is an access"));
    let ty = accessed_type(op);
    let element = crate::emit::element_of(ty);
    let case = op.named_attr("bin_op").and_then(|it| it.int());
    let is_native = match case {
        Some(FLOAT_SUM) => space_of(pointer) == GLOBAL,
        _ => element.is_integer() || case == Some(EXCHANGE),
    };
    if space_of(pointer) == PRIVATE || is_native && element.bits() >= least.bits() {
        return;
    }
    let bits = Scalar::integer(element.bits()).expect("every width has an integer type");
    let unit = if element.bits() > least.bits() {
        bits
    } else {
        least
    };
    let within = e.andi(
        e.trunci(bits_of(e, pointer), Scalar::I32),
        e.i32((unit.bytes() - 1).into()),
    );
    let whole = e.offset(pointer, e.subi(e.i32(0), within));
    let shift = e.extui(e.shli(within, e.i32(3)), unit);
    let part_of = |e: &Emitter, word: Value| e.bitcast(e.trunci(e.shrui(word, shift), bits), ty);
    let as_word = |e: &Emitter, part: Value| {
        e.shli(
            e.extui(e.reinterpret(part, integer_for(e, part)), unit),
            shift,
        )
    };
    if op.mlir_name() == "llvm.load" {
        return op.replace_with(&[part_of(
            e,
            unit_access(e, op, "llvm.load", &[whole], e.ty(unit)),
        )]);
    }
    let word = e.repeat(&[e.int(unit, 0)], |e, guess| {
        let old = part_of(e, guess[0]);
        let new = match (op.mlir_name(), case.and_then(operation)) {
            ("llvm.store", _) => op.operand(0),
            ("llvm.cmpxchg", _) => e.select(e.cmpi(Eq, old, op.operand(1)), op.operand(2), old),
            (_, Some(kind)) => combine_numbers(e, kind, old, op.operand(1)),
            (_, None) => op.operand(1),
        };
        let next = e.xori(guess[0], e.xori(as_word(e, old), as_word(e, new)));
        let found = unit_access(e, op, "llvm.cmpxchg", &[whole, guess[0], next], e.ty(unit));
        (e.cmpi(Ne, found, guess[0]), vec![found])
    });
    let old = part_of(e, word[0]);
    match op.mlir_name() {
        "llvm.store" => op.erase(),
        "llvm.cmpxchg" => {
            let pair = e.with_member(e.poison(op.result(0).mlir_type()), 0, old);
            op.replace_with(&[e.with_member(pair, 1, e.cmpi(Eq, old, op.operand(1)))]);
        }
        _ => op.replace_with(&[old]),
    }
}

//! What is known of the standard ops that the walk leaves, for the targets that work on them.

use crate::foreign;
use loom_dialects::{Block, Flags, Op, Region, Text, Value};
use smallvec::SmallVec;

/// What keeps an op from running early, once for many invocations. Each case includes those before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Pure,
    /// It may crash where an earlier assertion would have failed.
    Guarded,
    Reads,
    Writes,
}

const PURE_LLVM_OPS: [&str; 17] = [
    "addrspacecast",
    "bitcast",
    "extractelement",
    "extractvalue",
    "freeze",
    "getelementptr",
    "icmp",
    "insertelement",
    "insertvalue",
    "inttoptr",
    "mlir.addressof",
    "mlir.constant",
    "mlir.poison",
    "mlir.zero",
    "ptrtoint",
    "select",
    "shufflevector",
];

impl Effect {
    /// The effect of the op itself, without that of its regions. An unknown op writes.
    pub fn of(op: Op) -> Self {
        let has = |name| op.named_attr(name).is_some();
        match op.mlir_name().split_once('.').unwrap_or_default() {
            ("arith", "divui" | "divsi" | "remui" | "remsi")
                if integer_constant(op.operand(1)).is_none_or(|it| it <= 0) =>
            {
                Self::Guarded
            }
            // A loop may depend on an assertion to end.
            ("scf", "for" | "while") => Self::Guarded,
            ("arith" | "math" | "vector" | "scf", _) => Self::Pure,
            ("llvm", name) if PURE_LLVM_OPS.contains(&name) => Self::Pure,
            ("llvm", "load") if has("volatile_") || is_atomic(op) => Self::Writes,
            ("llvm", "load") if has("invariant") => Self::Guarded,
            ("llvm", "load" | "intr.masked.load" | "intr.masked.gather") => Self::Reads,
            ("llvm", "call_intrinsic") => Self::of_intrinsic(op),
            _ => Self::Writes,
        }
    }

    fn of_intrinsic(op: Op) -> Self {
        let name = intrinsic_name(op).unwrap_or_default();
        if op.result_count() == 0 || name.ends_with("counter") {
            Self::Writes
        } else if name.starts_with("llvm.masked.") {
            Self::Reads
        } else {
            Self::Pure
        }
    }
}

pub fn intrinsic_name(op: Op) -> Option<Text> {
    op.named_attr("intrin")?.text()
}

pub fn is_atomic(op: Op) -> bool {
    op.named_attr("ordering")
        .is_some_and(|it| it.int() != Some(0))
}

pub fn defined_by(value: Value, name: &str) -> Option<Op> {
    value.defining_op().filter(|op| op.mlir_name() == name)
}

/// The value that has the same bits, and that no cast has made.
pub fn uncast(mut value: Value) -> Value {
    while let Some(cast) = defined_by(value, "llvm.bitcast") {
        value = cast.operand(0);
    }
    value
}

pub fn integer_constant(value: Value) -> Option<i64> {
    defined_by(value, "arith.constant")?
        .named_attr("value")?
        .int()
}

/// The values that `op` and its regions use, and that are defined outside it.
pub fn inputs(op: Op) -> SmallVec<[Value; 4]> {
    if op.region_count() == 0 {
        return op.operands().collect();
    }
    let is_inside = |value: Value| {
        value
            .block()
            .and_then(Block::parent_op)
            .is_some_and(|it| op.contains(it))
    };
    let mut found = SmallVec::new();
    op.walk(&mut |user| found.extend(user.operands().filter(|it| !is_inside(*it))));
    found
}

pub fn terminator(block: Block) -> Op {
    block.last().expect("a block has a terminator")
}

/// The two blocks of an `scf.while`.
pub fn loop_blocks(op: Op) -> [Block; 2] {
    [0, 1].map(|region| op.region(region).entry().expect("a loop has both regions"))
}

/// Also drops assumptions, whose operands would be kept for nothing.
pub fn remove_dead_code(block: Block) {
    let mut next = block.last().and_then(Op::previous);
    while let Some(op) = next {
        next = op.previous();
        op.regions()
            .flat_map(Region::blocks)
            .for_each(remove_dead_code);
        let is_hint = op.mlir_name() == "llvm.intr.assume"
            || intrinsic_name(op).as_deref() == Some("llvm.assume");
        let is_unused = op.region_count() == 0 && op.results().all(|it| !it.is_used());
        if is_hint || is_unused && Effect::of(op) < Effect::Writes {
            op.erase();
        }
    }
}

/// The fast-math flags of an `arith` or a `math` op.
pub fn fast_flags(op: Op) -> Flags {
    let attr = op.named_attr("fastmath");
    let attr = attr.filter(|it| *it != foreign::fast_math(op.ctx(), Flags::NONE));
    let text = attr.map(|it| it.to_string()).unwrap_or_default();
    let words = text.split(['<', ',', '>']).skip(1).map(str::trim);
    let flags = words.filter_map(|word| match word {
        "fast" => Some(Flags::FAST),
        _ => Flags::parse(word),
    });
    flags.fold(Flags::NONE, |all, it| all | it)
}

/// `op` and all ops inside it for which `wanted` holds, each before those inside it.
pub fn ops_where(op: Op, mut wanted: impl FnMut(Op) -> bool) -> Vec<Op> {
    let mut found = Vec::new();
    op.walk(&mut |it| found.extend(wanted(it).then_some(it)));
    found
}

/// The pointer to which `pointer` adds offsets.
pub fn base_of(mut pointer: Value) -> Value {
    while let Some(op) = defined_by(pointer, "llvm.getelementptr") {
        pointer = op.operand(0);
    }
    pointer
}

//! What keeps a `noinline` call in device code from staying a call.

use crate::{Facts, symbols::Symbols};
use loom_dialects::{EncodingRole, Kind, Op, Ty, Value, words::Space};

fn allocates_workgroup_memory(root: Op, symbols: &Symbols) -> bool {
    let mut found = false;
    symbols.walk_reached(root, &mut |op| {
        found |= matches!(
            op.kind(),
            Some(Kind::BufferAlloca | Kind::BufferAllocaInit | Kind::ViewAlloca)
        ) && Space::of(op) == Space::Workgroup;
    });
    found
}

/// A callee is specialized once, and knows nothing of its arguments. This names what it would have to
/// know, or its caller of its results. `arguments` are those of `call` in the new code, and
/// `runs_once` says that it lies in no branch or loop of a kernel.
pub(super) fn obstacle(
    (call, runs_once): (Op, bool),
    callee: Op,
    arguments: &[Value],
    (facts, symbols): (&Facts, &Symbols),
) -> Option<&'static str> {
    use Kind::*;
    let extents = |value: Value| value.ty().as_vector().map(|it| it.dims.clone());
    let is_returned = |value| call.results().any(|it| extents(it) == extents(value));
    let mut passes_fragment = arguments.iter().any(|it| facts.fragment(*it).is_some());
    let mut may_repeat = !runs_once;
    symbols.walk_reached(callee, &mut |op| match op.kind() {
        Some(
            VectorFragment | VectorFragmentLoad | VectorFragmentRepack | VectorFragmentCoordinates,
        ) => {
            passes_fragment |= is_returned(op.result(0));
        }
        Some(ScfFor | ScfWhile) => may_repeat |= allocates_workgroup_memory(op, symbols),
        Some(CfgBr | CfgCondBr | CfgSwitch) => may_repeat = true,
        _ => {}
    });
    let is_format = |value: Value| matches!(value.ty(), Ty::Encoding(role) if role != Some(EncodingRole::Layout));
    let returns_layout = call.results().any(|it| matches!(it.ty(), Ty::Encoding(_)));
    if passes_fragment {
        Some("a matrix fragment cannot cross a call")
    } else if returns_layout || arguments.iter().copied().any(is_format) {
        Some("an encoding must be known where it is used")
    } else if may_repeat && allocates_workgroup_memory(callee, symbols) {
        Some(
            "its workgroup memory must be fresh each time, which depends on the branches and loops around it",
        )
    } else {
        None
    }
}

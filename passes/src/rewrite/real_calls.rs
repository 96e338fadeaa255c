//! What keeps a `noinline` call in device code from staying a call.

use crate::{Facts, symbols::Symbols};
use loom_dialects::{EncodingRole, Field, Kind, Op, Ty, Value};

fn is_memory(value: Value) -> bool {
    let ty = value.ty();
    ty == Ty::Buffer || ty.as_view().is_some()
}

/// A callee is specialized once, and knows nothing of its arguments. This names what it would have to
/// know, or its caller of its results. `arguments` are those of `call` in the new code.
pub(super) fn obstacle(
    call: Op,
    callee: Op,
    arguments: &[Value],
    (facts, symbols): (&Facts, &Symbols),
) -> Option<&'static str> {
    use Kind::*;
    let extents = |value: Value| value.ty().as_vector().map(|it| it.dims.clone());
    let is_returned = |value| call.results().any(|it| extents(it) == extents(value));
    let mut passes_fragment = arguments.iter().any(|it| facts.fragment(*it).is_some());
    let (mut allocates, mut carries_memory) = (false, false);
    symbols.walk_reached(callee, &mut |op| match op.kind() {
        Some(VectorFragment | VectorFragmentLoad | VectorFragmentRepack) => {
            passes_fragment |= is_returned(op.result(0));
        }
        Some(BufferAlloca | BufferAllocaInit) => allocates |= op.word(Field::Space) == "workgroup",
        Some(ScfFor | ScfWhile | CfgBr) => carries_memory |= op.declared_operands().any(is_memory),
        _ => {}
    });
    let is_format = |value: Value| matches!(value.ty(), Ty::Encoding(role) if role != Some(EncodingRole::Layout));
    if passes_fragment {
        Some("a matrix fragment cannot cross a call")
    } else if arguments
        .iter()
        .copied()
        .chain(call.results())
        .any(is_format)
    {
        Some("an encoding must be known where it is used")
    } else if allocates && carries_memory {
        Some("a loop may carry workgroup memory, and must be known to be uniform")
    } else {
        None
    }
}

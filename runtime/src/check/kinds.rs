//! The sorts of op that both planning and running tell apart.

use loom_dialects::{Kind, Op, Trait};

pub(crate) fn is_expectation(op: Op) -> bool {
    op.has(Trait::Expects)
}

pub(crate) fn is_function(op: Op) -> bool {
    op.is(Kind::FuncDef) || op.is(Kind::FuncDecl)
}

pub(crate) fn is_command_program(op: Op) -> bool {
    op.is(Kind::CommandProgramDef) || op.is(Kind::CommandProgramDecl)
}

//! Functions written in machine instructions.

use super::kernel::Kernel;
use crate::emit::Emitter;
use loom_dialects::{Diagnostic, Op, Value};

pub fn invoke(
    _kernel: &Kernel,
    _e: &Emitter,
    invoke: Op,
    _function: Op,
    _arguments: &[Value],
) -> Result<Vec<Value>, Diagnostic> {
    Err(invoke.error("`low.invoke` is not supported"))
}

//! Issues a loop's loads ahead of their use.

use crate::{Decisions, Facts};
use loom_dialects::{Diagnostic, Field, Op};

pub(crate) fn apply(symbol: Op, _: &Facts, _: &mut Decisions) -> Result<(), Diagnostic> {
    let mut found = None;
    symbol.walk(&mut |op| found = found.or(op.optional(Field::Pipeline).map(|_| op)));
    found.map_or(Ok(()), |op| {
        Err(op.error("the `pipeline` policy is not supported"))
    })
}

//! `gpu.printf`.

use super::Raiser;
use crate::{Raised, unsupported};
use loom_dialects::{Attr, AttrValue, Field, Kind, Op, format};

impl Raiser<'_> {
    /// As in C, the format ends at a NUL, and values beyond its last conversion are left out.
    pub(super) fn print(&mut self, op: Op) -> Raised {
        let refuse = |error: format::FormatError| unsupported(op, &format!(": {error}"));
        let text = op
            .named_attr("format")
            .and_then(Attr::text)
            .unwrap_or_default();
        let text = text.split('\0').next().unwrap_or_default();
        let count = format::value_count(&format::parse(text).map_err(refuse)?);
        let values = self.get_all(op.operands().take(count));
        let printed = values.iter().map(|value| {
            let ty = value.ty();
            (ty.as_numbers()).ok_or_else(|| unsupported(op, &format!(" of `{ty}`")))
        });
        format::check(text, &printed.collect::<Raised<Vec<_>>>()?).map_err(refuse)?;
        let print = self.b.op(Kind::KernelPrint).values(Field::Values, values);
        print
            .set(Field::Format, AttrValue::String(text.into()))
            .finish();
        Ok(())
    }
}

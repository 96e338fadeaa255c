//! The `metadata.module` records of a link.

use super::{Input, InputRole};
use loom_dialects::{Builder, Diagnostic, Field, Kind, Mapping, Op, Text};
use rustc_hash::FxHashMap;

/// Puts the records of the direct inputs at the start of `output`, each key once.
pub(super) fn copy(inputs: &[Input], output: Op) -> Result<(), Diagnostic> {
    let builder = Builder::at_start(output.body(), output.loc());
    let direct = inputs.iter().filter(|it| it.role == InputRole::Direct);
    let records = direct.flat_map(|it| it.module.body().ops());
    let mut by_key = FxHashMap::<Text, Op>::default();
    for record in records.filter(|it| it.is(Kind::MetadataModule)) {
        let key = record.word(Field::Key);
        let first = *by_key.entry(key.clone()).or_insert(record);
        if first == record {
            builder.clone_op(record, &mut Mapping::default());
        } else if first.attr(Field::Value) != record.attr(Field::Value) {
            let error = record.error(format!("the metadata {key:?} has two different values"));
            return Err(error.with_note(first.loc().span(), "the other is here"));
        }
    }
    Ok(())
}

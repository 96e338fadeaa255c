//! A trace as a folder of files.

use crate::{spare_inputs, write_output};
use anyhow::Result;
use loom_passes::trace::Event;
use std::path::Path;

/// Writes a file for each event's IR, and the file `index`, whose rows have `ir_path` for `ir`.
pub fn write_trace_folder(folder: &Path, index: &str, events: Vec<Event>) -> Result<()> {
    spare_inputs(folder.join(index))?;
    let mut rows = String::new();
    for (number, mut event) in events.into_iter().enumerate() {
        let name = format!("{number:04}-{}-{}.txt", event.point(), event.pass());
        write_output(folder.join(&name), event.ir)?;
        event.row["ir_path"] = name.into();
        rows += &format!("{}\n", event.row);
    }
    write_output(folder.join(index), rows)
}

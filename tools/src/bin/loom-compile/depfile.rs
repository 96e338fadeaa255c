//! `--depfile`: the files that an output depends on, as a rule for Make and Ninja.

use anyhow::{Result, ensure};
use loom_tools::{is_standard_stream, write_output};
use std::path::{self, Path};

/// Every source, header and config file has been read.
pub fn write(depfile: &str, output: &str) -> Result<()> {
    ensure!(!is_standard_stream(output), "--depfile needs --output");
    let mut rule = escape(Path::new(output));
    rule.push(b':');
    for input in loom_runtime::inputs::all() {
        if !input.starts_with("/dev/stdin") {
            rule.extend(b" \\\n  ");
            rule.extend(escape(&path::absolute(input)?));
        }
    }
    rule.push(b'\n');
    write_output(depfile, rule)
}

fn escape(path: &Path) -> Vec<u8> {
    let escaped = path.as_os_str().as_encoded_bytes().iter();
    let escaped = escaped.flat_map(|&byte| match byte {
        b' ' | b'#' => vec![b'\\', byte],
        b'$' => vec![b'$', byte],
        _ => vec![byte],
    });
    escaped.collect()
}

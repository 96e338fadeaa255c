//! Messages on standard input and output.
//!
//! `lsp_server`'s own reader ends at the first message that is not valid Unicode or JSON. Editors
//! do send such text, and one lost change would leave a document wrong until it is closed.

use anyhow::Result;
use loom_tools::write_stdout;
use lsp_server::Message;
use std::{
    io::{self, BufRead, Read},
    sync::mpsc::{self, Receiver},
    thread,
};

/// A message, or why it is none.
pub type Received = serde_json::Result<Message>;

/// Reads on a thread of its own, so that the server can tell whether more is waiting.
pub fn receive() -> io::Result<Receiver<Received>> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut input = io::stdin().lock();
        let mut bodies = std::iter::from_fn(|| body(&mut input));
        bodies.try_for_each(|body| sender.send(parse(&String::from_utf8_lossy(&body))).ok())
    })?;
    Ok(receiver)
}

pub fn send(message: impl Into<Message>) -> Result<()> {
    let mut bytes = Vec::new();
    message.into().write(&mut bytes)?;
    write_stdout(bytes)
}

/// Skips all that comes before a length. `None` at the end of the input.
fn body(input: &mut impl BufRead) -> Option<Vec<u8>> {
    let (mut length, mut bytes) = (None, Vec::new());
    loop {
        bytes.clear();
        input
            .read_until(b'\n', &mut bytes)
            .ok()
            .filter(|it| *it > 0)?;
        let line = String::from_utf8_lossy(bytes.trim_ascii()).to_ascii_lowercase();
        if let Some((_, digits)) = line.rsplit_once("content-length:") {
            length = digits.trim().parse::<u64>().ok();
        } else if let (Some(length), "") = (length, &*line) {
            bytes.clear();
            let read = input.take(length).read_to_end(&mut bytes).ok()?;
            return (read as u64 == length).then_some(bytes);
        }
    }
}

fn parse(json: &str) -> Received {
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&without_lone_surrogates(json)))
}

/// Puts U+FFFD, which is also one unit of UTF-16, for each escape that is half a character.
fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut repaired, mut rest) = (String::new(), json);
    while let Some(at) = rest.find('\\') {
        let (before, escape) = rest.split_at(at);
        let (kept, length) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (&escape[..12], 12),
            (Some(0xd800..0xe000), _) => ("\\ufffd", 6),
            _ if escape.starts_with("\\\\") => ("\\\\", 2),
            _ => ("\\", 1),
        };
        repaired.extend([before, kept]);
        rest = &escape[length..];
    }
    repaired + rest
}

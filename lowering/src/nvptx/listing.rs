//! The line directives of PTX.
//!
//! LLVM leaves out where code was inlined. So it is given a number for each place, as a line, and its
//! directives are then rewritten.

use crate::{
    foreign::LineFormat,
    lines::{Frame, Request, attach_lines},
};
use loom_dialects::Op;
use rustc_hash::FxHashMap;

/// The first version of PTX that has `inlined_at`.
const LEAST_VERSION: (u32, u32) = (7, 2);

/// The frames of each line that LLVM is given, from line 1 on.
pub struct Places(Vec<Vec<Frame>>);

/// The position of `item` in a list that it joins if it is new.
fn number<'a>(list: &mut Vec<&'a str>, item: &'a str) -> usize {
    list.iter().position(|it| *it == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

fn is_too_old(version: &str) -> bool {
    let parts = version.split_once('.');
    let parts = parts.and_then(|it| it.0.parse().ok().zip(it.1.parse().ok()));
    parts.is_some_and(|it| it < LEAST_VERSION)
}

/// `ptxas` reads only ASCII, and no quote in a string.
fn quoted(file: &str) -> String {
    let byte = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", String::from_iter(file.bytes().map(byte)))
}

impl Places {
    pub fn attach(converted: Op, request: &Request) -> Self {
        let (mut places, mut lines) = (Vec::new(), FxHashMap::default());
        attach_lines(converted, LineFormat::Directives, |loc| {
            let frames = request.frames(loc);
            if frames.is_empty() {
                return frames;
            }
            let line = lines.entry(frames).or_insert_with_key(|frames| {
                places.push(frames.clone());
                places.len() as u32
            });
            vec![Frame {
                function: "loom".into(),
                file: "loom".into(),
                position: (*line, 0),
            }]
        });
        Self(places)
    }

    /// The listing, with the source's own files and lines.
    pub fn resolve(&self, listing: &str) -> String {
        let (mut lines, mut files, mut functions) = (Vec::new(), Vec::new(), Vec::new());
        for line in listing.lines() {
            let mut words = line.split_whitespace();
            let frames = match (words.next(), words.nth(1)) {
                (Some(".file"), _) => continue,
                (Some(".loc"), Some(given)) => {
                    let index = given.parse::<usize>().ok().and_then(|it| it.checked_sub(1));
                    index.and_then(|it| self.0.get(it))
                }
                _ => {
                    lines.push(line.to_owned());
                    continue;
                }
            };
            let Some(frames) = frames else {
                lines.extend((!files.is_empty()).then(|| "\t.loc\t1 0 0".into()));
                continue;
            };
            // A directive may name only a caller that an earlier one has.
            let mut caller = None;
            for frame in frames.iter().rev() {
                let (line, column) = frame.position;
                let own = format!("{} {line} {column}", number(&mut files, &frame.file) + 1);
                let inlining = caller.replace(own.clone()).map(|caller| {
                    let name = number(&mut functions, &frame.function);
                    format!(", function_name $L__name{name}, inlined_at {caller}")
                });
                lines.push(format!("\t.loc\t{own}{}", inlining.unwrap_or_default()));
            }
        }
        lines.extend(
            (files.iter().zip(1..)).map(|(it, at)| format!("\t.file\t{at} {}", quoted(it))),
        );
        if !functions.is_empty() {
            let is_old = |it: &&mut String| it.strip_prefix(".version ").is_some_and(is_too_old);
            if let Some(version) = lines.iter_mut().find(is_old) {
                *version = format!(".version {}.{}", LEAST_VERSION.0, LEAST_VERSION.1);
            }
            lines.push("\t.section\t.debug_str\n\t{".into());
            for (index, name) in functions.iter().enumerate() {
                let bytes = String::from_iter(name.bytes().map(|it| format!("{it},")));
                lines.push(format!("$L__name{index}:\n.b8 {bytes}0"));
            }
            lines.push("\t}".into());
        }
        lines.join("\n") + "\n"
    }
}

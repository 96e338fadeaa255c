//! Finds the headers that a unit may include, without loading Clang.
//!
//! A unit must hold its headers before it has an identity in the cache. So this takes every name
//! that stands in quotes or angle brackets in a directive or a macro, whether or not the directive
//! is reached. A header that is never included costs only its bytes.

use crate::{CxxSource, source::normalize};
use std::collections::BTreeSet;

/// The word and the rest of each line that starts with `#`.
fn directives(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.trim_start_matches('\u{feff}')
        .lines()
        .filter_map(|line| {
            let line = line.rsplit_once("*/").map_or(line, |(before, after)| {
                let follows_comment = !before.trim_start().starts_with('#');
                if follows_comment { after } else { line }
            });
            let line = line.trim_start().strip_prefix('#')?.trim_start();
            let end = line.find(|it: char| !it.is_alphabetic() && it != '_');
            Some(line.split_at(end.unwrap_or(line.len())))
        })
}

/// What stands between quotes or angle brackets.
fn names(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            let start = rest.find(['"', '<'])?;
            let end = if rest[start..].starts_with('"') {
                '"'
            } else {
                '>'
            };
            rest = &rest[start + 1..];
            if let Some((name, after)) = rest.split_once(end) {
                rest = after;
                return Some(name);
            }
        }
    })
}

/// Whether the text includes anything.
pub fn has_includes(text: &str) -> bool {
    directives(text).any(|(word, _)| word == "include")
}

/// Adds to the unit's headers. `read` gives the text at a path, if there is a file.
pub fn collect_headers<E>(
    source: &mut CxxSource,
    mut read: impl FnMut(&str) -> Result<Option<String>, E>,
) -> Result<(), E> {
    let own_path = normalize(&source.identifier).unwrap_or_default();
    let mut asked: BTreeSet<String> = source.headers.keys().cloned().collect();
    let mut pending = Vec::from_iter(asked.iter().cloned().chain([own_path.clone()]));
    asked.insert(own_path);
    // The names that a macro may stand for, which any `#include MACRO` may mean.
    let defined = source.defines.iter().flat_map(|(_, value)| names(value));
    let mut indirect: BTreeSet<String> = defined.map(String::from).collect();
    let mut indirect_folders = BTreeSet::new();

    while !pending.is_empty() {
        let mut wanted = Vec::new();
        for path in pending.drain(..) {
            let folder = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
            let text = source.headers.get(&path).unwrap_or(&source.contents);
            for (word, rest) in directives(text) {
                let includes = matches!(word, "include" | "include_next" | "embed");
                if word == "define" {
                    indirect.extend(names(rest).map(String::from));
                } else if includes && names(rest).next().is_none() {
                    indirect_folders.insert(folder.to_owned());
                } else if includes || rest.contains("__has_include") {
                    wanted.extend(names(rest).map(|name| (folder.to_owned(), name.to_owned())));
                }
            }
        }
        for folder in &indirect_folders {
            wanted.extend(indirect.iter().map(|name| (folder.clone(), name.clone())));
        }
        for (folder, name) in wanted {
            let roots = source.include_paths.iter().map(|root| match root.as_str() {
                "" => String::new(),
                root => format!("{root}/"),
            });
            for folder in [folder].into_iter().chain(roots) {
                let base = if name.starts_with('/') { "" } else { &folder };
                if let Ok(path) = normalize(&format!("{base}{name}"))
                    && asked.insert(path.clone())
                    && let Some(text) = read(&path)?
                {
                    source.headers.insert(path.clone(), text);
                    pending.push(path);
                }
            }
        }
    }
    Ok(())
}

//! What Clang is given of a unit, and what it says of it.

use crate::{CxxStandard, Unit, ast::Ast, clang, source::normalize};
use loom_dialects::{Diagnostic, Diagnostics};

/// The name and the text of each file of `include/`.
const BUILTIN_HEADERS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// Where Clang sees the built-in headers, and the files whose paths are relative.
const BUILTIN_FOLDER: &str = "/.loom/include";
const RELATIVE_FOLDER: &str = "/.loom/unit";

#[rustfmt::skip]
const ARGUMENTS: &[&str] = &[
    // The triple gives only the layout of types. Code that looks for its machine must not find it.
    "-triple", "x86_64-unknown-linux-gnu", "-U__x86_64__", "-U__x86_64", "-U__amd64__", "-U__amd64",
    "-U__SSE__", "-U__SSE2__", "-U__MMX__", "-D__LOOM__=1",
    "-fsyntax-only", "-ffreestanding", "-fgnuc-version=4.2.1", "-fgnu-keywords", "-fno-rtti",
    "-nostdsysteminc", "-nobuiltininc", "-source-date-epoch", "0",
    "-fno-caret-diagnostics", "-ferror-limit", "20",
    "-Werror=unknown-attributes", "-Werror=ignored-attributes", "-Werror=uninitialized",
    "-Wno-error=sometimes-uninitialized", "-Wno-error=uninitialized-const-reference",
    "-Werror=return-type",
];

pub struct File<'a> {
    /// Where Clang sees it.
    path: String,
    /// What diagnostics call it.
    pub name: String,
    pub text: &'a str,
}

fn clang_path(path: &str) -> String {
    match path.starts_with('/') {
        true => path.to_owned(),
        false => format!("{RELATIVE_FOLDER}/{path}"),
    }
}

/// All the files that the unit can see, itself first.
pub fn files(unit: &Unit) -> Vec<File<'_>> {
    let own = unit.texts().map(|(path, text)| File {
        path: clang_path(path),
        name: unit.name_of(path).to_owned(),
        text,
    });
    let builtin = BUILTIN_HEADERS.iter().map(|(name, text)| File {
        path: format!("{BUILTIN_FOLDER}/{name}"),
        name: format!("<{name}>"),
        text,
    });
    own.chain(builtin).collect()
}

fn arguments(unit: &Unit) -> Vec<String> {
    let source = &unit.source;
    let language = match source.standard {
        CxxStandard::C23 => ["-xc", "-std=c23"],
        CxxStandard::Cpp26 => ["-xc++", "-std=c++26"],
    };
    let is_hip = source.identifier.ends_with(".hip");
    let contraction = if is_hip { "fast" } else { "off" };
    let mut arguments = Vec::from_iter(ARGUMENTS.iter().chain(&language).map(|it| it.to_string()));
    arguments.push(format!("-ffp-contract={contraction}"));
    arguments.extend((source.include_paths.iter()).map(|it| format!("-I{}", clang_path(it))));
    if unit.has_builtin_headers {
        arguments.extend(["-isystem".into(), BUILTIN_FOLDER.into()]);
        let prelude = format!("{BUILTIN_FOLDER}/loomcxx/prelude.h");
        arguments.extend(["-include".into(), prelude]);
    }
    arguments.extend((source.defines.iter()).map(|(name, value)| format!("-D{name}={value}")));
    arguments.push(clang_path(&source.identifier));
    arguments
}

pub fn parse(unit: &Unit) -> Result<Ast, Diagnostics> {
    let failure = |cause: String| Diagnostic::error(None, format!("{}: {cause}", unit.name()));
    let files = files(unit);
    let texts = Vec::from_iter(files.iter().map(|it| (it.path.as_str(), it.text)));
    let json = clang::run(&arguments(unit), &texts);
    let mut ast: Ast = serde_json::from_slice(&json)
        .map_err(|error| failure(format!("cannot read Clang's syntax tree: {error}")))?;
    for opened in &mut ast.files {
        let path = normalize(opened).unwrap_or_default();
        let file = files.iter().find(|it| it.path == path);
        *opened = file.map_or("<command line>", |it| &it.name).to_owned();
    }

    let mut errors = Vec::<Diagnostic>::new();
    for raised in &ast.diagnostics {
        let span = ast.span(raised.at);
        match errors.pop_if(|_| raised.is_note) {
            Some(error) => errors.push(error.with_note(span, &raised.message)),
            None => errors.push(Diagnostic::error(span, &raised.message)),
        }
    }
    Diagnostics(errors).into_result().map(|()| ast)
}

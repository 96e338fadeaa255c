//! What Clang is given of a unit, and what it says of it.

use crate::{
    CxxStandard, Machine, Unit,
    ast::{Ast, Declarations, Raised},
    clang,
    source::normalize,
};
use loom_dialects::{Diagnostic, Diagnostics};
use std::{borrow::Cow, collections::BTreeMap};

/// The name and the text of each file of `include/`.
const BUILTIN_HEADERS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// Where Clang sees the built-in headers, and the files whose paths are relative.
const BUILTIN_FOLDER: &str = "/.loom/include";
const RELATIVE_FOLDER: &str = "/.loom/unit";
/// The file that names the instances of templates among the roots. It comes after the unit.
const INSTANCES: &str = "/.loom/roots";
/// What its variables are called, before their numbers.
pub const INSTANCE_PREFIX: &str = "__loom_root_";

/// The headers that only host code has a use for. In a HIP file, each stands for `loomcxx/host.h`.
#[rustfmt::skip]
const HOST_HEADERS: &[&str] = &[
    "any", "atomic", "bitset", "cctype", "cerrno", "charconv", "chrono", "cinttypes",
    "condition_variable", "csignal", "cstdarg", "ctime", "deque", "exception", "filesystem", "format",
    "fstream", "functional", "future", "iomanip", "iostream", "iterator", "list", "map", "memory",
    "mutex", "numeric", "optional", "ostream", "queue", "random", "regex", "set", "shared_mutex", "span",
    "sstream", "stack", "stdexcept", "string", "string_view", "thread", "tuple", "typeinfo",
    "unordered_map", "unordered_set", "variant", "vector",
    "ctype.h", "dlfcn.h", "errno.h", "fcntl.h", "inttypes.h", "pthread.h", "signal.h", "stdarg.h",
    "sys/mman.h", "sys/stat.h", "sys/time.h", "sys/types.h", "time.h", "unistd.h",
    "hip/hip_runtime_api.h", "hip/hip_cooperative_groups.h", "hipblas/hipblas.h", "rccl/rccl.h",
    "rocblas/rocblas.h",
];

const MOST_ERRORS: usize = 20;

#[rustfmt::skip]
const ARGUMENTS: &[&str] = &[
    // The triple gives only the layout of types. Code that looks for its machine must not find it.
    "-triple", "x86_64-unknown-linux-gnu", "-U__x86_64__", "-U__x86_64", "-U__amd64__", "-U__amd64",
    "-U__SSE__", "-U__SSE2__", "-U__MMX__", "-D__LOOM__=1",
    "-fsyntax-only", "-ffreestanding", "-fgnuc-version=4.2.1", "-fgnu-keywords", "-fno-rtti",
    "-nostdsysteminc", "-nobuiltininc", "-source-date-epoch", "0",
    "-fno-caret-diagnostics",
    "-Werror=unknown-attributes", "-Werror=ignored-attributes", "-Werror=uninitialized",
    "-Wno-error=sometimes-uninitialized", "-Wno-error=uninitialized-const-reference",
    "-Werror=return-type",
];

pub struct File<'a> {
    /// Where Clang sees it.
    path: String,
    /// What diagnostics call it.
    pub name: String,
    pub text: Cow<'a, str>,
}

fn clang_path(path: &str) -> String {
    match path.starts_with('/') {
        true => path.to_owned(),
        false => format!("{RELATIVE_FOLDER}/{path}"),
    }
}

fn builtin<'a>(name: &str, text: impl Into<Cow<'a, str>>) -> File<'a> {
    File {
        path: format!("{BUILTIN_FOLDER}/{name}"),
        name: format!("<{name}>"),
        text: text.into(),
    }
}

/// All the files that the unit can see on any target, itself first.
pub fn files(unit: &Unit) -> Vec<File<'_>> {
    let own = unit.texts().map(|(path, text)| File {
        path: clang_path(path),
        name: unit.name_of(path).to_owned(),
        text: text.into(),
    });
    let builtins = BUILTIN_HEADERS.iter().map(|it| builtin(it.0, it.1));
    let of_hosts = HOST_HEADERS.iter().filter(|_| unit.is_hip());
    let of_hosts = of_hosts.map(|it| builtin(it, "#include <loomcxx/host.h>\n"));
    let instances = unit.instances().into_iter().enumerate();
    let pointer = |(index, root)| format!("constexpr auto {INSTANCE_PREFIX}{index} =\n&{root};\n");
    let instances = File {
        path: INSTANCES.into(),
        name: "<roots>".into(),
        text: instances.map(pointer).collect(),
    };
    (own.chain(builtins).chain(of_hosts).chain([instances])).collect()
}

fn arguments(unit: &Unit, machine: Machine) -> Vec<String> {
    let source = &unit.source;
    let language = match source.standard {
        CxxStandard::C23 => ["-xc", "-std=c23"],
        CxxStandard::Cpp26 => ["-xc++", "-std=c++26"],
    };
    let mut arguments = Vec::from_iter(ARGUMENTS.iter().chain(&language).map(|it| it.to_string()));
    let (contraction, most_errors) = match unit.is_hip() {
        true => ("fast", 0),
        false => ("off", MOST_ERRORS),
    };
    arguments.push(format!("-ffp-contract={contraction}"));
    arguments.push(format!(
        "-D__LOOM_PERMUTED_LANES__={}",
        machine.permuted_lanes()
    ));
    arguments.extend(["-ferror-limit".into(), most_errors.to_string()]);
    arguments.extend((source.include_paths.iter()).map(|it| format!("-I{}", clang_path(it))));
    if unit.has_builtin_headers {
        arguments.extend(["-isystem".into(), BUILTIN_FOLDER.into()]);
        let headers = [
            Some("loomcxx/prelude.h"),
            unit.is_hip().then_some("loomcxx/hipcc.h"),
            unit.is_cu().then_some("hip/hip_runtime.h"),
        ];
        for header in headers.into_iter().flatten() {
            arguments.extend(["-include".into(), format!("{BUILTIN_FOLDER}/{header}")]);
        }
    }
    arguments.extend((source.defines.iter()).map(|(name, value)| format!("-D{name}={value}")));
    let path = clang_path(&source.identifier);
    match unit.instances().is_empty() {
        true => arguments.push(path),
        false => arguments.extend(["-include".into(), path, INSTANCES.into()]),
    }
    arguments
}

/// The builtin of AMD's that an error of Clang's says is not declared.
fn missing_builtin(message: &str) -> Option<&str> {
    let (name, _) = (message.strip_prefix("use of undeclared identifier '")?).split_once('\'')?;
    name.starts_with("__builtin_amdgcn_").then_some(name)
}

/// Clang's errors with their notes, and what it raised for each.
fn errors(ast: &Ast) -> Vec<(Diagnostic, &Raised)> {
    let mut errors = Vec::<(Diagnostic, _)>::new();
    // Clang goes on with a builtin of a similar name, of which it then has more to say.
    let (mut misread_line, mut is_kept) = (None, true);
    for raised in &ast.diagnostics {
        let (span, line) = (ast.span(raised.at), raised.at.map(|it| (it.0, it.1)));
        if raised.is_note {
            if let Some((error, noted)) = errors.pop_if(|_| is_kept) {
                errors.push((error.with_note(span, &raised.message), noted));
            }
        } else if let Some(name) = missing_builtin(&raised.message) {
            let message = format!("the builtin '{name}' is not supported by Loom");
            errors.push((Diagnostic::error(span, message), raised));
            (misread_line, is_kept) = (line, false);
        } else {
            is_kept = line.is_none() || line != misread_line;
            errors.extend(is_kept.then(|| (Diagnostic::error(span, &raised.message), raised)));
        }
    }
    errors
}

/// Blanks the mark in `[&] __device__ (int i) {...}`. It means nothing here, and Clang takes an
/// attribute in that place only in CUDA's own mode.
fn unmark_lambdas(text: &mut Cow<str>) {
    const MARK: &str = "__device__";
    let is_in_lambda = |at: &usize| {
        let (before, after) = (text[..*at].trim_end(), text[at + MARK.len()..].trim_start());
        let before = before.trim_end_matches("__host__").trim_end();
        let after = after.trim_start_matches("__host__").trim_start();
        before.ends_with(']') && after.starts_with(['(', '<', '{'])
    };
    let marks = text.match_indices(MARK).map(|it| it.0);
    for at in Vec::from_iter(marks.filter(is_in_lambda)) {
        (text.to_mut()).replace_range(at..at + MARK.len(), &" ".repeat(MARK.len()));
    }
}

fn run_clang(
    unit: &Unit,
    machine: Machine,
    files: &[File],
    unread: &clang::Unread,
) -> Result<Ast, Diagnostic> {
    let texts = Vec::from_iter(files.iter().map(|it| (it.path.as_str(), &*it.text)));
    let json = clang::run(&arguments(unit, machine), &texts, unread);
    let mut ast: Ast = serde_json::from_slice(&json).map_err(|error| {
        let message = format!("{}: cannot read Clang's syntax tree: {error}", unit.name());
        Diagnostic::error(None, message)
    })?;
    for opened in &mut ast.files {
        let path = normalize(opened).unwrap_or_default();
        let file = files.iter().find(|it| it.path == path);
        *opened = file.map_or("<command line>", |it| &it.name).to_owned();
    }
    Ok(ast)
}

/// An error that comes of a declaration having been left out, as the error that this one had.
fn traced(error: Diagnostic, left_out: &BTreeMap<Declarations, Vec<Diagnostic>>) -> Diagnostic {
    let Some(name) = error.message.split('\'').nth(1) else {
        return error;
    };
    let mut causes = left_out.iter();
    match causes.find(|it| it.0.names.iter().any(|it| it == name)) {
        Some((_, causes)) => {
            let note = format!("'{name}' is needed here");
            causes[0].clone().with_note(error.span.map(|it| *it), note)
        }
        None => error,
    }
}

/// The errors by what they would go with, if they have such a thing.
fn grouped<K: Ord + Clone>(
    errors: &[(Diagnostic, &Raised)],
    key: impl Fn(&Raised) -> Option<&K>,
) -> BTreeMap<K, Vec<Diagnostic>> {
    let mut groups = BTreeMap::<K, Vec<_>>::new();
    for (error, raised) in errors {
        let group = key(raised).map(|it| groups.entry(it.clone()).or_default());
        if let Some(group) = group.filter(|it| it.len() < MOST_ERRORS) {
            group.push(error.clone());
        }
    }
    groups
}

/// A HIP file holds host code, and code for other compilers. So it is parsed again without each
/// body and each declaration that has an error, which then counts only if a root needs that. The
/// tree that is imported is always one of a parse without errors, and holds none of Clang's guesses.
pub fn parse(unit: &Unit, machine: Machine) -> Result<Ast, Diagnostics> {
    let mut files = files(unit);
    files.iter_mut().for_each(|it| unmark_lambdas(&mut it.text));
    files.push(builtin("loomcxx/processor.h", machine.header()));
    let (mut faulty, mut left_out) = (BTreeMap::new(), BTreeMap::<Declarations, _>::new());
    loop {
        let keys = faulty.keys().chain(left_out.keys().flat_map(|it| &it.keys));
        let unread = clang::Unread {
            keys: keys.map(String::as_str).collect(),
            includes_host_code: unit.is_cu(),
        };
        let mut ast = run_clang(unit, machine, &files, &unread)?;
        let errors = errors(&ast).into_iter();
        let errors = Vec::from_iter(errors.map(|it| (traced(it.0, &left_out), it.1)));
        if errors.is_empty() {
            (ast.unread, ast.left_out) = (faulty, left_out);
            return Ok(ast);
        }
        let bodies = grouped(&errors, |it| it.culprit.as_ref());
        let mut declarations = grouped(&errors, |it| it.declarations.as_ref());
        declarations.retain(|it, _| it.keys.iter().any(|key| !unread.keys.contains(&&**key)));
        if !unit.is_hip() || bodies.is_empty() && declarations.is_empty() {
            let shown = errors.into_iter().take(MOST_ERRORS + 1);
            return Err(Diagnostics(shown.map(|it| it.0).collect()));
        }
        // The errors of a body may come of Clang's guess at a declaration.
        match declarations.is_empty() {
            true => faulty.extend(bodies),
            false => left_out.extend(declarations),
        }
    }
}

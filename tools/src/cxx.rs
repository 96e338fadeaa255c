//! The flags for C and C++ inputs, and how a file becomes a source.

use crate::{Failure, Input, Writing};
use anyhow::{Context, Result, anyhow, bail};
use loom_compiler::{CxxFpModel, CxxSource, CxxStandard, Source};
use loom_cxx::Unit;
use loom_dialects::Op;
use loom_frontend::Sources;
use std::{
    fs,
    path::{self, Path, PathBuf},
};

const HEADING: &str = "C and C++";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Language {
    Auto,
    Loom,
    /// C for a `.c` file, and else C++
    Cxx,
    C23,
    #[value(name = "c++26")]
    Cpp26,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum FpModel {
    Precise,
    Fast,
}

/// How C and C++ inputs are read.
#[derive(clap::Args)]
pub struct CxxFlags {
    /// The language of every input; auto goes by .c, .cc, .cpp, .cxx, .hip and .cu
    #[arg(long, alias = "input-format", default_value = "auto", help_heading = HEADING)]
    language: Language,
    /// A folder to find headers in, after that of the including file (repeatable)
    #[arg(short = 'I', long, alias = "I", value_name = "FOLDER", help_heading = HEADING)]
    include: Vec<PathBuf>,
    /// Makes a file a header at another path (repeatable)
    #[arg(long, value_name = "PATH=FILE", value_parser = pair, help_heading = HEADING)]
    header: Vec<(String, String)>,
    /// Defines a macro, as 1 if it has no value (repeatable)
    #[arg(short = 'D', long, alias = "D", value_name = "NAME[=VALUE]", help_heading = HEADING)]
    define: Vec<String>,
    /// fast grants every fast-math flag
    #[arg(long, default_value = "precise", help_heading = HEADING)]
    fp_model: FpModel,
    /// What diagnostics call a file (repeatable)
    #[arg(long, value_name = "PATH=NAME", value_parser = pair, help_heading = HEADING)]
    source_identifier: Vec<(String, String)>,
    /// Upstream's spelling, such as 'cxx:std=c23 D=N=8 I=inc root=f' (repeatable)
    #[arg(long, value_name = "cxx:KEY=VALUE...", help_heading = HEADING)]
    input_options: Vec<String>,
    /// More of the same, each as one `KEY=VALUE`.
    #[arg(skip)]
    pub options: Vec<String>,
    #[arg(skip)]
    wanted: Vec<String>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected a '='")?;
    Ok((key.into(), value.into()))
}

fn definition(text: &str) -> (String, String) {
    pair(text).unwrap_or((text.into(), "1".into()))
}

/// A unit sees the files of this machine at their absolute paths.
fn absolute(path: impl AsRef<Path>) -> Result<String> {
    let path =
        path::absolute(Path::new(".").join(path)).context("cannot find the working folder")?;
    loom_cxx::normalize(&path.to_string_lossy()).map_err(|error| anyhow!(error))
}

fn read_text(path: impl AsRef<Path>) -> Result<String> {
    text_of(&Input::read(path.as_ref())?)
}

/// Unlike Loom text, C may have comments in any 8-bit encoding.
fn text_of(input: &Input) -> Result<String> {
    if let Some(cause) = loom_frontend::lfs_pointer_refusal(&input.bytes) {
        bail!("{}: the file is {cause}", input.name);
    }
    let text = loom_frontend::decode(&input.name, &input.bytes);
    Ok(text
        .unwrap_or_else(|_| String::from_utf8_lossy(&input.bytes))
        .into())
}

impl CxxFlags {
    /// The language of a file, unless it is Loom.
    fn standard(&self, name: &str, is_forced: bool) -> Option<CxxStandard> {
        let extension = Path::new(name).extension().and_then(|it| it.to_str());
        // To a C compiler, `.C` is C++.
        let extension = extension.map(|it| {
            if it == "C" {
                "cpp".into()
            } else {
                it.to_ascii_lowercase()
            }
        });
        match (self.language, extension.as_deref()) {
            (Language::Loom, _) => None,
            (Language::C23, _) | (Language::Auto | Language::Cxx, Some("c")) => {
                Some(CxxStandard::C23)
            }
            (Language::Auto, Some("cc" | "cpp" | "cxx" | "hip" | "cu")) => Some(CxxStandard::Cpp26),
            (Language::Auto, _) => is_forced.then_some(CxxStandard::Cpp26),
            _ => Some(CxxStandard::Cpp26),
        }
    }

    /// Tells the units which roots the tool is asked for. One that is spelt as in C++, such as
    /// `ns::norm<256>`, becomes its symbol.
    pub fn want<'a>(&mut self, roots: impl IntoIterator<Item = &'a mut String>) {
        for root in roots {
            self.wanted.push(root.trim_start_matches('@').into());
            if root.contains(['<', ':']) {
                *root = loom_cxx::symbol_of(root);
            }
        }
    }

    /// Whether an input is read as C or C++.
    pub fn claims(&self, input: &Input) -> bool {
        self.standard(&input.name, false).is_some()
    }

    /// An input in any language, with the names that `--source-prefix-map` gives.
    pub fn source(&self, input: Input, prefix_maps: &[(String, String)]) -> Result<Source> {
        if self.claims(&input) {
            return self.unit(input, prefix_maps);
        }
        let Input { name, bytes } = input.renamed(prefix_maps);
        Ok(Source::loom(name, bytes))
    }

    /// An input as C or C++, whatever its name, with the headers that it may include.
    pub fn unit(&self, input: Input, prefix_maps: &[(String, String)]) -> Result<Source> {
        let path = absolute(&input.name)?;
        let mut source = CxxSource::new(&path, text_of(&input)?);
        source.standard = self.standard(&input.name, true).unwrap_or_default();
        source.include_paths = self.include.iter().map(absolute).collect::<Result<_>>()?;
        source.defines = self.define.iter().map(|it| definition(it)).collect();
        if self.fp_model == FpModel::Fast {
            source.fp_model = CxxFpModel::Fast;
        }
        for (path, file) in &self.header {
            source.headers.insert(absolute(path)?, read_text(file)?);
        }
        let has_builtin_headers = self.apply_input_options(&mut source)?;
        loom_cxx::collect_headers(&mut source, |path| {
            let is_file = fs::metadata(path).is_ok_and(|it| it.is_file());
            is_file.then(|| read_text(path)).transpose()
        })?;

        // A header is named as the unit is: from the working folder, or from the root.
        let base = Path::new(&input.name)
            .is_relative()
            .then(|| absolute(""))
            .transpose()?;
        let shown = |path: &str| {
            let relative = base
                .as_ref()
                .and_then(|base| Path::new(path).strip_prefix(base).ok());
            relative.map_or(path.to_owned(), |it| it.display().to_string())
        };
        let names = source.headers.keys().map(|it| (it.clone(), shown(it)));
        for (path, name) in names.chain([(path, input.name.clone())]) {
            let bytes = Vec::new();
            let name = Input { name, bytes }.renamed(prefix_maps).name;
            source.source_identifiers.insert(path, name);
        }
        for (path, name) in &self.source_identifier {
            source
                .source_identifiers
                .insert(absolute(path)?, name.clone());
        }
        let mut unit = Unit::new(source).map_err(|error| anyhow!("{}: {error}", input.name))?;
        unit.has_builtin_headers = has_builtin_headers;
        unit.wanted = self.wanted.clone();
        Ok(Source::loom(unit.name(), unit.to_bytes()))
    }

    /// An input as C or C++, imported for a target and printed or stored.
    pub fn import(&self, input: Input, target: Option<&str>, to: Writing) -> Result<Vec<u8>> {
        let (unit, context) = (self.unit(input, &[])?, loom_dialects::new_context());
        let (name, bytes) = (unit.identifier(), unit.contents());
        let machine = loom_runtime::cxx_machine(target)?;
        let module = loom_cxx::load(&context, name, bytes, machine).map_err(|diagnostics| {
            let mut sources = Sources::default();
            loom_cxx::add_texts(&mut sources, name, bytes);
            Failure::quoting(&sources, &diagnostics)
        })?;
        Ok(match to {
            Writing::Text => loom_frontend::print(Op::of_module(&module)).into_bytes(),
            Writing::Bc => loom_frontend::to_bytecode(Op::of_module(&module)),
        })
    }

    /// Gives whether the built-in headers stay.
    fn apply_input_options(&self, source: &mut CxxSource) -> Result<bool> {
        let mut has_builtin_headers = true;
        let mut options = Vec::from_iter(self.options.iter().map(String::as_str));
        for text in &self.input_options {
            let text = text.strip_prefix("cxx:");
            options.extend(
                text.context("--input-options must start with 'cxx:'")?
                    .split_whitespace(),
            );
        }
        for option in options {
            match option.split_once('=').unwrap_or((option, "")) {
                ("std", name) => {
                    source.standard = name.parse().map_err(|it: String| anyhow!(it))?
                }
                ("D", text) => source.defines.push(definition(text)),
                ("I" | "isystem", folder) => source.include_paths.push(absolute(folder)?),
                ("root", name) => source.roots.push(name.into()),
                ("builtin-includes", value @ ("true" | "false")) => {
                    has_builtin_headers = value == "true"
                }
                ("data-model", "lp64") => {}
                ("triple", triple) if loom_cxx::has_our_layout(triple) => {}
                _ => bail!(
                    "the input option '{option}' is not supported: the keys are std, D, I, isystem, \
                         root and builtin-includes, and the layout is that of x86-64 Linux"
                ),
            }
        }
        Ok(has_builtin_headers)
    }
}

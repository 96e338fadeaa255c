//! The files whose checks are run.

use super::{Options, kinds::is_command_program};
use crate::{
    Error, Location, Program, Result,
    device::target::{DEFAULT_PROCESSOR, cxx_machine},
};
use loom_compiler::Source;
use loom_dialects::{Diagnostic, Dialect, Field, Kind, Op, Text, Trait, ir::Modules};
use loom_frontend::Sources;
use loom_lowering::Target;
use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

/// Parsed and verified source files.
///
/// Each file is a program of its own, with the libraries. Another of the files joins that program
/// only if it defines something that the program declares and lacks. So one suite can hold the
/// parts of one program, or many programs that use the same names.
pub struct Suite {
    pub(crate) files: Vec<File>,
    libraries: Vec<Source>,
    text: Sources,
    /// The ops of `files` live in it.
    _modules: Modules,
}

pub(crate) struct File {
    pub source: Source,
    /// Where its relative paths start.
    pub folder: PathBuf,
    symbols: HashMap<Text, Op>,
    pub module: Op,
}

impl File {
    /// The top-level ops, in order.
    pub fn ops(&self) -> impl Iterator<Item = Op> + use<> {
        self.module.body().ops()
    }

    pub fn symbol(&self, name: &str) -> Option<Op> {
        self.symbols.get(name).copied()
    }

    fn declared(&self) -> impl Iterator<Item = Text> + use<> {
        let declarations = self.ops().filter(|op| op.has(Trait::Declaration));
        declarations.filter_map(Op::symbol_name)
    }

    /// The symbols that it defines, and the families that it provides.
    fn defined(&self) -> impl Iterator<Item = Text> + use<> {
        let definitions = self.ops().filter(|op| !op.has(Trait::Declaration));
        definitions.filter_map(|op| op.text(Field::Family).or(op.symbol_name()))
    }

    /// The GPU to imitate if none is asked for: the default, unless the file's own target records
    /// all rule it out.
    fn preferred_target(&self) -> Option<String> {
        let records = self
            .ops()
            .filter(|op| op.is(Kind::AmdgpuTarget) || op.is(Kind::TargetDef));
        let names: Vec<_> = records.map(|op| op.word(Field::Processor)).collect();
        let suits = |target: &Target| names.iter().any(|name| target.profile().satisfies(name));
        let mut candidates = Target::parse(DEFAULT_PROCESSOR)
            .into_iter()
            .chain(Target::all().filter(|it| it.cpu.is_none()))
            .chain(Target::parse("cpu"));
        candidates.find(suits).map(|target| target.to_string())
    }
}

impl Suite {
    /// Each file comes with the folder of its fixtures. It fails with the diagnostics of every file
    /// that does not verify. C and C++ are read for `target`.
    pub fn load(
        files: Vec<(Source, PathBuf)>,
        libraries: Vec<Source>,
        target: Option<&str>,
    ) -> Result<Self> {
        let machine = cxx_machine(target)?;
        let mut modules = Modules::new(loom_dialects::new_context());
        let mut text = Sources::default();
        for source in files.iter().map(|file| &file.0).chain(&libraries) {
            loom_cxx::add_texts(&mut text, source.identifier(), source.contents());
        }
        let (mut loaded, mut errors) = (Vec::new(), Vec::new());
        for (source, folder) in files {
            match modules.add(|context| {
                loom_cxx::load(context, source.identifier(), source.contents(), machine)
            }) {
                Ok(module) => {
                    let ops = module.body().ops();
                    let symbols = ops.filter_map(|op| Some((op.symbol_name()?, op))).collect();
                    loaded.push(File {
                        source,
                        folder,
                        symbols,
                        module,
                    });
                }
                Err(diagnostics) => errors.extend(diagnostics.0),
            }
        }
        if !errors.is_empty() {
            let rendered = errors.iter().map(|it| (it.clone(), text.render_one(it)));
            return Err(Error::Source(rendered.collect()));
        }
        Ok(Self {
            files: loaded,
            libraries,
            text,
            _modules: modules,
        })
    }

    /// The program whose main file this is, for hardware with this processor or else for a device
    /// that imitates any.
    pub(crate) fn program(
        &self,
        main: usize,
        options: &Options,
        processor: Option<&str>,
    ) -> Program {
        let default = || {
            processor
                .map(str::to_owned)
                .or_else(|| self.files[main].preferred_target())
        };
        let (sources, mut debug) = (self.sources(main), options.debug.clone());
        // A watch may be for the program of another file.
        debug.watches.retain(|watch| {
            let mut files = self.files.iter();
            sources.iter().any(|it| watch.is_in(it)) || !files.any(|it| watch.is_in(&it.source))
        });
        Program {
            sources,
            config: options.config.clone(),
            target: options.target.clone().or_else(default),
            retarget: options.retarget,
            sanitizer: options.sanitizer,
            debug,
            sanitizer_runtime: options.sanitizer_runtime.clone(),
            cache: options.cache.clone(),
            modeled: options.modeled,
            warn: options.warn,
        }
    }

    fn sources(&self, main: usize) -> Vec<Source> {
        let mut members = vec![main];
        loop {
            let files = || members.iter().map(|index| &self.files[*index]);
            let defined: HashSet<_> = files().flat_map(File::defined).collect();
            let declared = files().flat_map(File::declared);
            let missing: HashSet<_> = declared.filter(|name| !defined.contains(name)).collect();
            let helps =
                |index: &usize| self.files[*index].defined().any(|it| missing.contains(&it));
            let joining: Vec<_> = (0..self.files.len()).filter(helps).collect();
            if joining.is_empty() {
                // A file that is also named as a library counts once, as a file.
                let mut seen = HashSet::new();
                let sources = files().map(|file| &file.source).chain(&self.libraries);
                return sources
                    .filter(|it| seen.insert(it.identifier()))
                    .cloned()
                    .collect();
            }
            members.extend(joining);
        }
    }

    /// The files that its checks read.
    pub fn fixtures(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for file in &self.files {
            file.module.walk(&mut |op| {
                let is_read = op.is(Kind::CheckFileReadNpy);
                paths.extend(is_read.then(|| file.folder.join(op.word(Field::Path))));
            });
        }
        paths
    }

    /// Whether a check of it launches a command program.
    pub fn launches_a_program(&self) -> bool {
        let mut found = false;
        for file in &self.files {
            for check in file.ops().filter(|op| op.is_in(Dialect::Check)) {
                check.walk(&mut |op| {
                    let callee = op.text(Field::Callee).and_then(|it| file.symbol(&it));
                    found |= callee.is_some_and(is_command_program);
                });
            }
        }
        found
    }

    /// A diagnostic with its source lines.
    pub(crate) fn render(&self, diagnostic: Diagnostic) -> String {
        self.text.render_one(&diagnostic).trim_end().to_owned()
    }
}

pub(crate) fn location(op: Op) -> Option<Location> {
    op.loc().span()
}

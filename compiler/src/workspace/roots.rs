//! The symbols that a request can name.

use super::{Job, Workspace};
use crate::{
    Demands, Error, FloatViews, Result, Root, RootKind, ScalarType, SourceRole, viewed::Definitions,
};
use loom_dialects::{Diagnostic, Field, Kind, Op, Severity, Text, Value};
use loom_passes::roots;
use rustc_hash::FxHashMap;

/// The records that name what code may be compiled for.
const MACHINES: [Kind; 4] = [
    Kind::AmdgpuTarget,
    Kind::TargetDef,
    Kind::SpirvTarget,
    Kind::WasmTarget,
];

impl Workspace<'_> {
    pub fn roots(&mut self, job: &Job) -> Result<Vec<Root>> {
        self.parse(job)?;
        Ok(self.list_roots(job))
    }

    pub fn float_views(&mut self, job: &Job, position: usize) -> Result<Option<FloatViews>> {
        self.parse(job)?;
        let definitions = Definitions::of(self.modules(job).map(|it| it.1));
        Ok(definitions.views_of_argument(&job.request.symbols()[0], position))
    }

    pub fn demands(&mut self, job: &Job, count: usize) -> Result<Vec<Demands>> {
        self.parse(job)?;
        let definitions = Definitions::of(self.modules(job).map(|it| it.1));
        let (root, config) = (&*job.request.symbols()[0], job.request.configuration());
        let of = |position| Demands::of(&definitions, config, (root, position));
        Ok((0..count).map(of).collect())
    }

    /// The roots that a request for code names, or else the default ones.
    pub(super) fn code_roots(&self, job: &Job) -> Result<Vec<String>> {
        if !job.request.symbols().is_empty() {
            return Ok(job.request.symbols().to_vec());
        }
        let defaults = self.list_roots(job).into_iter().filter(|it| it.is_default);
        let has_code = |kind| kind != RootKind::CommandProgram;
        let symbols = roots::choose(defaults.map(|it| (it.kind, it.symbol)), has_code);
        if symbols.is_empty() {
            let message = "there is nothing to compile: no kernel, and no public function";
            return Err(Error::Invalid(message.into()));
        }
        Ok(symbols)
    }

    /// A warning for each function that upstream would export from a WebAssembly module, and we do not.
    pub(super) fn left_out_of_wasm(&self, job: &Job) -> Vec<Diagnostic> {
        let is_left_out = |op: &Op| {
            op.is(Kind::LowFuncDef)
                && op.is_set(Field::Public)
                && op.word(Field::Isa).starts_with("wasm.")
        };
        let message =
            "this function is not exported, since WebAssembly's instructions are not compiled";
        let symbols = self.modules(job).flat_map(|it| it.1.body().ops());
        Vec::from_iter(
            symbols
                .filter(is_left_out)
                .map(|op| op.error(message).with_severity(Severity::Warning)),
        )
    }

    fn list_roots(&self, job: &Job) -> Vec<Root> {
        let symbols = || {
            let modules = self.modules(job).enumerate();
            modules.flat_map(|(index, (_, module))| module.body().ops().map(move |op| (index, op)))
        };
        let processors: FxHashMap<_, _> = (symbols()
            .filter(|(_, op)| MACHINES.iter().any(|kind| op.is(*kind))))
        .filter_map(|(index, op)| Some(((index, op.symbol_name()?), op.word(Field::Processor))))
        .collect();
        // A record of another module serves a `target.decl`.
        let processor = |index, record: Text| {
            let modules = std::iter::once(index).chain(0..job.sources.len());
            (modules.filter_map(|index| processors.get(&(index, record.clone())))).next()
        };
        let root = |(index, op): (usize, Op)| {
            let kind = roots::kind(op)?;
            let scalar = |value: Value| value.ty().scalar().map(ScalarType::of);
            let record = op.text(Field::Target);
            Some(Root {
                symbol: op.symbol_name()?.into(),
                kind,
                is_default: roots::is_default(op)
                    && job.sources[index].role() == SourceRole::Direct,
                authored_target: (record.and_then(|it| processor(index, it))).map(Text::to_string),
                parameters: parameters(op).into_iter().map(scalar).collect(),
            })
        };
        symbols().filter_map(root).collect()
    }
}

/// The ops of a linked module's roots, in order.
pub(super) fn find(module: Op, names: &[String]) -> Vec<Op> {
    let symbols = module.body().ops();
    let by_name: FxHashMap<_, _> =
        (symbols.filter_map(|op| Some((op.symbol_name()?, op)))).collect();
    (names
        .iter()
        .filter_map(|name| by_name.get(name.as_str()).copied()))
    .collect()
}

fn parameters(root: Op) -> Vec<Value> {
    match root.block(Field::Workload) {
        Some(region) => region.arguments().collect(),
        None => {
            let count = root.int(Field::WorkloadCount).unwrap_or(0);
            root.body().arguments().take(count as usize).collect()
        }
    }
}

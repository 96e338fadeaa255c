//! References to symbols: their kinds and their signatures.

use super::{Checked, Checker, control::arguments, placement::Limit};
use crate::{Dialect, Field, Kind, Op, ShapedKind, Trait, Ty, Value, words::Purity};

const FUNCTION: &[Kind] = &[Kind::FuncDef, Kind::FuncDecl];
const KERNEL: &[Kind] = &[Kind::KernelDef, Kind::KernelDecl];
const PROGRAM: &[Kind] = &[Kind::CommandProgramDef, Kind::CommandProgramDecl];
const PIPELINE: &[Kind] = &[Kind::PipelineDef, Kind::PipelineDecl];
const VARIABLE: &[Kind] = &[Kind::GlobalConstant, Kind::GlobalVariable];
const RODATA: &[Kind] = &[Kind::GlobalRodataDef, Kind::GlobalRodataDecl];

fn parameters(symbol: Op) -> Vec<Value> {
    arguments(symbol.block(Field::Body))
}

/// The workload parameters of a kernel or a command program, and those after `launch`.
fn launch_parameters(symbol: Op) -> (Vec<Value>, Vec<Value>) {
    let mut all = parameters(symbol);
    match symbol.int(Field::WorkloadCount) {
        Some(count) => (all.drain(..count as usize).collect(), all),
        None => (arguments(symbol.block(Field::Workload)), all),
    }
}

impl Checker {
    /// What the attribute may refer to, and how to say so.
    fn referents(self, field: Field) -> (&'static [&'static [Kind]], &'static str) {
        use Kind::*;
        match (self.kind, field) {
            (_, Field::Target) => (&[&[TargetDecl]], "a target"),
            (TemplateApply, _) | (_, Field::Family) => (&[&[TemplateDecl]], "a template family"),
            (TemplateCall, _) => (&[&[TemplateDef, TemplateUkernel]], "a provider"),
            (FuncCall | CheckGenerate, _) => (&[FUNCTION], "a function"),
            (KernelLaunch, _) => (&[KERNEL, PIPELINE], "a kernel"),
            (KernelDispatch, _) => (&[&[KernelEntryDecl]], "a kernel entry"),
            (CommandProgramLaunch, _) => (&[PROGRAM], "a command program"),
            (ConfigGet, _) => (&[&[ConfigDecl, ConfigDef]], "a configuration value"),
            (GlobalLoad, _) => (&[VARIABLE, RODATA], "a global"),
            (GlobalStore, _) => (&[VARIABLE], "a global that can be stored"),
            (LowInvoke, _) => (
                &[&[LowFuncDef, LowFuncDecl]],
                "a function of machine instructions",
            ),
            (LowInstruction, _) => (
                &[&[
                    LowFuncDef,
                    LowFuncDecl,
                    FuncDef,
                    FuncDecl,
                    GlobalRodataDef,
                    GlobalRodataDecl,
                ]],
                "a function or read-only data",
            ),
            (CheckBenchmark, _) => (&[&[CheckCase, CheckScenario]], "a case or a scenario"),
            _ => (
                &[FUNCTION, KERNEL, PROGRAM],
                "a function, a kernel or a command program",
            ),
        }
    }

    /// Both the op and the symbol have been checked on their own.
    pub(super) fn symbol_use(self, field: Field, symbol: Op) -> Checked {
        let name = self.op.word(field);
        self.refers_to(field, &name, symbol).map_err(|error| {
            error.with_note(symbol.loc().span(), format!("`@{name}` is declared here"))
        })
    }

    fn refers_to(self, field: Field, name: &str, symbol: Op) -> Checked {
        use Kind::*;
        let op = self.op;
        let (kinds, what) = self.referents(field);
        let is_launched = matches!(self.kind, FuncCall) && KERNEL.iter().any(|it| symbol.is(*it));
        ensure!(
            self,
            !is_launched,
            "`@{name}` is a kernel, and calling one is an older spelling: write `kernel.launch @{name}[WORKLOAD](ARGUMENTS)`"
        );
        ensure!(
            self,
            kinds.iter().copied().flatten().any(|kind| symbol.is(*kind))
                || field == Field::Target && symbol.has(Trait::TargetRecord),
            "`@{name}` is a `{}`, and not {what}",
            symbol.name()
        );
        let (given, results) = (op.values(Field::Arguments), Vec::from_iter(op.results()));
        match (self.kind, field) {
            (_, Field::Family) => {
                self.signature(symbol, "parameter", &parameters(op), &op.returns())
            }
            (FuncCall | TemplateApply | TemplateCall, _) => {
                self.signature(symbol, "argument", &given, &results)?;
                self.purity(name, symbol)
            }
            (KernelLaunch | KernelDispatch | CommandProgramLaunch, _) => self.launch(symbol),
            (CheckCompare | CheckInvoke | CheckGenerate, _) => self.subject(field, symbol),
            (ConfigGet, _) => self.supplies("result", &results, &symbol.returns()),
            (GlobalLoad, _) if symbol.returns().is_empty() => {
                self.counts("result", results.len(), 1)?;
                self.has_type(results[0], &Ty::Buffer)
            }
            (GlobalLoad, _) if results.len() > 1 => {
                self.supplies("result", &results, &symbol.returns())
            }
            (GlobalLoad | GlobalStore, _) => {
                // The extents go with the value, whichever values they are.
                let is_source = false;
                let value = Vec::from_iter(op.optional(Field::Value).into_iter().chain(results));
                Self { is_source, ..self }.supplies("value", &value, &symbol.returns()[..1])
            }
            (LowInvoke, _) => {
                self.counts("argument", given.len(), parameters(symbol).len())?;
                self.counts("result", results.len(), symbol.returns().len())
            }
            _ => Ok(()),
        }
    }

    fn signature(self, symbol: Op, what: &str, given: &[Value], results: &[Value]) -> Checked {
        let parameters = parameters(symbol);
        self.supplies(what, given, &parameters)?;
        self.supplies_within("result", results, &symbol.returns(), (&parameters, given))
    }

    fn purity(self, name: &str, callee: Op) -> Checked {
        let (claimed, promised) = (Purity::find(self.op), Purity::find(callee));
        // An application may claim it of whichever provider is chosen.
        if let Some(claimed) = claimed.filter(|_| self.kind != Kind::TemplateApply) {
            ensure!(
                self,
                promised == Some(Purity::Pure) || promised == Some(claimed),
                "the call is `{claimed}`, but `@{name}` is not"
            );
        }
        let Some((_, Some(limit))) = self.context() else {
            return Ok(());
        };
        // A provider that a command program applies may hold commands.
        let may_command = limit == Limit::CommandProgram && self.kind != Kind::FuncCall;
        ensure!(
            self,
            may_command
                || claimed
                    .or(promised)
                    .is_some_and(|it| it == Purity::Pure || limit.allows_reads()),
            "`@{name}` is not `pure`, as {} needs it to be",
            limit.describe()
        );
        Ok(())
    }

    fn launch(self, symbol: Op) -> Checked {
        let (workload, parameters) = launch_parameters(symbol);
        let given = self.op.values(Field::Workload);
        if self.kind != Kind::KernelDispatch {
            self.binds("workload value", &given, &workload, (&[], &[]))?;
        }
        let arguments = self.op.values(Field::Arguments);
        self.binds("argument", &arguments, &parameters, (&workload, &given))
    }

    /// Like `supplies_within`, but the storage of a view or a tensor may stand for a buffer.
    fn binds(
        self,
        what: &str,
        given: &[Value],
        formals: &[Value],
        context: (&[Value], &[Value]),
    ) -> Checked {
        self.counts(what, given.len(), formals.len())?;
        let is_test = self.kind.dialect() == Dialect::Check;
        let formals = given.iter().zip(formals).map(|(&actual, &formal)| {
            let stands_in = match (actual.ty().shaped().map(|it| it.kind), formal.ty()) {
                (Some(ShapedKind::View | ShapedKind::Tensor), Ty::Buffer) => true,
                (Some(ShapedKind::Tensor), ty) if is_test && ty.as_view().is_some() => {
                    ty.element() == actual.ty().element()
                }
                _ => false,
            };
            if stands_in { actual } else { formal }
        });
        self.supplies_within(what, given, &Vec::from_iter(formals), context)
    }

    fn subject(self, field: Field, symbol: Op) -> Checked {
        let op = self.op;
        if !FUNCTION.iter().any(|kind| symbol.is(*kind)) {
            return self.launch(symbol);
        }
        let (parameters, mut given) = (parameters(symbol), op.values(Field::Arguments));
        if field != Field::Oracle && parameters.len() > given.len() {
            given.insert_many(0, op.values(Field::Workload));
        }
        self.binds("argument", &given, &parameters, (&[], &[]))?;
        let mut results: Vec<Value> = op.own_values().into_vec();
        if self.kind == Kind::CheckCompare {
            results.truncate(results.len() / 2);
        }
        self.supplies_within("result", &results, &symbol.returns(), (&parameters, &given))
    }
}

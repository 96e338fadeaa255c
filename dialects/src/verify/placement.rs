//! Where an op may stand, and which effects its place allows.

use super::{Checked, Checker};
use crate::{Dialect, Field, Kind, Op, Trait, words::Purity};
use std::iter::successors;

/// A place that limits the effects of the ops in it.
#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    LaunchRegion,
    CommandProgram,
    Pure,
    Readonly,
}

impl Limit {
    pub fn describe(self) -> &'static str {
        match self {
            Self::LaunchRegion => "a launch region",
            Self::CommandProgram => "a command program",
            Self::Pure => "a `pure` body",
            Self::Readonly => "a `readonly` body",
        }
    }

    pub fn allows_reads(self) -> bool {
        matches!(self, Self::LaunchRegion | Self::Readonly)
    }
}

impl Kind {
    /// Whether the op means something only to an invocation of a kernel.
    fn needs_invocation(self) -> bool {
        let is_query = self.has(Trait::Pure)
            && self.dialect() == Dialect::Kernel
            && self != Self::KernelSubgroupSize;
        is_query
            || self == Self::VectorFragmentCoordinates
            || self.has(Trait::Convergent) && self != Self::BufferAllocaInit
    }
}

impl Checker {
    /// The enclosing symbol, and the limit that it sets.
    pub(super) fn context(self) -> Option<(Kind, Option<Limit>)> {
        let mut line = successors(Some(self.op), |op| op.parent());
        let top = line.find(|op| op.parent().is_some_and(|it| it.has(Trait::Symbol)))?;
        let symbol = top.parent()?;
        let limit = match (symbol.kind()?, Purity::find(symbol)) {
            (Kind::KernelDef, _) if top.parent_block() == symbol.block(Field::Workload) => {
                Some(Limit::LaunchRegion)
            }
            (Kind::CommandProgramDef, _) => Some(Limit::CommandProgram),
            (_, Some(Purity::Pure)) => Some(Limit::Pure),
            (_, purity) => purity.map(|_| Limit::Readonly),
        };
        Some((symbol.kind()?, limit))
    }

    pub(super) fn placement(self) -> Checked {
        let kind = self.kind;
        let parent = self.op.parent().and_then(Op::kind);
        if kind.is_top_level() {
            ensure!(
                self,
                parent.is_none(),
                "must stand at the top level of a module"
            );
            return self.low_signature();
        }
        if self.place_among_instructions()? {
            return Ok(());
        }
        let dialect = kind.dialect();
        if kind.has(Trait::NoMemoryEffect)
            && dialect != Dialect::Kernel
            && dialect != Dialect::Check
            && !kind.needs_invocation()
        {
            return Ok(());
        }

        let (symbol, limit) = self.context().unzip();
        let is_test = matches!(symbol, Some(Kind::CheckCase | Kind::CheckScenario));
        ensure!(
            self,
            dialect != Dialect::Check || is_test,
            "must stand in a `check.case` or a `check.scenario`"
        );
        ensure!(
            self,
            !matches!(dialect, Dialect::Pipeline | Dialect::Channel)
                || symbol == Some(Kind::PipelineDef)
                || dialect == Dialect::Channel
                    && matches!(symbol, Some(Kind::FuncDef | Kind::TemplateDef)),
            "must stand in a `pipeline.def`"
        );
        ensure!(
            self,
            !kind.has(Trait::Launches) || symbol != Some(Kind::KernelDef),
            "cannot stand in a kernel"
        );
        ensure!(
            self,
            kind != Kind::KernelExit || parent == Some(Kind::KernelDef) && limit == Some(None),
            "must stand directly in the body of a kernel"
        );
        let limit = limit.flatten();
        let is_on_host =
            is_test || matches!(limit, Some(Limit::LaunchRegion | Limit::CommandProgram));
        ensure!(
            self,
            !(is_on_host && kind.needs_invocation()),
            "must stand in the body of a kernel, or of a function or provider that one uses"
        );
        limit.map_or(Ok(()), |limit| self.effects(limit))
    }

    /// A call is judged with its callee, in `uses`.
    fn effects(self, limit: Limit) -> Checked {
        let kind = self.kind;
        let is_exempt = kind.dialect() == Dialect::Sanitizer
            || matches!(kind, Kind::CfgBind | Kind::ScfScheduleFence)
            // They touch no memory, and the language counts them as pure.
            || matches!(kind, Kind::VectorMma | Kind::VectorFragmentRepack | Kind::VectorFragmentReduce)
            || matches!(kind, Kind::RefCompareEq | Kind::RefCompareNull)
            || kind == Kind::KernelPrint && matches!(limit, Limit::Pure | Limit::Readonly)
            || kind.has(Trait::Launches) && limit == Limit::CommandProgram;
        let effect = if kind.has(Trait::Convergent) {
            "needs the other invocations"
        } else if kind == Kind::KernelPrint {
            "prints"
        } else if kind.has(Trait::Writes) || kind.has(Trait::Launches) {
            "writes memory"
        } else if kind.has(Trait::Reads) && !limit.allows_reads() {
            "reads memory"
        } else {
            return Ok(());
        };
        ensure!(
            self,
            is_exempt,
            "{effect}, which {} does not allow",
            limit.describe()
        );
        Ok(())
    }
}

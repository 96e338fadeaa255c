//! Regions, terminators, and structured and unstructured control flow.

use super::{Checked, Checker};
use crate::{Block, Dialect, Field, Kind, Op, Trait, Value};

const BRANCHES: [Kind; 6] = [
    Kind::LowBr,
    Kind::LowCondBr,
    Kind::CfgBr,
    Kind::CfgCondBr,
    Kind::CfgSwitch,
    Kind::FuncUnreachable,
];

pub fn arguments(block: Option<Block>) -> Vec<Value> {
    block.into_iter().flat_map(Block::arguments).collect()
}

/// The op that ends the body of a symbol.
fn return_of(symbol: Kind) -> Option<Kind> {
    Some(match symbol {
        Kind::FuncDef => Kind::FuncReturn,
        Kind::TemplateDef => Kind::TemplateReturn,
        Kind::KernelDef => Kind::KernelReturn,
        Kind::CommandProgramDef => Kind::CommandReturn,
        Kind::CheckCase | Kind::CheckScenario => Kind::CheckReturn,
        Kind::LowFuncDef => Kind::LowReturn,
        _ => return None,
    })
}

/// What a region holds.
enum Contents {
    /// Only the arguments of a signature.
    Nothing,
    /// Ops, and no terminator.
    Open,
    EndsIn(Kind),
}

impl Checker {
    fn contents(self, field: Field) -> Contents {
        use Kind::*;
        let returning = |kind: Option<Kind>| kind.and_then(return_of).map(Contents::EndsIn);
        match (self.kind, field) {
            (_, Field::Returns) => Contents::Nothing,
            (KernelDef, Field::Workload) => Contents::EndsIn(KernelLaunchConfig),
            (ScfWhile, Field::Test) => Contents::EndsIn(ScfCondition),
            (ScfFor | ScfIf | ScfSwitch | ScfWhile, _) => Contents::EndsIn(ScfYield),
            (CommandSerial | CommandConcurrent, _) => Contents::EndsIn(CommandYield),
            (KernelLaunchSerial | KernelLaunchConcurrent, _) => Contents::EndsIn(KernelLaunchYield),
            (CheckTrial | CheckCompare | PipelineDef | PipelineStrand, _) => Contents::Open,
            (FuncExit | KernelExit, _) => {
                returning(self.op.enclosing_symbol().and_then(Op::kind)).unwrap_or(Contents::Open)
            }
            _ => returning(Some(self.kind)).unwrap_or(Contents::Nothing),
        }
    }

    pub(super) fn regions(self) -> Checked {
        let fields = self.kind.def().regions;
        for (position, region) in self.op.regions().enumerate() {
            let field = fields[position.min(fields.len() - 1)];
            let name = field.name();
            let may_be_absent =
                matches!(field, Field::ElseBody | Field::Returns) || self.kind == Kind::KernelExit;
            let may_branch = self.kind.has(Trait::Symbol)
                && field == Field::Body
                && !matches!(self.kind.dialect(), Dialect::Check | Dialect::Pipeline);
            let count = region.blocks().take(2).count();
            ensure!(
                self,
                count == 1
                    || if count == 0 {
                        may_be_absent
                    } else {
                        may_branch
                    },
                "the region `{name}` must have one block"
            );
            for block in region.blocks() {
                self.block(block, name, &self.contents(field), may_branch)?;
            }
        }
        Ok(())
    }

    fn block(self, block: Block, region: &str, contents: &Contents, may_branch: bool) -> Checked {
        let last = block.last();
        let terminator = last.filter(|op| op.has(Trait::Terminator));
        // A wrong terminator is reported where it stands.
        let at = |op: Option<Op>| Self {
            op: op.unwrap_or(self.op),
            ..self
        };
        match *contents {
            Contents::Nothing => {
                ensure!(
                    self,
                    last.is_none() && block.is_entry(),
                    "the region `{region}` takes no ops"
                );
            }
            Contents::Open => ensure!(
                at(terminator),
                terminator.is_none(),
                "the region `{region}` takes no terminator"
            ),
            Contents::EndsIn(wanted) => ensure!(
                at(terminator),
                (terminator.and_then(Op::kind))
                    .is_some_and(|it| it == wanted || may_branch && BRANCHES.contains(&it)),
                "each block of the region `{region}` must end in `{}`",
                wanted.name().trim_start_matches("low.")
            ),
        }
        Ok(())
    }

    pub(super) fn takes_no_arguments(self) -> Checked {
        let mut blocks = self.op.regions().filter_map(|region| region.entry());
        blocks.try_for_each(|block| self.counts("region argument", block.argument_count(), 0))
    }

    pub(super) fn control(self) -> Checked {
        let op = self.op;
        let results: Vec<Value> = op.results().collect();
        match self.kind {
            Kind::ScfFor => self.counted_loop(&results),
            Kind::ScfWhile => {
                let (test, body) = (op.block(Field::Test), op.block(Field::Body));
                self.supplies("initial value", &op.values(Field::Inits), &arguments(test))?;
                self.supplies("`do` argument", &arguments(body), &results)
            }
            Kind::ScfIf => {
                ensure!(
                    self,
                    results.is_empty() || op.block(Field::ElseBody).is_some(),
                    "with results it needs an `else`"
                );
                self.takes_no_arguments()
            }
            Kind::ScfSwitch => {
                self.counts("region", op.region_count(), self.keys()? + 1)?;
                self.takes_no_arguments()
            }
            Kind::ScfLookup => {
                let values = op.values(Field::Values);
                ensure!(self, !results.is_empty(), "needs at least one result");
                self.counts("value", values.len(), (self.keys()? + 1) * results.len())?;
                (values.chunks(results.len()))
                    .try_for_each(|row| self.supplies("column", row, &results))
            }
            Kind::ScfSelect => {
                self.alike(results[0], op.value(Field::Lhs))?;
                self.alike(results[0], op.value(Field::Rhs))
            }
            Kind::CfgBind => {
                let is_later = op.parent_block().is_some_and(|block| !block.is_entry());
                ensure!(
                    self,
                    is_later && op.previous().is_none(),
                    "must start a later block"
                );
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn counted_loop(self, results: &[Value]) -> Checked {
        let op = self.op;
        let arguments = arguments(op.block(Field::Body));
        self.supplies("initial value", &op.values(Field::Inits), results)?;
        self.counts("region argument", arguments.len(), results.len() + 1)?;
        self.supplies("carried value", &arguments[1..], results)?;
        for other in [op.value(Field::Upper), op.value(Field::Step), arguments[0]] {
            self.alike(op.value(Field::Lower), other)?;
        }
        let (is_full, has_factor) = (
            op.is_set(Field::Unroll),
            op.optional(Field::UnrollFactor).is_some(),
        );
        ensure!(
            self,
            !(is_full && has_factor),
            "takes `unroll` or a factor, and not both"
        );
        ensure!(
            self,
            is_full || has_factor || !op.is_set(Field::Schedule),
            "`schedule` needs `unroll`"
        );
        Ok(())
    }

    /// The number of keys, which must increase.
    fn keys(self) -> Checked<usize> {
        let keys = self.op.ints(Field::Cases);
        ensure!(
            self,
            keys.is_sorted_by(|a, b| a < b),
            "the keys must strictly increase"
        );
        Ok(keys.len())
    }

    /// The parent has checked that this is the right kind of terminator, if it ends its block.
    pub(super) fn terminator(self) -> Checked {
        let op = self.op;
        ensure!(
            self,
            op.next().is_none(),
            "must be the last op of its block"
        );
        let parent = op.parent().filter(|parent| parent.kind().is_some());
        let Some(parent) = parent else {
            return Err(self.error("must end a region of a Loom op".to_owned()));
        };
        let (values, results) = (op.values(Field::Values), Vec::from_iter(parent.results()));
        match self.kind {
            Kind::ScfYield if parent.is(Kind::ScfWhile) => {
                self.supplies("value", &values, &arguments(parent.block(Field::Test)))
            }
            Kind::ScfYield | Kind::ScfCondition => self.supplies("value", &values, &results),
            Kind::FuncReturn | Kind::TemplateReturn | Kind::LowReturn => {
                let returns = op.enclosing_symbol().map(Op::returns).unwrap_or_default();
                match self.kind {
                    // The class of a register is not known until its instruction is lowered.
                    Kind::LowReturn => self.counts("result", values.len(), returns.len()),
                    _ => self.supplies("result", &values, &returns),
                }
            }
            Kind::KernelLaunchConfig => self.launch_config(),
            Kind::CfgBr | Kind::CfgCondBr | Kind::CfgSwitch | Kind::LowBr | Kind::LowCondBr => {
                if self.kind == Kind::CfgSwitch {
                    self.counts("label", op.successors().len(), self.keys()? + 1)?;
                }
                op.successors().try_for_each(|block| {
                    ensure!(
                        self,
                        !block.is_entry(),
                        "the entry block cannot be a destination"
                    );
                    match self.kind.dialect() {
                        Dialect::Low => {
                            self.counts("block argument", values.len(), block.argument_count())
                        }
                        _ => self.supplies("block argument", &values, &arguments(Some(block))),
                    }
                })
            }
            _ => Ok(()),
        }
    }
}

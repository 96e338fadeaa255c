//! From a specialized launch region to a [`Program`].

use super::{Action, Arithmetic, Body, Program, Promise, Slot, Step};
use crate::ScalarType;
use loom_dialects::{
    Block, Diagnostic, Field, Flags, Kind, Op, Region, Trait, Value,
    evaluate::{Operation, Variant},
    limits::LAUNCH_NESTING,
};
use loom_passes::{Entry, Profile};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

impl Program {
    pub(crate) fn of(kernel: Op, profile: &Profile) -> Result<Self, Diagnostic> {
        let (Some(region), Some(entry)) = (kernel.block(Field::Workload), Entry::of(kernel)) else {
            let name = kernel.symbol_name().unwrap_or_default();
            return Err(kernel.error(format!("'@{name}' has no launch region")));
        };
        let mut translator = Translator {
            subgroup_size: entry.subgroup_size,
            ..Translator::default()
        };
        let mut body = translator.body(region)?;
        body.yields.truncate(6);
        Ok(Self {
            parameters: region
                .arguments()
                .map(scalar_type)
                .collect::<Result<_, _>>()?,
            slots: translator.slots.len(),
            body,
            preconditions: preconditions(kernel),
            cluster_size: entry.cluster_size,
            subgroup_size: entry.subgroup_size,
            max_workgroup_size: profile.max_workgroup_size,
            // The code relies on these bounds, which a target record may have lowered.
            max_workgroup_count: (entry.workgroup_count)
                .map(|range| range.high.try_into().unwrap_or(u32::MAX)),
            max_grid_size: profile.max_grid_size,
        })
    }
}

/// The predicates of the kernel's `where` clause that speak only of scalar launch arguments.
fn preconditions(kernel: Op) -> Vec<(Promise, Vec<(usize, ScalarType)>)> {
    let argument = |value: Value| {
        let position = kernel.body().arguments().position(|it| it == value)?;
        Some((position, ScalarType::of(value.ty().scalar()?)))
    };
    (kernel.predicates().iter())
        .filter_map(|predicate| {
            let values = predicate.arguments.iter().filter_map(|term| term.value());
            let arguments = values.map(argument).collect::<Option<_>>()?;
            Some((Promise::of(predicate), arguments))
        })
        .collect()
}

fn scalar_type(value: Value) -> Result<ScalarType, Diagnostic> {
    let ty = value.ty();
    let refuse = || format!("a launch program computes on scalars, and not on {ty}");
    (ty.scalar().map(ScalarType::of)).ok_or_else(|| value.loc().error(refuse()))
}

#[derive(Default)]
struct Translator {
    slots: FxHashMap<Value, Slot>,
    depth: usize,
    subgroup_size: u32,
}

impl Translator {
    fn body(&mut self, block: Block) -> Result<Body, Diagnostic> {
        let mut body = Body {
            arguments: self.slots(block.arguments())?,
            ..Body::default()
        };
        self.depth += 1;
        for op in block.ops() {
            if self.depth as u64 > LAUNCH_NESTING.most {
                let message = LAUNCH_NESTING.exceeded("the launch region nests too deep");
                return Err(op.error(message));
            }
            if op.has(Trait::Pure) && !op.results().any(Value::is_used) {
                continue;
            }
            let operands = self.slots(op.declared_operands())?;
            if op.has(Trait::Terminator) {
                body.yields = operands;
            } else {
                body.steps.push(Step {
                    operands,
                    results: self.slots(op.results())?,
                    action: self.action(op)?,
                });
            }
        }
        self.depth -= 1;
        Ok(body)
    }

    fn action(&mut self, op: Op) -> Result<Action, Diagnostic> {
        let refuse = || op.error(format!("a launch program cannot hold '{}'", op.name()));
        let kind = op.kind().ok_or_else(refuse)?;
        if let Some(literal) = op.results().next().and_then(Value::constant) {
            let ty = scalar_type(op.result(0))?;
            return Ok(Action::Constant(ty, ty.encode(literal)));
        }
        Ok(match kind {
            Kind::IndexAssume | Kind::ScalarAssume => {
                let promises = op.predicates().into_iter().map(|predicate| {
                    let values = predicate.arguments.iter().filter_map(|term| term.value());
                    Ok((Promise::of(&predicate), self.slots(values)?))
                });
                Action::Assume(promises.collect::<Result<_, Diagnostic>>()?)
            }
            Kind::TargetSubgroupSize => {
                Action::Constant(ScalarType::Index, self.subgroup_size.into())
            }
            Kind::BufferPack => Action::Pack(op.ints(Field::Alignments)),
            Kind::ScfSelect => Action::Select,
            Kind::ScfLookup => Action::Lookup(op.ints(Field::Cases)),
            Kind::ScfIf => Action::Switch(vec![1], self.regions(op)?),
            Kind::ScfSwitch => Action::Switch(op.ints(Field::Cases), self.regions(op)?),
            Kind::ScfFor => Action::For(self.body(op.body())?),
            Kind::ScfWhile => Action::While(self.region(op.region(0))?, self.body(op.body())?),
            Kind::FuncCall => {
                let module = op.enclosing_symbol().and_then(Op::parent);
                let callee = module.and_then(|it| it.find_symbol(&op.word(Field::Callee)));
                let callee = callee
                    .filter(|it| it.is(Kind::FuncDef))
                    .ok_or_else(refuse)?;
                Action::Call(self.body(callee.body())?)
            }
            _ => Action::Apply(Arithmetic {
                kind,
                operation: Operation::of(op).ok_or_else(refuse)?,
            }),
        })
    }

    fn regions(&mut self, op: Op) -> Result<Vec<Body>, Diagnostic> {
        op.regions().map(|region| self.region(region)).collect()
    }

    fn region(&mut self, region: Region) -> Result<Body, Diagnostic> {
        (region.entry()).map_or_else(|| Ok(Body::default()), |block| self.body(block))
    }

    fn slots(&mut self, values: impl Iterator<Item = Value>) -> Result<Vec<Slot>, Diagnostic> {
        let slot = |value| {
            scalar_type(value)?;
            let next = self.slots.len();
            Ok(*self.slots.entry(value).or_insert(next))
        };
        values.map(slot).collect()
    }
}

/// An [`Arithmetic`] in the words of Loom's text, which do not change between releases.
#[derive(Serialize, Deserialize)]
pub(super) struct Spelling {
    op: String,
    from: ScalarType,
    to: ScalarType,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    word: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    field: Option<(u32, u32)>,
}

impl From<Arithmetic> for Spelling {
    fn from(Arithmetic { kind, operation }: Arithmetic) -> Self {
        Self {
            op: kind.name().into(),
            from: ScalarType::of(operation.operand),
            to: ScalarType::of(operation.result),
            word: operation.variant.map_or("", Variant::name).into(),
            field: Some(operation.field).filter(|field| *field != (0, 0)),
        }
    }
}

/// Flags only permit other results than the exact one, so they are dropped.
impl TryFrom<Spelling> for Arithmetic {
    type Error = &'static str;

    fn try_from(spelling: Spelling) -> Result<Self, Self::Error> {
        let kind = Kind::from_name(&spelling.op).ok_or("an unknown op")?;
        let operation = Operation {
            lanewise: kind.def().lanewise,
            operand: spelling.from.scalar(),
            result: spelling.to.scalar(),
            variant: (kind.def().lanewise).and_then(|it| Variant::named(it, &spelling.word)),
            field: spelling.field.unwrap_or_default(),
            flags: Flags::NONE,
        };
        Ok(Self { kind, operation })
    }
}

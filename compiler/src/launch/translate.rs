//! From a specialized launch region to a [`Program`].

use loom_core::{
    evaluate::encode,
    launch::{Action, Arithmetic, Body, Part, Program, Promise, Slot, Step},
};
use loom_dialects::{
    Block, Diagnostic, Field, Kind, Op, Predicate, Region, Scalar, Term, Trait, Value,
    evaluate::{Operation, Variant},
    limits::LAUNCH_NESTING,
};
use loom_passes::{Entry, Profile};
use rustc_hash::FxHashMap;

pub(crate) fn program_of(kernel: Op, profile: &Profile) -> Result<Program, Diagnostic> {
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
    Ok(Program {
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

pub(crate) fn promise_of(predicate: &Predicate) -> Promise {
    let terms = predicate.arguments.iter().map(|term| match *term {
        Term::Literal(literal) => Part::Literal(literal),
        Term::Value(value) => Part::Value(value.name().unwrap_or_else(|| "?".into())),
    });
    let mut values = predicate.arguments.iter().filter_map(|term| term.value());
    Promise {
        relation: predicate.spelling.into(),
        terms: terms.collect(),
        ty: (values.find_map(|value| value.ty().scalar())).unwrap_or(Scalar::Index),
    }
}

/// The predicates of the kernel's `where` clause that speak only of scalar launch arguments.
fn preconditions(kernel: Op) -> Vec<(Promise, Vec<(usize, Scalar)>)> {
    let argument = |value: Value| {
        let position = kernel.body().arguments().position(|it| it == value)?;
        Some((position, value.ty().scalar()?))
    };
    (kernel.predicates().iter())
        .filter_map(|predicate| {
            let values = predicate.arguments.iter().filter_map(|term| term.value());
            let arguments = values.map(argument).collect::<Option<_>>()?;
            Some((promise_of(predicate), arguments))
        })
        .collect()
}

fn scalar_type(value: Value) -> Result<Scalar, Diagnostic> {
    let ty = value.ty();
    let refuse = || format!("a launch program computes on scalars, and not on {ty}");
    ty.scalar().ok_or_else(|| value.loc().error(refuse()))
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
            // A function that kernels call too may print for them.
            let is_idle = op.has(Trait::Pure) || op.is(Kind::KernelPrint);
            if is_idle && !op.results().any(Value::is_used) {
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
            return Ok(Action::Constant(ty, encode(ty, literal)));
        }
        Ok(match kind {
            Kind::IndexAssume | Kind::ScalarAssume => {
                let promises = op.predicates().into_iter().map(|predicate| {
                    let values = predicate.arguments.iter().filter_map(|term| term.value());
                    Ok((promise_of(&predicate), self.slots(values)?))
                });
                Action::Assume(promises.collect::<Result<_, Diagnostic>>()?)
            }
            Kind::TargetSubgroupSize => Action::Constant(Scalar::Index, self.subgroup_size.into()),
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
            _ => Action::Apply(spell(kind, Operation::of(op).ok_or_else(refuse)?)),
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

fn spell(kind: Kind, operation: Operation) -> Arithmetic {
    Arithmetic {
        op: kind.name().into(),
        from: operation.operand,
        to: operation.result,
        word: operation.variant.map_or("", Variant::name).into(),
        field: Some(operation.field).filter(|field| *field != (0, 0)),
        exact: <_>::default(),
    }
}

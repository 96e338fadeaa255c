//! Runs a [`Program`], and checks what it yields. An error is the reason, in words.

use super::{
    program::{Action, Arithmetic, Body, Program, Slot, Step},
    promise::show,
};
use crate::{
    Limit, Literal, Scalar,
    evaluate::{self, Exact, FloatTest, Function, IntTest, decode},
    limit,
};
use smallvec::{SmallVec, smallvec};

/// A launch region may loop for ever. This many steps take a fraction of a second.
pub const LAUNCH_STEPS: Limit = limit("launch steps", 1 << 22, "steps");

const DAMAGED: &str = "the launch program is damaged";
const AXES: [char; 3] = ['x', 'y', 'z'];

type Values = SmallVec<[Literal; 6]>;

#[derive(Clone, Copy, Debug, Default)]
pub struct Grid {
    pub workgroup_count: [u32; 3],
    pub workgroup_size: [u32; 3],
}

impl Program {
    /// Checks the kernel's `where` clause. `arguments` has a word for each launch argument.
    pub fn check_arguments(&self, arguments: &[u64]) -> Result<(), String> {
        self.preconditions.iter().try_for_each(|(promise, places)| {
            let values =
                (places.iter()).map(|(position, ty)| decode(*ty, *arguments.get(*position)?));
            let values = values.collect::<Option<Vec<_>>>();
            promise.check(&values.ok_or("the arguments do not suit its launch parameters")?)
        })
    }

    pub fn evaluate(&self, workload: &[u64]) -> Result<Grid, String> {
        let mut false_assumption = None;
        let config = self.evaluate_regardless(workload, &mut false_assumption);
        false_assumption.map_or(config, Err)
    }

    /// Goes on past false assumptions, and notes the first.
    pub fn evaluate_regardless(
        &self,
        workload: &[u64],
        false_assumption: &mut Option<String>,
    ) -> Result<Grid, String> {
        if workload.len() != self.parameters.len() {
            let (wanted, given) = (self.parameters.len(), workload.len());
            return Err(format!("the workload has {wanted} arguments, not {given}"));
        }
        let arguments = (self.parameters.iter().zip(workload))
            .map(|(ty, bits)| decode(*ty, *bits).ok_or_else(|| format!("{bits:#x} is no {ty}")))
            .collect::<Result<Values, _>>()?;
        let mut machine = Machine {
            slots: smallvec![Literal::Int(0); self.slots],
            fuel: LAUNCH_STEPS.most as usize,
            false_assumption,
        };
        let yielded = machine.body(&self.body, &arguments)?;
        let mut config = Grid::default();
        for (axis, name) in AXES.into_iter().enumerate() {
            let within = |position, what, low: u32, high: u32| {
                let value = int(&yielded, position)?;
                (u32::try_from(value)
                    .ok()
                    .filter(|it| (low..=high).contains(it)))
                .ok_or_else(|| {
                    format!("the workgroup {what} in {name} is {value}, outside {low} to {high}")
                })
            };
            let count = within(axis, "count", 0, self.max_workgroup_count[axis])?;
            let size = within(axis + 3, "size", 1, self.max_workgroup_size)?;
            let (grid, limit) = (u64::from(count) * u64::from(size), self.max_grid_size[axis]);
            if grid > limit.into() {
                return Err(format!(
                    "the grid has {grid} invocations in {name}, more than {limit}"
                ));
            }
            let cluster = self.cluster_size[axis];
            if !count.is_multiple_of(cluster) {
                return Err(format!(
                    "{count} workgroups in {name} make no clusters of {cluster}"
                ));
            }
            (config.workgroup_count[axis], config.workgroup_size[axis]) = (count, size);
        }
        let flat: u128 = config.workgroup_size.into_iter().map(u128::from).product();
        let limit = self.max_workgroup_size;
        if flat > limit.into() {
            return Err(format!(
                "a workgroup has {flat} invocations, more than {limit}"
            ));
        }
        Ok(config)
    }
}

struct Machine<'a> {
    slots: SmallVec<[Literal; 32]>,
    fuel: usize,
    false_assumption: &'a mut Option<String>,
}

impl Machine<'_> {
    fn body(&mut self, body: &Body, arguments: &[Literal]) -> Result<Values, String> {
        self.fuel = (self.fuel.checked_sub(body.steps.len() + 1))
            .ok_or_else(|| LAUNCH_STEPS.exceeded("the launch region does not end"))?;
        self.write(&body.arguments, arguments)?;
        body.steps.iter().try_for_each(|step| self.step(step))?;
        self.read(&body.yields)
    }

    fn step(&mut self, step: &Step) -> Result<(), String> {
        let operands = self.read(&step.operands)?;
        let run = |first: usize, count: usize| match operands.get(first..first + count) {
            Some(values) => Ok(Values::from_slice(values)),
            None => Err(DAMAGED),
        };
        let case = |cases: &[i64]| {
            let key = int(&operands, 0)?;
            Ok::<_, String>(
                cases
                    .iter()
                    .position(|it| *it == key)
                    .unwrap_or(cases.len()),
            )
        };
        let count = step.results.len();
        let results = match &step.action {
            Action::Constant(ty, bits) => {
                return self.write(&step.results, &[decode(*ty, *bits).ok_or(DAMAGED)?]);
            }
            Action::Apply(arithmetic) => arithmetic.apply(&operands)?,
            Action::Assume(promises) => {
                self.write(&step.results, &operands)?;
                for (promise, values) in promises {
                    if self.false_assumption.is_none() {
                        *self.false_assumption = promise.check(&self.read(values)?).err();
                    }
                }
                return Ok(());
            }
            Action::Pack(alignments) => {
                let sizes: Vec<_> = operands.iter().filter_map(|it| it.int()).collect();
                let packed = evaluate::pack(&sizes, alignments).ok_or("buffer.pack overflows")?;
                packed.into_iter().map(Literal::Int).collect()
            }
            Action::Select => run(1 + case(&[1])?, 1)?,
            Action::Lookup(cases) => run(1 + case(cases)? * count, count)?,
            Action::Switch(cases, bodies) => {
                self.body(bodies.get(case(cases)?).ok_or(DAMAGED)?, &[])?
            }
            Action::Call(body) => self.body(body, &operands)?,
            Action::For(body) => {
                let (upper, stride) = (int(&operands, 1)?, int(&operands, 2)?);
                if stride <= 0 {
                    return Err(format!("a loop has the step {stride}"));
                }
                let mut carried = run(3, count)?;
                for position in (int(&operands, 0)?..upper).step_by(stride as usize) {
                    carried.insert(0, Literal::Int(position));
                    carried = self.body(body, &carried)?;
                }
                carried
            }
            Action::While(test, body) => {
                let mut tested = self.body(test, &operands)?;
                while int(&tested, 0)? != 0 {
                    let carried = self.body(body, &tested[1..])?;
                    tested = self.body(test, &carried)?;
                }
                Values::from_slice(&tested[1..])
            }
        };
        self.write(&step.results, &results)
    }

    #[inline]
    fn read(&self, slots: &[Slot]) -> Result<Values, String> {
        // Collecting them would take as long as all the rest of a step.
        let mut values = Values::new();
        for slot in slots {
            values.push(*self.slots.get(*slot).ok_or(DAMAGED)?);
        }
        Ok(values)
    }

    #[inline]
    fn write(&mut self, slots: &[Slot], values: &[Literal]) -> Result<(), String> {
        for (index, slot) in slots.iter().enumerate() {
            *self.slots.get_mut(*slot).ok_or(DAMAGED)? = *values.get(index).ok_or(DAMAGED)?;
        }
        Ok(())
    }
}

fn int(values: &[Literal], index: usize) -> Result<i64, String> {
    Ok(values.get(index).and_then(|it| it.int()).ok_or(DAMAGED)?)
}

impl Arithmetic {
    fn exact(&self) -> Option<Exact> {
        *self.exact.get_or_init(|| {
            Some(Exact {
                function: Function::of_op(&self.op)?,
                operand: self.from,
                result: self.to,
                int_test: IntTest::named(&self.word),
                float_test: FloatTest::named(&self.word),
                field: self.field.unwrap_or_default(),
                flushes_operands: false,
                flushes_results: false,
            })
        })
    }

    fn apply(&self, operands: &[Literal]) -> Result<Values, String> {
        let fail = |what: &str| {
            let operands: Vec<_> = operands.iter().map(|it| show(*it)).collect();
            format!("{} of {} {what}", self.op, operands.join(", "))
        };
        let results = self.exact().and_then(|it| it.apply(operands));
        let (first, second) = results.ok_or_else(|| fail("has no exact result"))?;
        if self.to == Scalar::Index
            && let Some(exact) = self.unwrapped(operands)
            && first.int().map(i128::from) != Some(exact)
        {
            return Err(fail("overflows"));
        }
        Ok(second.map_or_else(|| smallvec![first], |second| smallvec![first, second]))
    }

    /// The result in unbounded integers, for the ops that can overflow.
    fn unwrapped(&self, operands: &[Literal]) -> Option<i128> {
        let operand = |index: usize| operands.get(index)?.int().map(i128::from);
        let (a, b) = (operand(0)?, operand(1)?);
        match self.exact()?.function {
            Function::Addi => Some(a + b),
            Function::Subi => Some(a - b),
            Function::Muli => Some(a * b),
            Function::Fmai => Some(a * b + operand(2)?),
            _ => None,
        }
    }
}

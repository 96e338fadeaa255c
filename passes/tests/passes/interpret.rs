//! Runs integer code op by op, as the reference for facts and transforms.

use loom_dialects::{
    Block, Field, Kind, Lanewise, Literal, Op, Scalar, Value, evaluate::Operation,
};
use std::collections::HashMap;

/// The program did something undefined, or ran too long.
#[derive(Debug)]
pub struct Undefined;

enum Flow {
    Yield(Vec<i64>),
    Return(Vec<i64>),
}

/// An integer's value at the op that defined it or used it.
pub struct Sighting {
    pub value: Value,
    pub number: i64,
    pub user: Option<Op>,
    /// The iteration of each loop around it.
    pub iterations: Vec<usize>,
}

#[derive(Default)]
pub struct Machine {
    pub workitem: i64,
    /// The index and the value of each store, in order. There is one view.
    pub stores: Vec<(i64, i64)>,
    pub sightings: Vec<Sighting>,
    values: HashMap<Value, i64>,
    iterations: Vec<usize>,
    fuel: usize,
}

/// Runs a region, and leaves the calling function if the region does.
macro_rules! yielded {
    ($flow:expr) => {
        match $flow? {
            Flow::Yield(values) => values,
            left => return Ok(left),
        }
    };
}

impl Machine {
    /// A machine that gives up after `fuel` ops.
    pub fn new(workitem: i64, fuel: usize) -> Self {
        Self {
            workitem,
            fuel,
            ..Self::default()
        }
    }

    pub fn call(&mut self, symbol: Op, arguments: &[i64]) -> Result<Vec<i64>, Undefined> {
        let (Flow::Return(results) | Flow::Yield(results)) =
            self.block(symbol.body(), arguments)?;
        Ok(results)
    }

    fn see(&mut self, value: Value, number: i64, user: Option<Op>) {
        if value.ty().scalar().is_some() {
            let iterations = self.iterations.clone();
            self.sightings.push(Sighting {
                value,
                number,
                user,
                iterations,
            });
        }
    }

    fn define(&mut self, values: impl Iterator<Item = Value>, numbers: &[i64]) {
        for (value, number) in values.zip(numbers.iter().chain(std::iter::repeat(&0))) {
            self.values.insert(value, *number);
            self.see(value, *number, None);
        }
    }

    fn iteration(
        &mut self,
        count: usize,
        block: Block,
        arguments: &[i64],
    ) -> Result<Flow, Undefined> {
        self.iterations.push(count);
        let flow = self.block(block, arguments);
        self.iterations.pop();
        flow
    }

    fn block(&mut self, block: Block, arguments: &[i64]) -> Result<Flow, Undefined> {
        use Kind::*;
        self.define(block.arguments(), arguments);
        let mut next = block.first();
        while let Some(op) = next {
            next = op.next();
            self.fuel = self.fuel.checked_sub(1).ok_or(Undefined)?;
            let operands: Vec<i64> = op.declared_operands().map(|it| self.values[&it]).collect();
            (op.operands().zip(&operands))
                .for_each(|(value, number)| self.see(value, *number, Some(op)));
            let arm = || match op.kind() {
                Some(ScfSwitch | CfgSwitch) => {
                    let cases = op.ints(Field::Cases);
                    cases
                        .iter()
                        .position(|it| *it == operands[0])
                        .unwrap_or(cases.len())
                }
                _ => usize::from(operands[0] == 0),
            };
            let results = match op.kind().unwrap() {
                ScfYield | ScfCondition => return Ok(Flow::Yield(operands)),
                FuncReturn | KernelReturn => return Ok(Flow::Return(operands)),
                CfgBr | CfgCondBr | CfgSwitch => {
                    let target = op
                        .successors()
                        .nth(if op.is(CfgBr) { 0 } else { arm() })
                        .unwrap();
                    self.define(target.arguments(), &operands);
                    next = target.first();
                    continue;
                }
                FuncExit | KernelExit if operands[0] == 0 => continue,
                FuncExit | KernelExit => match op.region(0).entry() {
                    Some(region) => return self.block(region, &[]),
                    None => return Ok(Flow::Return(Vec::new())),
                },
                ScfIf | ScfSwitch => match op.region(arm()).entry() {
                    Some(region) => yielded!(self.block(region, &[])),
                    None => Vec::new(),
                },
                ScfFor => {
                    let mut carried = operands[3..3 + op.result_count()].to_vec();
                    for (count, position) in (operands[0]..operands[1])
                        .step_by(operands[2] as usize)
                        .enumerate()
                    {
                        carried = yielded!(self.iteration(
                            count,
                            op.body(),
                            &[&[position], &carried[..]].concat()
                        ));
                    }
                    carried
                }
                ScfWhile => {
                    let (mut carried, mut count) = (operands, 0);
                    loop {
                        let tested = yielded!(self.iteration(
                            count,
                            op.block(Field::Test).unwrap(),
                            &carried
                        ));
                        if tested[0] == 0 {
                            break tested[1..].to_vec();
                        }
                        carried = yielded!(self.iteration(count, op.body(), &tested[1..]));
                        count += 1;
                    }
                }
                FuncCall => {
                    let module = op.enclosing_symbol().unwrap().parent().unwrap();
                    self.call(
                        module.find_symbol(&op.word(Field::Callee)).unwrap(),
                        &operands,
                    )?
                }
                _ => self.simple(op, operands)?,
            };
            self.define(op.results(), &results);
        }
        panic!("a block has no terminator")
    }

    fn simple(&mut self, op: Op, operands: Vec<i64>) -> Result<Vec<i64>, Undefined> {
        use Kind::*;
        Ok(match op.kind().unwrap() {
            IndexConstant | ScalarConstant => vec![op.int(Field::Value).unwrap()],
            KernelWorkitemId => vec![self.workitem],
            BufferView => vec![0],
            ScfSelect => vec![operands[if operands[0] != 0 { 1 } else { 2 }]],
            IndexAssume | ScalarAssume => {
                let number = |term: &loom_dialects::Term| {
                    term.value()
                        .map_or_else(|| term.constant().unwrap(), |it| self.values[&it])
                };
                for predicate in op.predicates() {
                    let arguments: Vec<i64> = predicate.arguments.iter().map(number).collect();
                    let holds = match (predicate.spelling, &arguments[..]) {
                        ("range", [a, low, high]) => low <= a && a <= high,
                        ("lt", [a, b]) => a < b,
                        ("ge", [a, b]) => a >= b,
                        ("ne", [a, b]) => a != b,
                        ("mul", [a, b]) => a % b == 0,
                        other => panic!("{other:?} is not interpreted"),
                    };
                    holds.then_some(()).ok_or(Undefined)?;
                }
                operands
            }
            ViewStore => {
                self.stores
                    .push((op.terms(Field::Indices)[0].constant().unwrap(), operands[0]));
                Vec::new()
            }
            _ => {
                let operation =
                    Operation::of(op).unwrap_or_else(|| panic!("{op} is not interpreted"));
                let exact = match (operation.result, operation.lanewise, &operands[..]) {
                    (Scalar::Index, Some(Lanewise::Addi), [a, b]) => a.checked_add(*b),
                    (Scalar::Index, Some(Lanewise::Subi), [a, b]) => a.checked_sub(*b),
                    (Scalar::Index, Some(Lanewise::Muli), [a, b]) => a.checked_mul(*b),
                    (Scalar::Index, Some(Lanewise::Fmai), [a, b, c]) => {
                        a.checked_mul(*b).and_then(|it| it.checked_add(*c))
                    }
                    _ => Some(0),
                };
                let literals: Vec<Literal> = operands.into_iter().map(Literal::Int).collect();
                let (first, second) = exact.and(operation.apply_all(&literals)).ok_or(Undefined)?;
                [Some(first), second]
                    .into_iter()
                    .flatten()
                    .filter_map(Literal::int)
                    .collect()
            }
        })
    }
}

//! The `scf` dialect, assertions and calls.

use super::{
    Raiser,
    emit::{element_of, list},
    only_block,
};
use crate::{Raised, stock, unsupported};
use loom_dialects::{
    Attr, Field, Kind, Op, Scalar, Ty, Value, limits::INLINE_DEPTH, words::IntPredicate,
};

impl Raiser<'_> {
    pub(super) fn control(&mut self, op: Op, name: &str) -> Raised {
        match name {
            "for" => self.counted_loop(op),
            "while" => self.while_loop(op),
            "if" => self.branch(
                op,
                self.build(Kind::ScfIf, &[self.get(op.operand(0))]),
                &[0, 1],
            ),
            "index_switch" => self.switch(op),
            "parallel" | "forall" if op.named_attr("mapping").is_some() => Err(unsupported(
                op,
                " that is mapped to processors; map it to their coordinates first",
            )),
            "parallel" => self.parallel_loop(op),
            "execute_region" => {
                let yielded = self.inline(only_block(op, 0)?)?;
                self.forward(&yielded, op.results());
                Ok(())
            }
            "assert" => {
                let assert = self.build(Kind::KernelAssert, &[self.get(op.operand(0))]);
                assert.attr(Field::Message, op.named_attr("msg")).finish();
                Ok(())
            }
            "call" => self.call(op),
            _ => Err(unsupported(op, "")),
        }
    }

    /// Raises a region that takes and gives scalars and vectors, here.
    pub(super) fn evaluate(
        &mut self,
        (op, region): (Op, usize),
        arguments: &[Value],
    ) -> Raised<Vec<Value>> {
        let block = only_block(op, region)?;
        self.assemble_all(block.arguments(), arguments.to_vec())?;
        let yielded = self.inline(block)?;
        Ok(self.get_all(yielded))
    }

    fn call(&mut self, op: Op) -> Raised {
        let name = op
            .named_attr("callee")
            .and_then(Attr::symbol)
            .unwrap_or_default();
        let callee = self.functions.function(&name)?;
        let detail = format!(": the `gpu.module` has no body for `@{name}`");
        let callee = callee.ok_or_else(|| unsupported(op, &detail))?;
        if self.calls.iter().any(|it| it.0 == callee) {
            return Err(unsupported(op, &format!(": `@{name}` calls itself")));
        }
        if self.calls.len() as u64 >= INLINE_DEPTH.most {
            return Err(op.error(INLINE_DEPTH.exceeded("calls nest too deeply here")));
        }
        let body = only_block(callee, 0)?;
        self.forward(&Vec::from_iter(op.operands()), body.arguments());
        self.calls.push((callee, self.b.loc));
        let returned = self.inline(body)?;
        self.calls.pop();
        self.forward(&returned, op.results());
        Ok(())
    }

    fn counted_loop(&mut self, op: Op) -> Raised {
        let (body, operands) = (only_block(op, 0)?, Vec::from_iter(op.operands()));
        let [lower, upper, step] = [0, 1, 2].map(|position| self.get(operands[position]));
        let inits = self.parts(&operands[3..], op.results())?;
        let is_unsigned = op.named_attr("unsignedCmp").is_some();
        let wide = [lower, upper, step].map(|it| self.resize(it, Scalar::Index, !is_unsigned));
        // Loom's bounds are signed. Those that may not fit become a count of trips.
        let counts_trips = is_unsigned && !wide.iter().all(|it| self.is_natural(*it));
        let wide = if counts_trips {
            wide.map(|it| self.resize(it, Scalar::I64, true))
        } else {
            wide
        };
        let bounds = match counts_trips {
            true => {
                let span = self.apply(Kind::ScalarSubi, &[wide[1], wide[0]]);
                let trips = self.apply(Kind::ScalarCeildivui, &[span, wide[2]]);
                let runs = self.compare(IntPredicate::Ult, wide[0], wide[1]);
                let trips = self.select(runs, trips, self.like(0, trips));
                [
                    self.index(0),
                    self.convert_index(trips, &Ty::INDEX),
                    self.index(1),
                ]
            }
            false => wide,
        };
        let results = self.repeat(bounds, &inits, |raiser, mut counter, carried| {
            if counts_trips {
                let trip = raiser.resize(counter, Scalar::I64, true);
                let passed = raiser.apply(Kind::ScalarMuli, &[trip, wide[2]]);
                counter = raiser.apply(Kind::ScalarAddi, &[wide[0], passed]);
            }
            let counter = raiser.resize(counter, element_of(lower), true);
            raiser.assemble_all(body.arguments(), [&[counter], carried].concat())?;
            let yielded = raiser.inline(body)?;
            raiser.parts(&yielded, op.results())
        })?;
        self.assemble_all(op.results(), results)
    }

    fn while_loop(&mut self, op: Op) -> Raised {
        let [test, body] = [only_block(op, 0)?, only_block(op, 1)?];
        let inits = self.parts(&Vec::from_iter(op.operands()), test.arguments())?;
        let (carried, forwarded) = (
            self.part_types(test.arguments())?,
            self.part_types(op.results())?,
        );
        let new = self.b.op(Kind::ScfWhile).values(Field::Inits, inits);
        let new = new.results(forwarded.clone()).finish();
        self.fill(
            (new, 0),
            &carried,
            Kind::ScfCondition,
            |raiser, arguments| {
                raiser.assemble_all(test.arguments(), arguments)?;
                let passed = raiser.inline(test)?;
                raiser.parts(&passed, [passed[0]].into_iter().chain(op.results()))
            },
        )?;
        self.fill((new, 1), &forwarded, Kind::ScfYield, |raiser, arguments| {
            raiser.assemble_all(body.arguments(), arguments)?;
            let yielded = raiser.inline(body)?;
            raiser.parts(&yielded, test.arguments())
        })?;
        self.assemble_all(op.results(), new.results())
    }

    /// MLIR has the default first and its cases in any order.
    fn switch(&mut self, op: Op) -> Raised {
        let mut cases: Vec<(i64, usize)> =
            stock::integers(op, "cases").into_iter().zip(1..).collect();
        cases.sort_unstable();
        let new = (self.build(Kind::ScfSwitch, &[self.get(op.operand(0))]))
            .set(Field::Cases, list(cases.iter().map(|case| case.0)))
            .regions(op.region_count());
        self.branch(
            op,
            new,
            &Vec::from_iter(cases.iter().map(|case| case.1).chain([0])),
        )
    }

    /// Fills the regions of `new`, in order, from those of `op` at the given positions.
    fn branch(&mut self, op: Op, new: loom_dialects::OpBuilder, positions: &[usize]) -> Raised {
        let new = new.results(self.part_types(op.results())?).finish();
        for (region, &position) in positions.iter().enumerate() {
            if op.region(position).entry().is_some() {
                self.fill((new, region), &[], Kind::ScfYield, |raiser, _| {
                    let yielded = raiser.inline(only_block(op, position)?)?;
                    raiser.parts(&yielded, op.results())
                })?;
            }
        }
        self.assemble_all(op.results(), new.results())
    }

    /// One invocation makes all the trips, in order.
    fn parallel_loop(&mut self, op: Op) -> Raised {
        let groups = Vec::from_iter(stock::segments(op).into_iter().map(|it| self.get_all(it)));
        let axes = 0..groups[0].len();
        let bounds = Vec::from_iter(axes.map(|axis| [0, 1, 2].map(|group| groups[group][axis])));
        let results = self.nest(&bounds, &[], &groups[3], &mut |raiser, counters, sums| {
            let terms = raiser.evaluate((op, 0), counters)?;
            let reduce = only_block(op, 0)?
                .last()
                .expect("a block has its terminator");
            let pairs = sums.iter().zip(terms).enumerate();
            pairs
                .map(|(region, (sum, term))| {
                    Ok(raiser.evaluate((reduce, region), &[*sum, term])?[0])
                })
                .collect()
        })?;
        self.define(op, results)
    }

    /// A loop for each of `bounds`. `work` gets their counters after `counters`, and the carried values.
    pub(super) fn nest(
        &mut self,
        bounds: &[[Value; 3]],
        counters: &[Value],
        inits: &[Value],
        work: &mut impl FnMut(&mut Self, &[Value], &[Value]) -> Raised<Vec<Value>>,
    ) -> Raised<Vec<Value>> {
        match bounds.split_first() {
            None => work(self, counters, inits),
            Some((outer, inner)) => self.repeat(*outer, inits, |raiser, counter, carried| {
                raiser.nest(inner, &[counters, &[counter]].concat(), carried, work)
            }),
        }
    }
}

//! Branches and loops that a wave or a workgroup goes through together.
//!
//! A value that the unit shares is passed on as in the source, and any other through an array. If
//! the condition varies, each region runs under a mask, and only if some invocation is left in it.

use super::{Level, Schedule, frame::ArrayId};
use crate::lowered::{loop_blocks, terminator};
use loom_dialects::{Block, Op, Scalar, Type, Value};

/// For each of a list of values, its array, or `None` if the unit shares it.
type Carriers = Vec<Option<ArrayId>>;

/// The values that have no array.
fn shared(values: impl Iterator<Item = Value>, carriers: &Carriers) -> Vec<Value> {
    values
        .zip(carriers)
        .filter(|(_, array)| array.is_none())
        .map(|(value, _)| value)
        .collect()
}

fn moves(values: impl Iterator<Item = Value>, carriers: &Carriers) -> Vec<(ArrayId, Value)> {
    carriers
        .iter()
        .zip(values)
        .filter_map(|(array, value)| Some(((*array)?, value)))
        .collect()
}

fn types(values: &[Value]) -> Vec<Type> {
    values.iter().map(|it| it.mlir_type()).collect()
}

impl Schedule<'_> {
    fn varies(&self, value: Value, unit: Level) -> bool {
        self.levels.value(value) > unit
    }

    fn carriers(&mut self, values: impl Iterator<Item = Value>, unit: Level) -> Carriers {
        values
            .map(|it| {
                self.varies(it, unit)
                    .then(|| self.new_array(unit, it.mlir_type()))
            })
            .collect()
    }

    fn new_mask(&mut self, unit: Level) -> ArrayId {
        self.new_array(unit, self.e.ty(Scalar::I1))
    }

    /// Ends the lanes' work with `moves`, and returns the `shared` values.
    fn hand_over(
        &mut self,
        moves: &[(ArrayId, Value)],
        shared: &[Value],
        unit: Level,
    ) -> Vec<Value> {
        self.assign(moves);
        self.close(unit);
        shared.iter().map(|it| self.get(*it, unit)).collect()
    }

    /// Defines `old` by the carriers, and by `new` in turn where there is no array.
    fn receive(
        &mut self,
        old: impl Iterator<Item = Value>,
        carriers: &Carriers,
        mut new: impl Iterator<Item = Value>,
        unit: Level,
    ) {
        for (old, carrier) in old.zip(carriers) {
            match carrier {
                Some(array) => self.define_stored(old, *array),
                None => self.define(
                    old,
                    new.next().expect("each shared value is passed on"),
                    unit,
                ),
            }
        }
    }

    /// Runs `emit` with the ops of `unit` going to `block`, for the invocations in `mask`.
    fn within(
        &mut self,
        block: Block,
        unit: Level,
        mask: Option<ArrayId>,
        emit: impl FnOnce(&mut Self),
    ) {
        let outside = (self.block, self.wave, self.mask);
        match unit {
            Level::Workgroup => self.block = block,
            _ => self.wave = Some((self.open_wave().0, block)),
        }
        self.mask = mask;
        emit(self);
        (self.block, self.wave, self.mask) = outside;
    }

    /// Emits a block that ends in `scf.yield`, and returns the shared values among what it yields.
    fn emit_yielding(&mut self, block: Block, carriers: &Carriers, unit: Level) -> Vec<Value> {
        self.emit_block(block, unit);
        let yielded = terminator(block).operands();
        self.hand_over(
            &moves(yielded.clone(), carriers),
            &shared(yielded, carriers),
            unit,
        )
    }

    pub(super) fn emit_branch(&mut self, op: Op, unit: Level) {
        let condition = op.operand(0);
        let carriers = self.carriers(op.results(), unit);
        let arms = [0, 1].map(|region| op.region(region).entry());
        if self.varies(condition, unit) {
            let votes = self.new_mask(unit);
            self.hand_over(&[(votes, condition)], &[], unit);
            for (arm, wanted) in arms.into_iter().zip([true, false]) {
                let Some(arm) = arm.filter(|it| op.result_count() > 0 || it.first() != it.last())
                else {
                    continue;
                };
                let mask = self.new_mask(unit);
                let is_taken = self.narrow(mask, Some((votes, wanted)), unit);
                let outside = self.block_of(unit);
                self.within(self.only_if(outside, is_taken), unit, Some(mask), |this| {
                    this.emit_yielding(arm, &carriers, unit);
                });
            }
            return self.receive(op.results(), &carriers, std::iter::empty(), unit);
        }
        let condition = self.hand_over(&[], &[condition], unit)[0];
        let (new, blocks) = self
            .at(unit)
            .open_if(condition, &types(&shared(op.results(), &carriers)));
        for (arm, block) in arms.into_iter().zip(blocks) {
            self.within(block, unit, self.mask, |this| {
                let yielded =
                    arm.map_or(Vec::new(), |arm| this.emit_yielding(arm, &carriers, unit));
                this.e.at_end(block).yield_values(&yielded);
            });
        }
        self.receive(op.results(), &carriers, new.results(), unit);
    }

    /// The arrays for a loop's results. They are those of its `inits` where they can be, so that a
    /// value which the test only forwards is not copied.
    fn result_carriers(&mut self, op: Op, inits: &Carriers, unit: Level) -> Carriers {
        let [_, body] = loop_blocks(op);
        let carrier = |(index, result): (usize, Value)| {
            let is_needed = self.varies(body.argument(index), unit)
                || result.is_used() && self.varies(result, unit);
            let same = inits.get(index).copied().flatten();
            let same = same.filter(|_| op.operand(index).mlir_type() == result.mlir_type());
            is_needed.then(|| same.unwrap_or_else(|| self.new_array(unit, result.mlir_type())))
        };
        op.results().enumerate().map(carrier).collect()
    }

    pub(super) fn emit_loop(&mut self, op: Op, unit: Level) {
        let [test, body] = loop_blocks(op);
        let (condition, forwarded) = (
            terminator(test).operand(0),
            terminator(test).operands().skip(1),
        );
        let inits = self.carriers(test.arguments(), unit);
        let results = self.result_carriers(op, &inits, unit);
        // Lanes that leave at different times may share a value in the body, and yet not its last.
        let passed: Carriers = (body.arguments().zip(&results))
            .map(|(argument, array)| array.filter(|_| self.varies(argument, unit)))
            .collect();

        let starts = self.hand_over(
            &moves(op.operands(), &inits),
            &shared(op.operands(), &inits),
            unit,
        );
        let own_mask = self.varies(condition, unit).then(|| self.new_mask(unit));
        if let Some(mask) = own_mask {
            self.narrow(mask, None, unit);
        }
        self.now += 1;
        let (start, mask) = (self.now, own_mask.or(self.mask));
        let (new, [new_test, new_body]) = self
            .at(unit)
            .open_while(&starts, &types(&shared(body.arguments(), &passed)));

        self.within(new_test, unit, mask, |this| {
            this.receive(test.arguments(), &inits, new_test.arguments(), unit);
            this.emit_block(test, unit);
            let votes = own_mask.map(|_| this.new_mask(unit));
            let mut moves = moves(forwarded.clone(), &results);
            moves.extend(votes.map(|votes| (votes, condition)));
            let forwarded = this.hand_over(&moves, &shared(forwarded, &passed), unit);
            let goes_on = match own_mask.zip(votes) {
                Some((mask, votes)) => this.narrow(mask, Some((votes, true)), unit),
                None => this.get(condition, unit),
            };
            this.e.at_end(new_test).continue_if(goes_on, &forwarded);
        });
        self.within(new_body, unit, mask, |this| {
            this.receive(body.arguments(), &passed, new_body.arguments(), unit);
            let yielded = this.emit_yielding(body, &inits, unit);
            this.e.at_end(new_body).yield_values(&yielded);
        });
        self.frame.add_loop(start..=self.now, false);
        self.now += 1;

        self.receive(op.results(), &passed, new.results(), unit);
        for (array, result) in moves(op.results(), &results) {
            self.define_stored(result, array);
        }
    }
}

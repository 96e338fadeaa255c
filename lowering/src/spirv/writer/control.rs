//! Branches and loops. Both sides are structured, so each maps to one construct, and what it carries to phis.

use super::{
    Held, Outcome, Writer, assembly::Id, body::ids, element_of, lanes::Lane, shape_of,
    storage::Address, unknown,
};
use crate::{foreign::address_space_of, lowered::loop_blocks, spirv::primitive::offset_type};
use loom_dialects::{Op, Scalar, Value};
use rspirv::spirv::{LoopControl, Op as Code, SelectionControl, Word};

/// An id that a phi can take, and its type.
type Part = (Word, Word);

/// The scalars in which a number crosses a join. Narrow elements stay packed, in fewer registers.
fn carrier(lanes: usize, element: Scalar) -> (usize, Scalar) {
    let bits = lanes * element.bits() as usize;
    match matches!(element.bits(), 8 | 16) && bits.is_multiple_of(32) {
        true => (bits / 32, Scalar::I32),
        false => (lanes, element),
    }
}

impl Writer<'_> {
    fn parts(&mut self, op: Op, values: impl Iterator<Item = Value>) -> Outcome<Vec<Part>> {
        let mut parts = Vec::new();
        for value in values {
            match self.held(op, value)?.clone() {
                Held::Matrix(id, ty, _) => parts.push((id, ty)),
                Held::Pointer(address) => {
                    let ty = self.body.ty(offset_type(address.space));
                    parts.push((self.total(address), ty));
                }
                Held::Lanes(lanes) => {
                    let element = element_of(op, value)?;
                    let carrier = carrier(lanes.len(), element).1;
                    let ty = self.body.ty(carrier);
                    let lanes = self.body.regroup(&lanes, [element.bits(), carrier.bits()]);
                    parts.extend(lanes.into_iter().map(|it| (self.body.get(it, carrier), ty)));
                }
            }
        }
        Ok(parts)
    }

    /// The inverse of [`Writer::parts`]. `like` has values of the same types.
    fn receive(&mut self, values: &[Value], like: &[Value], parts: &[Word]) {
        let mut parts = parts.iter().copied();
        for (value, like) in values.iter().zip(like) {
            let (ty, mut next) = (value.mlir_type(), || {
                parts.next().expect("each has its parts")
            });
            let held = match (address_space_of(ty), shape_of(ty), self.values.get(like)) {
                (Some(space), ..) => Held::Pointer(Address::at(space, next())),
                (_, Some((lanes, element)), _) => {
                    let (count, carrier) = carrier(lanes, element);
                    let lanes = Vec::from_iter((0..count).map(|_| Lane::whole(next(), carrier)));
                    Held::Lanes(
                        self.body
                            .regroup(&lanes, [carrier.bits(), element.bits()])
                            .into(),
                    )
                }
                (.., Some(&Held::Matrix(_, ty, element))) => Held::Matrix(next(), ty, element),
                _ => unreachable!("nothing else has parts"),
            };
            self.values.insert(*value, held);
        }
    }

    fn alias(
        &mut self,
        op: Op,
        values: impl Iterator<Item = Value>,
        sources: impl Iterator<Item = Value>,
    ) -> Outcome {
        for (value, source) in values.zip(sources) {
            let held = self.held(op, source)?.clone();
            self.values.insert(value, held);
        }
        Ok(())
    }

    fn start_block(&mut self, label: Word) {
        self.body.start_block(label);
        self.line = None;
    }

    /// Ends the block with a branch, and returns the labels of its arms and of where they join.
    pub(super) fn open_branch(&mut self, condition: Word) -> [Word; 3] {
        let [yes, no, join] = [(); 3].map(|()| self.body.assembly.id());
        (self.body).perform(
            Code::SelectionMerge,
            vec![Id(join), SelectionControl::NONE.into()],
        );
        self.body
            .perform(Code::BranchConditional, ids(&[condition, yes, no]));
        [yes, no, join]
    }

    pub(super) fn branch(&mut self, op: Op) -> Outcome {
        let condition = self.scalar(op, 0)?;
        if let Some(holds) = self.body.assembly.bits_of(condition) {
            let Some(taken) = op.region(usize::from(holds == 0)).entry() else {
                return Ok(());
            };
            let end = self.block(taken)?;
            return self.alias(op, op.results(), end.operands());
        }
        let (labels, mut arms, mut like) = (self.open_branch(condition), Vec::new(), Vec::new());
        for (region, label) in op.regions().zip(labels) {
            self.start_block(label);
            let mark = self.body.mark();
            let end = region.entry().map(|it| self.block(it)).transpose()?;
            like = Vec::from_iter(end.into_iter().flat_map(Op::operands));
            arms.push((
                self.parts(op, like.iter().copied())?,
                self.body.jump(labels[2]),
            ));
            self.body.forget(mark);
        }
        self.start_block(labels[2]);
        let phis = (arms[0].0.iter().zip(&arms[1].0)).map(|(yes, no)| {
            self.body
                .produce(Code::Phi, yes.1, ids(&[yes.0, arms[0].1, no.0, arms[1].1]))
        });
        let phis = Vec::from_iter(phis);
        self.receive(&Vec::from_iter(op.results()), &like, &phis);
        Ok(())
    }

    /// A loop whose `carried` values start as `starts`. `test` gives whether to go on, and `trip` the next parts.
    fn repeat(
        &mut self,
        (op, carried, starts): (Op, &[Value], &[Value]),
        test: impl FnOnce(&mut Self) -> Outcome<Word>,
        trip: impl FnOnce(&mut Self) -> Outcome<Vec<Part>>,
    ) -> Outcome {
        let parts = self.parts(op, starts.iter().copied())?;
        let [header, testing, running, latch, exit] = [(); 5].map(|()| self.body.assembly.id());
        let before = self.body.jump(header);
        self.start_block(header);
        let first = self.body.instructions.len();
        let phis = parts
            .iter()
            .map(|(id, ty)| self.body.produce(Code::Phi, *ty, ids(&[*id, before])));
        let phis = Vec::from_iter(phis);
        (self.body).perform(
            Code::LoopMerge,
            vec![Id(exit), Id(latch), LoopControl::NONE.into()],
        );
        self.body.jump(testing);

        // What the test computes is there after the loop too.
        self.start_block(testing);
        self.receive(carried, starts, &phis);
        let goes_on = test(self)?;
        self.body
            .perform(Code::BranchConditional, ids(&[goes_on, running, exit]));
        self.start_block(running);
        let mark = self.body.mark();
        for (index, (next, _)) in trip(self)?.into_iter().enumerate() {
            self.body.instructions[first + index]
                .operands
                .extend(ids(&[next, latch]));
        }
        self.body.forget(mark);
        self.body.jump(latch);
        self.start_block(latch);
        self.body.jump(header);
        self.start_block(exit);
        Ok(())
    }

    pub(super) fn counted_loop(&mut self, op: Op) -> Outcome {
        let body = op.region(0).entry().ok_or_else(|| unknown(op))?;
        let (carried, element) = (
            Vec::from_iter(body.arguments()),
            element_of(op, op.operand(0))?,
        );
        let starts = Vec::from_iter(op.operands().take(1).chain(op.operands().skip(3)));
        let (upper, step) = (self.scalar(op, 1)?, self.scalar(op, 2)?);
        let counter =
            |this: &mut Self| Outcome::Ok(this.body.get(this.lanes(op, carried[0])?[0], element));
        let below = match op.named_attr("unsignedCmp") {
            Some(_) => Code::ULessThan,
            None => Code::SLessThan,
        };
        let test = |this: &mut Self| {
            let counter = counter(this)?;
            Ok(this.body.compute(below, Scalar::I1, &[counter, upper]))
        };
        let trip = |this: &mut Self| {
            let (end, counter) = (this.block(body)?, counter(this)?);
            let next = (
                this.body.compute(Code::IAdd, element, &[counter, step]),
                this.body.ty(element),
            );
            Ok([vec![next], this.parts(op, end.operands())?].concat())
        };
        self.repeat((op, &carried, &starts), test, trip)?;
        self.alias(op, op.results(), body.arguments().skip(1))
    }

    pub(super) fn while_loop(&mut self, op: Op) -> Outcome {
        let [before, after] = loop_blocks(op);
        let (carried, starts) = (
            Vec::from_iter(before.arguments()),
            Vec::from_iter(op.operands()),
        );
        let test = |this: &mut Self| {
            let end = this.block(before)?;
            this.alias(op, after.arguments(), end.operands().skip(1))?;
            this.scalar(end, 0)
        };
        let trip = |this: &mut Self| {
            let end = this.block(after)?;
            this.parts(op, end.operands())
        };
        self.repeat((op, &carried, &starts), test, trip)?;
        self.alias(op, op.results(), after.arguments())
    }
}

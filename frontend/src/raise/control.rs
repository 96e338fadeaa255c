//! The `scf` dialect.

use super::{Raised, Raiser, type_of, unsupported};
use loom_dialects::{Attr, Builder, Field, Kind, Op, Ty};

impl Raiser {
    pub(super) fn control(&mut self, op: Op, name: &str) -> Raised {
        let mut operands = self.operands(op, 0)?;
        let new = match name {
            "for" if op.named_attr("unsignedCmp").is_some() => {
                return Err(unsupported(op, " with unsigned bounds"));
            }
            "for" => {
                let inits = operands.split_off(3);
                let bounds = Vec::from_iter(
                    operands
                        .iter()
                        .map(|it| self.convert_index(*it, &Ty::INDEX)),
                );
                self.build(Kind::ScfFor, &bounds)
                    .values(Field::Inits, inits)
            }
            "if" => self.build(Kind::ScfIf, &operands),
            "while" => self.b.op(Kind::ScfWhile).values(Field::Inits, operands),
            "index_switch" => return self.switch(op),
            "yield" => self.b.op(Kind::ScfYield).values(Field::Values, operands),
            "condition" => {
                let forwarded = operands.split_off(1);
                self.build(Kind::ScfCondition, &operands)
                    .values(Field::Values, forwarded)
            }
            _ => return Err(unsupported(op, "")),
        };
        let types: Raised<Vec<Ty>> = op.results().map(type_of).collect();
        let new = new.results(types?).finish();
        self.regions(op, new, 0..op.region_count())
    }

    /// MLIR has the default first and its cases in any order.
    fn switch(&mut self, op: Op) -> Raised {
        let keys = op
            .named_attr("cases")
            .and_then(Attr::i64s)
            .unwrap_or_default();
        let mut cases: Vec<(i64, usize)> = keys.into_iter().zip(1..).collect();
        cases.sort_unstable();
        let keys = Vec::from_iter(cases.iter().map(|case| op.ctx().int(case.0)));
        let types: Raised<Vec<Ty>> = op.results().map(type_of).collect();
        let new = (self.build(Kind::ScfSwitch, &self.operands(op, 0)?))
            .attr(Field::Cases, op.ctx().array(&keys))
            .regions(op.region_count())
            .results(types?);
        self.regions(op, new.finish(), cases.iter().map(|case| case.1).chain([0]))
    }

    /// Fills the regions of `new`, in order, from those of `op` at the given positions.
    fn regions(&mut self, op: Op, new: Op, positions: impl Iterator<Item = usize>) -> Raised {
        for (position, region) in positions.zip(new.regions()) {
            let Some(old) = op.region(position).entry() else {
                continue;
            };
            let (block, outer) = (region.add_empty_block(), self.b);
            self.b = Builder::at_end(block, op.loc());
            for argument in old.arguments() {
                let ty = type_of(argument)?;
                let counts = new.is(Kind::ScfFor) && argument.position() == 0;
                let own = op.ctx().ty(if counts { &Ty::INDEX } else { &ty });
                let own = self.convert_index(block.add_argument(own, argument.loc()), &ty);
                self.values.insert(argument, own);
            }
            self.b = outer;
            self.block(old, block)?;
        }
        self.replace(op, new);
        Ok(())
    }
}

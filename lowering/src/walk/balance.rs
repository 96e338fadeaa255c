//! Decides which factors of a loop the two halves of a wave of 64 read in two parts.
//!
//! That halves a factor's rounds in the banks of workgroup memory, and costs vector instructions to join
//! the parts. So it is done for as many factors as bring the two costs level. In a wave of 32 it costs
//! as much and saves half as much, which no kernel can afford.

use super::{Walk, element_of, lanes_of};
use loom_dialects::{
    Block, Field, Kind, Op, Region, Trait, Value,
    words::{Role, Space},
};
use loom_passes::{Facts, Uniformity};
use rustc_hash::FxHashSet;

const LANES: u32 = 64;
/// Costs are in cycles of one SIMD, and those of words are for one word in each lane.
const PRODUCT: usize = 32;
const COMPUTED_WORD: usize = 2;
/// Two rounds of banks that two SIMDs share, and half as much again for conflicts and pauses.
const ACCESSED_WORD: usize = 6;
/// An exchange and two selections for each two words.
const JOINED_WORD: usize = 2;

fn words(value: Value) -> usize {
    (lanes_of(&value.ty()).unwrap_or(1) * element_of(value).bits() as usize).div_ceil(32)
}

fn is_loop(op: Op) -> bool {
    op.is(Kind::ScfFor) || op.is(Kind::ScfWhile)
}

/// What one trip costs, without its inner loops.
#[derive(Default)]
struct Trip {
    computing: usize,
    accessing: usize,
    factors: Vec<Op>,
}

impl Trip {
    fn add(&mut self, block: Block, facts: &Facts) {
        let is_data = |it: &Value| {
            it.ty().element().is_some_and(|it| !it.is_address()) && it.ty().as_view().is_none()
        };
        for op in block.ops().filter(|it| !is_loop(*it)) {
            op.regions()
                .filter_map(Region::entry)
                .for_each(|it| self.add(it, facts));
            let data = (op.optional(Field::Value).or(op.results().next())).filter(is_data);
            let Some(data) = data else { continue };
            if op.is(Kind::VectorMma) {
                self.computing += PRODUCT;
            } else if op.lanewise().is_some() && facts.uniformity(data) == Uniformity::Varying {
                self.computing += COMPUTED_WORD * words(data);
            } else if (op.has(Trait::Reads) || op.has(Trait::Writes))
                && (op.optional(Field::View))
                    .is_some_and(|it| facts.memory(it).space == Space::Workgroup)
            {
                self.accessing += ACCESSED_WORD * words(data);
                let is_factor = op.is(Kind::VectorFragmentLoad) && !Role::of(op).is_accumulator();
                self.factors.extend(is_factor.then_some(op));
            }
        }
    }

    /// They are spread evenly, so that each stretch of the trip is level too.
    fn halved(self) -> FxHashSet<Op> {
        let gain = |op: &Op| (ACCESSED_WORD / 2 + JOINED_WORD) * words(op.result(0));
        let most: usize = self.factors.iter().map(gain).sum();
        let wanted = self.accessing.saturating_sub(self.computing).min(most);
        let count = self.factors.len();
        let chosen = |index: usize| index * wanted / most.max(1);
        let numbers = (0..count).filter(|it| chosen(it + 1) > chosen(*it));
        numbers.map(|it| self.factors[it]).collect()
    }
}

impl Walk<'_> {
    /// `load` gives a factor, of which each half of a wave holds a copy.
    pub(super) fn is_read_in_halves(&mut self, load: Op) -> bool {
        let outer = || std::iter::successors(load.parent(), |it| it.parent());
        let scope = outer().find(|it| is_loop(*it) || it.has(Trait::Symbol));
        let Some(scope) = scope.filter(|_| self.kernel.subgroup_size() == LANES) else {
            return false;
        };
        let facts = &self.facts;
        let halved = self.halved.entry(scope).or_insert_with(|| {
            let mut trip = Trip::default();
            scope
                .regions()
                .filter_map(Region::entry)
                .for_each(|it| trip.add(it, facts));
            trip.halved()
        });
        halved.contains(&load)
    }
}

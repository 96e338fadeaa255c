//! Decides for which factors in workgroup memory the lanes of a loop share the load.
//!
//! Sharing saves rounds in the banks, and costs vector instructions, which on RDNA take turns with the
//! products. So it is done for as many factors as bring the two costs level, the strided ones first.

use super::{Lowered, Walk, element_of, lanes_of};
use loom_dialects::{
    Block, Field, Kind, Op, Region, Trait, Value,
    words::{Role, Space},
};
use loom_passes::Uniformity;
use loom_processors::MatrixUnit;
use rustc_hash::FxHashSet;

/// Costs are in cycles of one SIMD. Those of words are for one word in each of 32 lanes.
const RDNA3_PRODUCT: usize = 32;
const LATER_PRODUCT: usize = 16;
const COMPUTED_WORD: usize = 1;
/// A round of banks that two SIMDs share, and half as much again for conflicts and pauses.
const ACCESSED_WORD: usize = 3;
const TRANSPOSED_WORD: usize = 2;
const JOINED_WORD: usize = 1;

fn is_loop(op: Op) -> bool {
    op.is(Kind::ScfFor) || op.is(Kind::ScfWhile)
}

/// What one trip costs, without its inner loops.
#[derive(Default)]
struct Trip {
    computing: usize,
    accessing: usize,
    /// The strided factors and the others, each with how much sharing it narrows the gap.
    factors: [Vec<(Op, usize)>; 2],
}

impl Trip {
    /// They are spread evenly, so that each stretch of the trip is level too.
    fn shared(self) -> FxHashSet<Op> {
        let (mut gap, mut shared) = (
            self.accessing.saturating_sub(self.computing),
            FxHashSet::default(),
        );
        for factors in self.factors {
            let most = factors.iter().map(|it| it.1).sum::<usize>().max(1);
            let wanted = gap.min(most);
            let before = |index: usize| (index * wanted + most / 2) / most;
            let numbers = (0..factors.len()).filter(|it| before(it + 1) > before(*it));
            shared.extend(numbers.map(|it| factors[it].0));
            gap -= wanted;
        }
        shared
    }
}

impl Walk<'_> {
    /// Whether a factor's elements in one lane lie apart. `None` if its view is not lowered yet.
    fn is_strided(&self, load: Op) -> Option<bool> {
        let Lowered::View(view) = self.values.get(&load.value(Field::View))? else {
            return None;
        };
        let along = view
            .strides
            .iter()
            .nth_back(usize::from(Role::of(load) == Role::Rhs))?;
        Some(along.as_constant() != Some(1))
    }

    /// A factor whose view comes later is taken to be like `first`.
    fn add_costs(&self, block: Block, first: Op, trip: &mut Trip) {
        let halves = self.kernel.subgroup_size() as usize / 32;
        let is_rdna3 = self.kernel.processor.matrix == Some(MatrixUnit::Wmma11);
        let is_data = |it: &Value| {
            it.ty().element().is_some_and(|it| !it.is_address()) && it.ty().as_view().is_none()
        };
        for op in block.ops().filter(|it| !is_loop(*it)) {
            (op.regions().filter_map(Region::entry)).for_each(|it| self.add_costs(it, first, trip));
            let data = (op.optional(Field::Value).or(op.results().next())).filter(is_data);
            let Some(data) = data else { continue };
            let lanes = lanes_of(&data.ty()).unwrap_or(1);
            let words = halves * (lanes * element_of(data).bits() as usize).div_ceil(32);
            let is_staged = (op.has(Trait::Reads) || op.has(Trait::Writes))
                && (op.optional(Field::View))
                    .is_some_and(|it| self.facts.memory(it).space == Space::Workgroup);
            let is_factor = op.is(Kind::VectorFragmentLoad) && !Role::of(op).is_accumulator();
            if op.is(Kind::VectorMma) {
                trip.computing += if is_rdna3 {
                    RDNA3_PRODUCT
                } else {
                    LATER_PRODUCT
                };
            } else if op.lanewise().is_some() && self.facts.uniformity(data) == Uniformity::Varying
            {
                trip.computing += COMPUTED_WORD * words;
            } else if is_staged
                && is_factor
                && self.is_strided(op).or(self.is_strided(first)) == Some(true)
            {
                let bytes = op
                    .value(Field::View)
                    .ty()
                    .element()
                    .map_or(4, |it| it.bytes() as usize);
                let plain = ACCESSED_WORD * words * 4usize.div_ceil(bytes);
                let shared = ACCESSED_WORD * words / if is_rdna3 { 2 * halves } else { 1 };
                trip.accessing += plain;
                trip.factors[0].push((op, plain - shared + TRANSPOSED_WORD * words));
            } else if is_staged {
                trip.accessing += ACCESSED_WORD * words;
                // In a wave of 32, joining costs as much as in one of 64, and saves half as much.
                let gain = ACCESSED_WORD * words / 2 + JOINED_WORD * words;
                trip.factors[1]
                    .extend((is_factor && is_rdna3 && halves == 2).then_some((op, gain)));
            }
        }
    }

    /// `load` gives a factor from workgroup memory.
    pub(super) fn gains_by_sharing(&mut self, load: Op) -> bool {
        let mut outer = std::iter::successors(load.parent(), |it| it.parent());
        let Some(scope) = outer.find(|it| is_loop(*it) || it.has(Trait::Symbol)) else {
            return false;
        };
        if !self.shared_loads.contains_key(&scope) {
            let mut trip = Trip::default();
            (scope.regions().filter_map(Region::entry))
                .for_each(|it| self.add_costs(it, load, &mut trip));
            self.shared_loads.insert(scope, trip.shared());
        }
        self.shared_loads[&scope].contains(&load)
    }
}

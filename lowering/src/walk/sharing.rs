//! Loads of a factor in which the lanes share the work, and then exchange what they have read.
//!
//! Two things make the plain load costly. If a lane's elements lie in different rows of memory, each is
//! a load of its own: neighbouring lanes then read whole words, and transpose them. And on RDNA3 every 16
//! lanes hold the whole factor, so it is read two or four times: each group of lanes then reads a part.

use super::{Walk, memory::View};
use crate::{
    emit::{
        Emitter,
        machine::{AddressSpace, Coordinate},
    },
    matrix::{Layout, Position},
};
use loom_dialects::{Flags, Kind, Op, Scalar, Value, words::IntPredicate::Eq};
use loom_processors::MatrixUnit;

const WORD_BYTES: usize = 4;

/// Who reads what.
struct Sharing {
    /// The elements as the lanes read them.
    read: Layout,
    /// How many of the lowest bits of the lane's number change places with those of the element's.
    transposed: u32,
    /// The bits of the lane's number that choose a part, the one for the smallest parts first.
    parting: Vec<usize>,
}

fn sum([a, b]: Position, [c, d]: Position) -> Position {
    [a + c, b + d]
}

impl Sharing {
    /// `None` unless an element's position is the sum of a step for each bit of its number.
    fn of(layout: &Layout, transposed: u32, parting: Vec<usize>) -> Option<Self> {
        let elements = Vec::from_iter(layout.elements.iter().flatten().copied());
        let is_sum = |index: usize| {
            let lowest = index & index.wrapping_neg();
            elements[index] == sum(elements[lowest], elements[index - lowest])
        };
        (elements.len().is_power_of_two() && (0..elements.len()).all(is_sum)).then_some(())?;

        let (part, across) = (elements.len() >> parting.len(), layout.lane_bits[0]);
        let mut lane_bits = layout.lane_bits.clone();
        for bit in 0..transposed as usize {
            (lane_bits[bit] == across.map(|it| it << bit)).then_some(())?;
            lane_bits[bit] = elements[1 << bit];
        }
        for (level, bit) in parting.iter().enumerate() {
            lane_bits[*bit] = elements[part << level];
        }
        let position = |index: usize| {
            let inner = index % (1 << transposed);
            Some(sum(
                elements[index - inner],
                across.map(|it| it * inner as i64),
            ))
        };
        let elements = (0..part).map(position).collect();
        Some(Self {
            read: Layout {
                elements,
                lane_bits,
            },
            transposed,
            parting,
        })
    }
}

/// Whether a step by `position` leads to the next element in memory.
fn is_adjacent(view: &View, [row, column]: Position) -> bool {
    let [down, across] = view.strides.last_chunk().expect("a tile has two axes");
    down.times(row).plus(&across.times(column)).as_constant() == Some(1)
}

impl Walk<'_> {
    /// The elements of a factor without the padding, if the lanes gain by sharing the load.
    pub(super) fn load_together(
        &mut self,
        e: &Emitter,
        op: Op,
        view: &View,
        layout: &Layout,
    ) -> Option<Value> {
        let is_plain = self.sanitizer.is_none() && !op.flags().has(Flags::VOLATILE);
        // An exchange would wait for a load that is meant for a later trip.
        let ends_trip =
            |it: Op| it.is(Kind::ScfYield) && it.parent().is_some_and(|it| it.is(Kind::ScfFor));
        let is_ahead = view.buffer.space == AddressSpace::Global
            && op.result(0).uses().any(|it| ends_trip(it.0));
        (is_plain && self.converged && !is_ahead).then_some(())?;
        let sharing = self.sharing(e, op, view, layout)?;
        // The lanes should all name one tile. If they may not, each still gets what it names.
        self.lanes_agree_on(op.operands()).then_some(())?;
        let positions = self.tile_positions(e, view, &sharing.read, &self.subscripts(op));
        let bytes = view.element.bytes() as usize;
        let starts = positions.iter().step_by(WORD_BYTES / bytes);
        // Workgroup memory gives a word at once only if it is aligned.
        if view.buffer.space != AddressSpace::Global
            && starts
                .into_iter()
                .any(|it| view.alignment_at(it) < WORD_BYTES as u64)
        {
            return None;
        }
        let loaded = self.load_elements(e, op, view, &positions);
        let count = positions.len() * bytes / WORD_BYTES;
        let mut words = e.scalars(e.bitcast(loaded, e.vector_ty(count, Scalar::I32)));

        let lane = self.coordinate(e, Coordinate::Lane);
        let lane = self.integers.low_word(e, &lane);
        // For a comparison with zero, LLVM would search the uses of all the earlier ones.
        let has_bit = |bit: usize| e.cmpi(Eq, e.andi(lane, e.i32(1 << bit)), e.i32(1 << bit));
        let exchanged = |word, bit: usize| {
            (e.machine().shuffle_xor(e, word, 1 << bit)).expect("the exchange is cheap")
        };
        for bit in 0..sharing.transposed as usize {
            // A lane keeps the bytes whose place agrees with its bit, and takes the others' opposites.
            let span = (bytes << bit) as i64;
            let [clear, set] = [0, span].map(|kept| {
                let source = |byte: i64| {
                    if byte & span == kept {
                        byte
                    } else {
                        4 + (byte ^ span)
                    }
                };
                e.i32((0..4).map(|byte| source(byte) << (8 * byte)).sum())
            });
            let selectors = e.select(has_bit(bit), set, clear);
            for word in &mut words {
                *word = (e.machine()).permute_bytes(e, [exchanged(*word, bit), *word, selectors]);
            }
        }
        for bit in sharing.parting {
            let others = Vec::from_iter(words.iter().map(|it| exchanged(*it, bit)));
            let is_second = has_bit(bit);
            let pairs = || words.iter().zip(&others);
            let first = pairs().map(|(own, other)| e.select(is_second, *other, *own));
            let second = pairs().map(|(own, other)| e.select(is_second, *own, *other));
            words = first.chain(second).collect();
        }
        let lanes = words.len() * WORD_BYTES / bytes;
        let whole = e.vector_of(&words);
        Some(e.bitcast(whole, e.vector_ty(lanes, view.element)))
    }

    fn sharing(&mut self, e: &Emitter, op: Op, view: &View, layout: &Layout) -> Option<Sharing> {
        let (cheap, bytes) = (e.machine().cheap_exchanges(), view.element.bytes() as usize);
        let words = layout.elements.iter().flatten().count() * bytes / WORD_BYTES;
        (cheap != 0 && bytes <= WORD_BYTES && words > 0).then_some(())?;
        // Other processors that stand in for RDNA3 use only a lane's own part.
        let has_copies = e.machine().signature().layouts.unit == Some(MatrixUnit::Wmma11);
        let copying = (0..layout.lane_bits.len())
            .filter(|bit| has_copies && layout.lane_bits[*bit] == [0, 0] && cheap >> bit & 1 == 1);
        let mut copying = Vec::from_iter(copying.take(words.ilog2() as usize));
        // Lanes that the banks serve together then read the same part, and the costliest exchange, that
        // between the halves of a wave, has the fewest words.
        copying.reverse();
        let transposed = match is_adjacent(view, (*layout.elements.get(1)?)?) {
            true => {
                copying.truncate(usize::from(view.buffer.space == AddressSpace::Workgroup));
                0
            }
            false if is_adjacent(view, layout.lane_bits[0]) => (WORD_BYTES / bytes).ilog2(),
            false => return None,
        };
        (transposed > 0 || !copying.is_empty()).then_some(())?;
        // CDNA's vector instructions run beside its products.
        let is_free = self
            .kernel
            .processor
            .matrix
            .is_some_and(|it| it.mnemonic() == "mfma");
        (view.buffer.space != AddressSpace::Workgroup || is_free || self.gains_by_sharing(op))
            .then_some(())?;
        Sharing::of(layout, transposed, copying)
    }
}

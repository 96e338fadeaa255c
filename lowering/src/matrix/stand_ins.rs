//! Which of RDNA3's instructions another unit can stand in for. A CPU that imitates the unit has them too.

use super::{Layouts, MatrixInstruction, Operand, instructions_of};
use loom_dialects::Scalar;
use loom_processors::MatrixUnit;

/// The rows of a product, and the lanes that hold one each.
pub const SIDE: i64 = 16;

/// The instruction of `unit` that does the work of `borrowed`. It may be deeper, and sum in `f32`.
pub fn stand_in(
    borrowed: &MatrixInstruction,
    unit: Option<MatrixUnit>,
    lanes: u32,
) -> Option<MatrixInstruction> {
    let run_bits = borrowed.k * SIDE / i64::from(lanes) * i64::from(borrowed.format.bits());
    let own = instructions_of(unit, lanes).into_iter().filter(|it| {
        let is_wider = borrowed.accumulator.is_float() && it.accumulator == Scalar::F32;
        (it.m, it.n, it.format) == (SIDE, SIDE, borrowed.format)
            && it.k >= borrowed.k
            && (it.accumulator == borrowed.accumulator || is_wider)
    });
    let nearest = own.min_by_key(|it| (it.k, it.accumulator != borrowed.accumulator));
    nearest.filter(|_| run_bits % 32 == 0)
}

impl Layouts {
    /// RDNA3's instructions that the unit can stand in for, if the kernel was written for those.
    pub fn borrowed(&self, lanes: u32) -> Vec<MatrixInstruction> {
        let written_for = self
            .written_for
            .filter(|it| *it == MatrixUnit::Wmma11 && Some(*it) != self.unit);
        let adapt = |mut borrowed: MatrixInstruction| {
            let own = stand_in(&borrowed, self.unit, lanes)?;
            if self.are_hidden {
                // A deeper instruction has longer runs, of which these are the start.
                let shortened = |role: Operand, k_axis: usize| {
                    let mut layout = own.layout(role).clone();
                    layout
                        .elements
                        .truncate(layout.elements.len() * borrowed.k as usize / own.k as usize);
                    layout
                        .lane_bits
                        .iter_mut()
                        .for_each(|step| step[k_axis] /= own.k / borrowed.k);
                    layout
                };
                let sums = own.layout(Operand::Accumulator).clone();
                borrowed.rearrange([shortened(Operand::Lhs, 1), shortened(Operand::Rhs, 0), sums]);
            }
            borrowed.has_integer_modes = own.has_integer_modes;
            Some(borrowed)
        };
        instructions_of(written_for, lanes)
            .into_iter()
            .filter_map(adapt)
            .collect()
    }
}

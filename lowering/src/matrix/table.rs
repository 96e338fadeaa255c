//! The matrix instructions of each generation of hardware.

use super::{Format, Layout, MatrixInstruction, Position};
use loom_dialects::Scalar;
use loom_processors::MatrixUnit;

/// A generation of matrix hardware, whose instructions the table lists.
#[derive(Clone, Copy)]
pub(super) struct Table(pub MatrixUnit);

impl Table {
    /// Rows of `(m, k, format, accumulator)`. AMD's results are square.
    fn shapes(self) -> Vec<(i64, i64, Format, Scalar)> {
        use Format::*;
        use Scalar as S;
        let wmma = [
            (16, 16, F16, S::F32),
            (16, 16, BF16, S::F32),
            (16, 16, F16, S::F16),
            (16, 16, BF16, S::BF16),
            (16, 16, I8, S::I32),
        ];
        let mfma = [
            (16, 16, F16, S::F32),
            (32, 8, F16, S::F32),
            (16, 16, BF16, S::F32),
            (32, 8, BF16, S::F32),
            (16, 4, F32, S::F32),
            (32, 2, F32, S::F32),
        ];
        let bytes = [(16, 32, I8, S::I32), (32, 16, I8, S::I32)];
        let doubled = [
            (16, 32, F16, S::F32),
            (32, 16, F16, S::F32),
            (16, 32, BF16, S::F32),
            (32, 16, BF16, S::F32),
            (16, 64, I8, S::I32),
            (32, 32, I8, S::I32),
            (16, 32, F8, S::F32),
            (32, 16, F8, S::F32),
        ];
        match self.0 {
            MatrixUnit::Wmma11 => [&wmma[..], &[(16, 16, I4, S::I32)]].concat(),
            MatrixUnit::Wmma12 => {
                let more = [
                    (16, 16, I4, S::I32),
                    (16, 32, I4, S::I32),
                    (16, 16, F8, S::F32),
                ];
                [&wmma[..], &more].concat()
            }
            MatrixUnit::Wmma125 => vec![(16, 32, F16, S::F32), (16, 32, BF16, S::F32)],
            MatrixUnit::Mfma2 => [&mfma[..], &[(16, 16, I8, S::I32), (32, 8, I8, S::I32)]].concat(),
            // Its 8-bit floats are the FNUZ formats, which Loom has no type for.
            MatrixUnit::Mfma3 => [&mfma[..], &bytes].concat(),
            MatrixUnit::Mfma4 => [&mfma[..], &bytes, &doubled].concat(),
            MatrixUnit::Mma => vec![
                (16, 16, F16, S::F32),
                (16, 16, BF16, S::F32),
                (16, 16, F16, S::F16),
                (16, 32, I8, S::I32),
            ],
            MatrixUnit::Cooperative => {
                let halves = [(8, 8), (8, 16), (16, 16)]
                    .into_iter()
                    .flat_map(|(side, k)| [S::F32, S::F16].map(|sums| (side, k, F16, sums)));
                let bytes = [(8, 8), (8, 32), (16, 16), (16, 32)];
                Vec::from_iter(halves.chain(bytes.map(|(side, k)| (side, k, I8, S::I32))))
            }
        }
    }

    pub fn instructions(self, subgroup_size: u32) -> Vec<MatrixInstruction> {
        let lanes = i64::from(subgroup_size);
        (self.shapes().into_iter())
            .filter_map(|(side, k, format, accumulator)| {
                if self.0 == MatrixUnit::Mma {
                    return (lanes == 32).then(|| warp_instruction(k, format, accumulator));
                }
                match self.0 {
                    MatrixUnit::Cooperative => lanes == side,
                    _ => lanes >= 32,
                }
                .then_some(())?;
                let lhs = self.factor_layout(side, k, lanes);
                // A lane's share of a factor is whole registers.
                let fits = (lhs.elements.len() as u32 * format.bits()).is_multiple_of(32);
                let rhs = transposed(&lhs);
                fits.then(|| MatrixInstruction {
                    unit: self.0,
                    m: side,
                    n: side,
                    k,
                    format,
                    accumulator,
                    has_integer_modes: self.0.has_integer_modes(),
                    layouts: [lhs, rhs, self.accumulator_layout(side, accumulator, lanes)],
                })
            })
            .collect()
    }

    /// The left factor. The low bits of the lane give the row, and the others a run of columns.
    fn factor_layout(self, side: i64, k: i64, lanes: i64) -> Layout {
        let (run, step) = match self.0 {
            MatrixUnit::Wmma11 => (k, 0),
            _ => (k * side / lanes, k * side / lanes),
        };
        Layout {
            elements: (0..run).map(|column| Some([0, column])).collect(),
            lane_bits: (steps(side, [1, 0]).chain(steps(lanes / side, [0, step]))).collect(),
        }
    }

    /// The low bits of the lane give the column.
    fn accumulator_layout(self, side: i64, element: Scalar, lanes: i64) -> Layout {
        let (count, groups) = (side * side / lanes, lanes / side);
        let row = |index: i64| match self.0 {
            MatrixUnit::Wmma11 => index * groups,
            MatrixUnit::Wmma12 | MatrixUnit::Wmma125 => index,
            _ => index / 4 * 4 * groups + index % 4,
        };
        let group_steps: Vec<Position> = match self.0 {
            MatrixUnit::Wmma11 => steps(groups, [1, 0]).collect(),
            MatrixUnit::Wmma12 | MatrixUnit::Wmma125 => {
                [[8, 0], [4, 0]][..groups.ilog2() as usize].to_vec()
            }
            _ => steps(groups, [4, 0]).collect(),
        };
        // RDNA3 keeps a 16-bit sum in the low half of each register.
        let padding = usize::from(self.0 == MatrixUnit::Wmma11 && element.bits() == 16);
        Layout {
            elements: (0..count)
                .flat_map(|index| [Some([row(index), 0]), None].into_iter().take(1 + padding))
                .collect(),
            lane_bits: steps(side, [0, 1]).chain(group_steps).collect(),
        }
    }
}

/// `mma.sync.m16n8kK`. Each four lanes share a row of A and C, or a column of B, a word at a time.
fn warp_instruction(k: i64, format: Format, accumulator: Scalar) -> MatrixInstruction {
    let layout = |run: i64, starts: &[Position]| Layout {
        elements: (starts.iter())
            .flat_map(|&[row, column]| (0..run).map(move |index| Some([row, column + index])))
            .collect(),
        lane_bits: steps(4, [0, run]).chain(steps(8, [1, 0])).collect(),
    };
    let (word, half) = (i64::from(32 / format.bits()), k / 2);
    MatrixInstruction {
        unit: MatrixUnit::Mma,
        m: 16,
        n: 8,
        k,
        format,
        accumulator,
        has_integer_modes: MatrixUnit::Mma.has_integer_modes(),
        layouts: [
            layout(word, &[[0, 0], [8, 0], [0, half], [8, half]]),
            transposed(&layout(word, &[[0, 0], [0, half]])),
            layout(2, &[[0, 0], [8, 0]]),
        ],
    }
}

/// The weights of the bits of a number below `count`, whose unit is `step`.
fn steps(count: i64, step: Position) -> impl Iterator<Item = Position> {
    (0..count.ilog2()).map(move |bit| step.map(|part| part << bit))
}

fn transposed(layout: &Layout) -> Layout {
    let swap = |[row, column]: Position| [column, row];
    Layout {
        elements: layout.elements.iter().map(|it| it.map(swap)).collect(),
        lane_bits: layout.lane_bits.iter().copied().map(swap).collect(),
    }
}

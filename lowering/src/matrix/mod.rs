//! Matrix instructions as data: their shapes, their formats, and which lane holds what. Every
//! device reads these tables, so a kernel is checked on the CPU with its own target's layout.

mod stand_ins;
mod table;

pub use stand_ins::{SIDE, stand_in};

use loom_dialects::{Scalar, Value, words::Role};
use loom_processors::MatrixUnit;

/// An instruction reads and writes its accumulator in one layout, so two roles share that operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Lhs,
    Rhs,
    Accumulator,
}

impl From<Role> for Operand {
    fn from(role: Role) -> Self {
        match role {
            Role::Lhs => Self::Lhs,
            Role::Rhs => Self::Rhs,
            Role::Init | Role::Result => Self::Accumulator,
        }
    }
}

/// What the elements of a factor are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    F32,
    F16,
    BF16,
    /// OCP E4M3 or E5M2.
    F8,
    I8,
    I4,
}

impl Format {
    /// That of factors which hold one element in each lane of their vector.
    pub fn of(element: Scalar) -> Option<Self> {
        match element {
            Scalar::F32 => Some(Self::F32),
            Scalar::F16 => Some(Self::F16),
            Scalar::BF16 => Some(Self::BF16),
            Scalar::F8E4M3 | Scalar::F8E5M2 => Some(Self::F8),
            Scalar::I8 => Some(Self::I8),
            _ => None,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::F32 => 32,
            Self::F16 | Self::BF16 => 16,
            Self::F8 | Self::I8 => 8,
            Self::I4 => 4,
        }
    }
}

/// A row and a column.
pub type Position = [i64; 2];

/// Where the elements of a fragment lie in its matrix. Element `e` of lane `L` is at
/// `elements[e]`, plus `lane_bits[b]` for each bit `b` that is set in `L`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// `None` for padding. Packed elements count one by one, from the low end of the first word.
    pub elements: Vec<Option<Position>>,
    pub lane_bits: Vec<Position>,
}

impl Layout {
    pub fn position(&self, lane: usize, element: usize) -> Option<Position> {
        let set = (self.lane_bits.iter().enumerate()).filter(|(bit, _)| lane >> bit & 1 == 1);
        Some(
            set.fold(self.elements[element]?, |[row, column], (_, step)| {
                [row + step[0], column + step[1]]
            }),
        )
    }
}

/// `D = A x B + C`, where A is `m` by `k` and B is `k` by `n`.
#[derive(Clone, Debug)]
pub struct MatrixInstruction {
    pub unit: MatrixUnit,
    pub m: i64,
    pub n: i64,
    pub k: i64,
    pub format: Format,
    pub accumulator: Scalar,
    /// Whether integer factors may be unsigned, and integer sums may saturate.
    pub has_integer_modes: bool,
    layouts: [Layout; 3],
}

impl MatrixInstruction {
    pub fn layout(&self, role: Operand) -> &Layout {
        &self.layouts[role as usize]
    }

    /// Gives it other layouts, by role. Each is padded to the length of the one that it replaces.
    pub fn rearrange(&mut self, layouts: [Layout; 3]) {
        for (old, mut new) in self.layouts.iter_mut().zip(layouts) {
            new.elements.resize(old.elements.len(), None);
            *old = new;
        }
    }

    /// The rows and columns of the matrix in a role.
    pub fn shape(&self, role: Operand) -> Position {
        match role {
            Operand::Lhs => [self.m, self.k],
            Operand::Rhs => [self.k, self.n],
            Operand::Accumulator => [self.m, self.n],
        }
    }
}

/// The instructions of a generation of hardware at one subgroup size. With no such hardware there are none.
pub fn instructions_of(unit: Option<MatrixUnit>, subgroup_size: u32) -> Vec<MatrixInstruction> {
    unit.map_or_else(Vec::new, |unit| {
        table::Table(unit).instructions(subgroup_size)
    })
}

/// Whose instructions, and so whose lane layouts, a kernel has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layouts {
    pub unit: Option<MatrixUnit>,
    /// The unit that a retargeted kernel was written for. It keeps those layouts, or has none.
    pub written_for: Option<MatrixUnit>,
    /// Nothing that the kernel computes depends on which lane holds what.
    pub are_hidden: bool,
}

impl Layouts {
    pub fn instructions(&self, subgroup_size: u32) -> Vec<MatrixInstruction> {
        let mut instructions = instructions_of(self.unit, subgroup_size);
        if self.written_for.is_some() && !self.are_hidden {
            let original = instructions_of(self.written_for, subgroup_size);
            instructions.retain(|it| original.iter().any(|other| other.layouts == it.layouts));
        }
        instructions
    }
}

/// One use of an instruction.
#[derive(Debug)]
pub struct Product<'a> {
    pub instruction: &'a MatrixInstruction,
    /// Vectors of the format's type. The 8-bit and 4-bit formats are packed into `i32` lanes.
    pub factors: [Value; 2],
    /// For each factor: an integer format is unsigned, or an 8-bit float is E5M2.
    pub alternate: [bool; 2],
    pub accumulator: Value,
    /// Integer sums saturate instead of wrapping.
    pub saturate: bool,
}

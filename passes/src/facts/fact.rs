//! What is known about one value.

use super::range::{LARGEST_DIVISOR, Range, lcm};
use loom_dialects::{
    Attr, Op, Scalar, Value,
    words::{Role, Space},
};
use num_integer::gcd;
use smallvec::SmallVec;

/// Which invocations agree on a value, among those that execute its definition together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Uniformity {
    Workgroup,
    Subgroup,
    Varying,
}

/// Where a buffer or a view lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    pub space: Space,
    /// The argument or the allocation that holds it.
    pub root: Option<Value>,
    /// A power of two that divides the address of its first byte.
    pub alignment: u64,
    /// A power of two that divides the distance of its first byte from that of the argument or the
    /// allocation that holds it.
    pub grain: u64,
    /// Whether it overlaps nothing that has another root and this mark too.
    pub noalias: bool,
}

impl Memory {
    pub(crate) const UNKNOWN: Self = Self {
        space: Space::Unknown,
        root: None,
        alignment: 1,
        grain: 1,
        noalias: false,
    };

    /// Whether a write to one may be seen through the other.
    pub fn may_alias(self, other: Self) -> bool {
        let class = |it: Self| match it.space {
            Space::Global | Space::Constant => Some(Space::Global),
            Space::Workgroup | Space::Private => Some(it.space),
            _ => None,
        };
        let are_apart = class(self).zip(class(other)).is_some_and(|(a, b)| a != b);
        let is_constant = self.space == Space::Constant || other.space == Space::Constant;
        !(are_apart || is_constant || (self.noalias && other.noalias && self.root != other.root))
    }

    fn join(self, other: Self) -> Self {
        let root = self.root.filter(|_| self.root == other.root);
        Self {
            space: match (self.space, other.space) {
                (a, b) if a == b => a,
                (a, b) if a.is_global() && b.is_global() => Space::Global,
                _ => Space::Unknown,
            },
            root,
            alignment: self.alignment.min(other.alignment),
            grain: self.grain.min(other.grain),
            noalias: root.is_some() && self.noalias && other.noalias,
        }
    }
}

/// The matrix that a vector is one lane's share of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fragment {
    pub role: Role,
    pub blocks: i64,
    pub rows: i64,
    pub columns: i64,
    pub schema: Option<Attr>,
    /// An op that gave the role, for its named operands and its location.
    pub origin: Op,
}

impl Fragment {
    fn join(self, other: Self) -> Option<Self> {
        let shape = |it: Self| (it.blocks, it.rows, it.columns, it.schema);
        let role = match (self.role, other.role) {
            (a, b) if a == b => a,
            (a, b) if a.is_accumulator() && b.is_accumulator() => Role::Result,
            _ => return None,
        };
        (shape(self) == shape(other)).then_some(Self { role, ..self })
    }
}

/// The facts that only some types have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Detail {
    None,
    Memory(Memory),
    /// The null buffer, which may stand beside any memory.
    Null,
    Fragment(Fragment),
    /// Fragments that disagree have met.
    MixedFragments,
    Encoding(Attr),
}

impl Detail {
    /// A role says how lanes are read and promises nothing of their values, so a plain vector that
    /// meets a fragment takes its role. Real accumulators start as plain zeros.
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Memory(a), Self::Memory(b)) => Self::Memory(a.join(b)),
            (Self::Fragment(a), Self::Fragment(b)) => {
                a.join(b).map_or(Self::MixedFragments, Self::Fragment)
            }
            (Self::MixedFragments, _) | (_, Self::MixedFragments) => Self::MixedFragments,
            (Self::Null, kept) | (kept, Self::Null) => kept,
            (kept @ Self::Fragment(_), _) | (_, kept @ Self::Fragment(_)) => kept,
            _ if self == other => self,
            _ => Self::None,
        }
    }
}

/// Properties that an interval cannot express, as a set of bits.
pub(crate) mod marks {
    pub const NON_ZERO: u8 = 1;
    pub const POWER_OF_TWO: u8 = 2;
    pub const NOT_NAN: u8 = 4;
    pub const NOT_INF: u8 = 8;
}

/// The value minus `other` lies in `gap`. An end of `gap` at the limit of `i64` says nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bound {
    pub other: Value,
    pub gap: Range,
}

/// The most bounds that a fact keeps, so that each query takes constant time.
const MAX_BOUNDS: usize = 6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fact {
    /// For a vector, this and the divisor hold of every lane.
    pub range: Range,
    /// 0 if the value is zero.
    pub divisor: u64,
    pub marks: u8,
    pub uniformity: Uniformity,
    /// The value is exactly an earlier one, which has no anchor itself, plus a constant.
    pub anchor: Option<(Value, i64)>,
    /// Each is relative to a value that has no anchor.
    pub bounds: SmallVec<[Bound; 1]>,
    pub detail: Detail,
}

impl Fact {
    pub fn within(range: Range) -> Self {
        Self {
            range,
            divisor: range.constant().map_or(1, i64::unsigned_abs),
            marks: 0,
            uniformity: Uniformity::Workgroup,
            anchor: None,
            bounds: SmallVec::new(),
            detail: Detail::None,
        }
    }

    pub fn exactly(value: i64) -> Self {
        Self::within(Range::exactly(value))
    }

    /// What the type alone says of a value that comes from outside.
    pub fn of_type(element: Option<Scalar>) -> Self {
        Self::within(match element {
            Some(Scalar::Offset) => Range::NON_NEGATIVE,
            _ => element.map_or(Range::FULL, Range::of_type),
        })
    }

    pub fn divided_by(self, divisor: u64) -> Self {
        let divisor = lcm(self.divisor, divisor);
        Self { divisor, ..self }.tightened()
    }

    pub fn with_uniformity(self, uniformity: Uniformity) -> Self {
        Self { uniformity, ..self }
    }

    pub fn with_detail(self, detail: Detail) -> Self {
        Self { detail, ..self }
    }

    /// Lets the range, the divisor and the marks improve one another.
    pub fn tightened(mut self) -> Self {
        let mut range = self.range;
        if self.divisor == 0 {
            range = Range::exactly(0);
        }
        if self.marks & marks::NON_ZERO != 0 && range.constant().is_none() {
            range.low += i64::from(range.low == 0);
            range.high -= i64::from(range.high == 0);
        }
        if self.divisor > 1 && range != Range::FULL {
            // An end at the limit stays there, where it reads as "no bound".
            let aligned = range.wide().aligned(self.divisor).clamped(range);
            let is_open = |end| end == i64::MIN || end == i64::MAX;
            let pick = |old, new| if is_open(old) { old } else { new };
            range = Range::new(pick(range.low, aligned.low), pick(range.high, aligned.high));
        }
        self.range = range;
        if let Some(value) = range.constant() {
            self.divisor = value.unsigned_abs();
            self.uniformity = Uniformity::Workgroup;
        }
        self
    }

    pub fn constant(&self) -> Option<i64> {
        self.range.constant()
    }

    /// A divisor that is never 0.
    pub fn positive_divisor(&self) -> u64 {
        match self.divisor {
            0 => LARGEST_DIVISOR,
            divisor => divisor,
        }
    }

    /// The marks, with those that the range implies.
    pub fn all_marks(&self) -> u8 {
        let is_power = self
            .constant()
            .is_some_and(|it| it > 0 && it.count_ones() == 1);
        let non_zero = if self.range.contains(0) {
            0
        } else {
            marks::NON_ZERO
        };
        self.marks | non_zero | if is_power { marks::POWER_OF_TWO } else { 0 }
    }

    pub fn add_bound(&mut self, bound: Bound) {
        if bound.gap == Range::FULL {
            return;
        }
        match self.bounds.iter_mut().find(|it| it.other == bound.other) {
            Some(known) => known.gap = known.gap.narrowed(bound.gap),
            None => {
                if self.bounds.len() == MAX_BOUNDS {
                    self.bounds.remove(0);
                }
                self.bounds.push(bound);
            }
        }
    }

    /// The bounds, with the anchor as one of them.
    pub fn relations(&self) -> impl Iterator<Item = Bound> {
        let exact = self.anchor.map(|(other, offset)| Bound {
            other,
            gap: Range::exactly(offset),
        });
        self.bounds.iter().copied().chain(exact)
    }

    /// What holds of a value that is one of the two.
    pub fn join(&self, other: &Self) -> Self {
        let mut joined = Self {
            range: self.range.hull(other.range),
            divisor: gcd(self.divisor, other.divisor),
            marks: self.all_marks() & other.all_marks(),
            uniformity: self.uniformity.max(other.uniformity),
            anchor: self.anchor.filter(|_| self.anchor == other.anchor),
            bounds: SmallVec::new(),
            detail: self.detail.join(other.detail),
        };
        for ours in self.relations() {
            if let Some(theirs) = other.relations().find(|it| it.other == ours.other) {
                let gap = ours.gap.hull(theirs.gap);
                joined.add_bound(Bound { gap, ..ours });
            }
        }
        joined
    }

    /// The same fact with nothing that names another integer.
    pub fn unrelated(mut self) -> Self {
        self.anchor = None;
        self.bounds.clear();
        self
    }
}

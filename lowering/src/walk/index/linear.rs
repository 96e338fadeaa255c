//! An `index` or `offset` as a sum of multiples of run-time values, and a constant.
//!
//! Sums and constant multiples emit nothing. A use of the value emits just what it needs, in the
//! width that the ranges allow, and an access can part the constant and what the lanes share from
//! the rest.

use super::Interval;
use loom_dialects::Value;
use num_integer::gcd;
use smallvec::SmallVec;

/// A run-time value that is not linear in others.
#[derive(Clone, Copy, Debug)]
pub struct Atom {
    /// Atoms are numbered as they are made.
    pub id: u32,
    /// An `i64`, or an `i32` that is read as signed or unsigned, whichever lies in `range`.
    pub value: Value,
    /// All lanes of a subgroup hold the same.
    pub uniform: bool,
    /// How many loops surround the definition.
    pub depth: u32,
    pub divisor: u64,
    /// What is known where the form that holds this copy is defined.
    pub range: Interval,
}

#[derive(Clone, Copy, Debug)]
pub struct Summand {
    pub atom: Atom,
    pub factor: i64,
}

impl Summand {
    pub fn range(&self) -> Interval {
        self.atom.range.scaled(self.factor)
    }

    fn divisor(&self) -> u64 {
        let factor = self.factor.unsigned_abs();
        factor.checked_mul(self.atom.divisor).unwrap_or(factor)
    }
}

#[derive(Clone, Debug)]
pub struct Linear {
    /// In the order of their atoms, none with the factor 0.
    summands: SmallVec<[Summand; 2]>,
    constant: i64,
    /// Of the sum without the constant. It may be tighter than the summands show.
    variable_range: Interval,
    /// Divides the sum without the constant. 0 if there is no summand.
    variable_divisor: u64,
    /// Whether the sum equals the value only modulo 2^64. Then nothing bounds it, and only a power
    /// of two is known to divide it.
    is_modular: bool,
}

/// The range of a modular sum.
const UNBOUNDED: Interval = Interval::new(-(1 << 100), 1 << 100);

impl From<i64> for Linear {
    fn from(constant: i64) -> Self {
        Self::of(SmallVec::new(), constant)
    }
}

impl From<Atom> for Linear {
    fn from(atom: Atom) -> Self {
        Self::of([Summand { atom, factor: 1 }].into_iter().collect(), 0)
    }
}

/// Two forms are equal if they are the same sum, whatever each knows of it.
impl PartialEq for Linear {
    fn eq(&self, other: &Self) -> bool {
        self.distance_from(other) == Some(0)
    }
}

impl Linear {
    fn of(summands: SmallVec<[Summand; 2]>, constant: i64) -> Self {
        let ranges = summands.iter().map(Summand::range);
        Self {
            variable_range: ranges.fold(Interval::exactly(0), Interval::plus),
            variable_divisor: summands.iter().map(Summand::divisor).fold(0, gcd),
            summands,
            constant,
            is_modular: false,
        }
    }

    /// The same sum, which may differ from the value by a multiple of 2^64 if `wraps`.
    pub fn wrapping_if(self, wraps: bool) -> Self {
        if !wraps {
            return self;
        }
        let zeros = self.variable_divisor.trailing_zeros();
        Self {
            variable_range: UNBOUNDED,
            variable_divisor: 1u64.checked_shl(zeros).unwrap_or(0),
            is_modular: true,
            ..self
        }
    }

    pub fn is_modular(&self) -> bool {
        self.is_modular
    }

    pub fn summands(&self) -> &[Summand] {
        &self.summands
    }

    pub fn constant_part(&self) -> i64 {
        self.constant
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.summands.is_empty().then_some(self.constant)
    }

    pub fn with_constant(&self, constant: i64) -> Self {
        Self {
            constant,
            ..self.clone()
        }
    }

    pub fn shifted(&self, by: i64) -> Self {
        let (constant, wraps) = self.constant.overflowing_add(by);
        self.with_constant(constant).wrapping_if(wraps)
    }

    /// The range of the exact sum.
    pub fn range(&self) -> Interval {
        self.variable_range.plus(Interval::exactly(self.constant))
    }

    /// 0 for the constant 0, which everything divides.
    pub fn divisor(&self) -> u64 {
        gcd(self.variable_divisor, self.constant.unsigned_abs())
    }

    pub fn is_uniform(&self) -> bool {
        self.summands.iter().all(|it| it.atom.uniform)
    }

    /// `self - other`, if that is a constant.
    pub fn distance_from(&self, other: &Self) -> Option<i64> {
        let key = |summand: &Summand| (summand.atom.id, summand.factor);
        (self
            .summands
            .iter()
            .map(key)
            .eq(other.summands.iter().map(key)))
        .then(|| self.constant.wrapping_sub(other.constant))
    }

    pub fn plus(&self, other: &Self) -> Self {
        if let Some(constant) = other.as_constant() {
            return self.shifted(constant).wrapping_if(other.is_modular);
        }
        let (constant, mut wraps) = self.constant.overflowing_add(other.constant);
        let mut summands = self.summands.clone();
        for new in &other.summands {
            match summands.binary_search_by_key(&new.atom.id, |it| it.atom.id) {
                Err(position) => summands.insert(position, *new),
                Ok(position) => {
                    let old = &mut summands[position];
                    wraps |= old.factor.checked_add(new.factor).is_none();
                    old.factor = old.factor.wrapping_add(new.factor);
                    old.atom.range = old.atom.range.meet(new.atom.range);
                }
            }
        }
        summands.retain(|it| it.factor != 0);
        let mut sum =
            Self::of(summands, constant).wrapping_if(wraps || self.is_modular || other.is_modular);
        sum.know(
            self.variable_range.plus(other.variable_range),
            gcd(self.variable_divisor, other.variable_divisor),
        );
        sum
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.plus(&other.times(-1))
    }

    pub fn times(&self, factor: i64) -> Self {
        let scaled = self.summands.iter().map(|it| Summand {
            factor: it.factor.wrapping_mul(factor),
            ..*it
        });
        let scaled = scaled.filter(|it| it.factor != 0).collect();
        let mut parts = (self.summands.iter().map(|it| it.factor)).chain([self.constant]);
        let wraps = self.is_modular || parts.any(|it| it.checked_mul(factor).is_none());
        let mut product = Self::of(scaled, self.constant.wrapping_mul(factor)).wrapping_if(wraps);
        let divisor = self.variable_divisor.checked_mul(factor.unsigned_abs());
        product.know(self.variable_range.scaled(factor), divisor.unwrap_or(1));
        product
    }

    /// The quotient by a positive number that divides each factor and the constant.
    pub fn divided_exactly(&self, by: i64) -> Self {
        let summands = self.summands.iter().map(|it| Summand {
            factor: it.factor / by,
            ..*it
        });
        let mut quotient =
            Self::of(summands.collect(), self.constant / by).wrapping_if(self.is_modular);
        quotient.know(self.variable_range.unscaled(by), 1);
        quotient
    }

    /// The summands that are `wanted`, and the others. Neither has the constant.
    pub fn partition(&self, wanted: impl Fn(&Summand) -> bool) -> (Self, Self) {
        let (first, second) = self.summands.iter().copied().partition(|it| wanted(it));
        let (mut first, mut second) = (Self::of(first, 0), Self::of(second, 0));
        if !self.is_modular {
            first.know(self.variable_range.minus(second.variable_range), 1);
            second.know(self.variable_range.minus(first.variable_range), 1);
        }
        (first, second)
    }

    /// Adds facts about the sum without the constant.
    fn know(&mut self, range: Interval, divisor: u64) {
        if !self.summands.is_empty() && !self.is_modular {
            self.variable_range = self.variable_range.meet(range);
            let known = self.variable_divisor;
            let multiple = (known / gcd(known, divisor)).checked_mul(divisor.max(1));
            self.variable_divisor = multiple.unwrap_or(known);
        }
    }

    /// The same sum, known to lie in `range` and to be a multiple of `divisor`. What the other
    /// summands leave of the range bounds each atom too.
    pub fn bounded(mut self, range: Interval, divisor: u64) -> Self {
        let divisor = gcd(divisor, self.constant.unsigned_abs());
        let range = range.minus(Interval::exactly(self.constant));
        let is_news = !self.is_modular && !self.variable_range.within(range);
        self.know(range, divisor);
        for index in (0..self.summands.len()).filter(|_| is_news) {
            let others = (self.summands.iter().enumerate()).filter(|it| it.0 != index);
            let left = others.fold(self.variable_range, |left, it| left.minus(it.1.range()));
            let Summand { atom, factor } = &mut self.summands[index];
            atom.range = atom.range.meet(left.unscaled(*factor));
        }
        self
    }

    /// Whether the atoms' ranges are too loose for any part of the sum to be narrow on its own.
    pub fn has_loose_parts(&self) -> bool {
        self.summands.len() > 1 && self.summands.iter().any(|it| !it.range().is_narrow())
    }
}

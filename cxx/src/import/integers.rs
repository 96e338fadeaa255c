//! Integer arithmetic that detects or avoids an overflow.

use super::{Imported, Importer, Val, types::Number};
use crate::ast::NodeId;
use loom_dialects::{Kind, Kind::*, Scalar, Value};

const WORD: Number = Number::signed(Scalar::I64);

impl Importer<'_> {
    /// `__builtin_add_overflow` and its kin, whose three types may all differ. The result is that of
    /// exact arithmetic, wrapped, and the value says whether wrapping changed it.
    pub(super) fn overflowing(
        &mut self,
        kind: Kind,
        operands: [NodeId; 2],
        result: NodeId,
    ) -> Imported<Val> {
        let ([a, b], (place, ty)) = (
            [self.widened(operands[0])?, self.widened(operands[1])?],
            self.object(result)?,
        );
        let number = self.number_type(ty)?;
        let low = self.apply(kind, &[a[0], b[0]]);
        let wrapped = self.convert(low, WORD, number);
        self.store(&place, ty, Val::One(wrapped))?;
        let kept = self.convert(wrapped, number, WORD);
        let is_changed = self.compare("ne", kept, low);
        // No result of 32-bit operands wraps so far in 64 bits that it looks like a 32-bit one.
        let types = [self.ast[operands[0]].ty, self.ast[operands[1]].ty, ty];
        if types.iter().all(|it| self.ast[*it].size <= 4) {
            return Ok(Val::One(is_changed));
        }
        // The same holds of 64-bit operands in 128 bits.
        let (high, expected) = (self.high_word(kind, a, b), self.extension(kept, number));
        let is_cut = self.compare("ne", high, expected);
        Ok(Val::One(self.or(is_changed, is_cut)))
    }

    /// The low and the high half of an integer in 128 bits.
    fn widened(&mut self, id: NodeId) -> Imported<[Value; 2]> {
        let (value, number) = (self.value(id)?.one(), self.number_type(self.ast[id].ty)?);
        let low = self.convert(value, number, WORD);
        Ok([low, self.extension(low, number)])
    }

    fn extension(&mut self, low: Value, number: Number) -> Value {
        match number.is_signed {
            true => self.with_constant(ScalarShrsi, low, 63),
            false => self.integer(0, WORD),
        }
    }

    fn with_constant(&mut self, kind: Kind, word: Value, constant: i64) -> Value {
        let constant = self.integer(constant, WORD);
        self.apply(kind, &[word, constant])
    }

    /// The high half of a sum, a difference or a product in 128 bits.
    fn high_word(&mut self, kind: Kind, a: [Value; 2], b: [Value; 2]) -> Value {
        if kind == ScalarMuli {
            let crossed = [[a[0], b[1]], [a[1], b[0]]].map(|it| self.apply(ScalarMuli, &it));
            let terms = [
                self.apply(ScalarAddi, &crossed),
                self.high_product(a[0], b[0]),
            ];
            return self.apply(ScalarAddi, &terms);
        }
        let carries = match kind {
            ScalarAddi => {
                let sum = self.apply(kind, &[a[0], b[0]]);
                self.compare("ult", sum, a[0])
            }
            _ => self.compare("ult", a[0], b[0]),
        };
        let carry = self.fold(self.start(ScalarExtui, &[carries]), &WORD.ty());
        let high = self.apply(kind, &[a[1], b[1]]);
        self.apply(kind, &[high, carry])
    }

    /// The high half of the product of two unsigned words.
    fn high_product(&mut self, a: Value, b: Value) -> Value {
        let split = |this: &mut Self, word| {
            [(ScalarAndi, u32::MAX.into()), (ScalarShrui, 32)]
                .map(|it| this.with_constant(it.0, word, it.1))
        };
        let multiply_add = |this: &mut Self, factors: [Value; 2], term| {
            let product = this.apply(ScalarMuli, &factors);
            this.apply(ScalarAddi, &[product, term])
        };
        let (a, b) = (split(self, a), split(self, b));
        let lowest = self.apply(ScalarMuli, &[a[0], b[0]]);
        let carry = split(self, lowest)[1];
        let first = multiply_add(self, [a[1], b[0]], carry);
        let first = split(self, first);
        let second = multiply_add(self, [a[0], b[1]], first[0]);
        let carries = [first[1], split(self, second)[1]];
        let carries = self.apply(ScalarAddi, &carries);
        multiply_add(self, [a[1], b[1]], carries)
    }

    /// A sum or a difference that stops at the ends of its type. `b` is first limited to what fits.
    pub(super) fn saturating(&mut self, adds: bool, [a, b]: [Value; 2], number: Number) -> Value {
        let most = i64::MAX >> (64 - number.scalar.bits());
        let [zero, ones, most, least] = [0, -1, most, !most].map(|it| self.integer(it, number));
        let limited = match (number.is_signed, adds) {
            (false, true) => {
                let room = self.apply(ScalarXori, &[a, ones]);
                self.apply(ScalarMinui, &[b, room])
            }
            (false, false) => self.apply(ScalarMinui, &[b, a]),
            (true, _) => {
                let pivot = if adds { zero } else { ones };
                let [below, above] =
                    [ScalarMinsi, ScalarMaxsi].map(|it| self.apply(it, &[a, pivot]));
                let bounds = match adds {
                    true => [[least, below], [most, above]],
                    false => [[above, most], [below, least]],
                };
                let [low, high] = bounds.map(|it| self.apply(ScalarSubi, &it));
                let raised = self.apply(ScalarMaxsi, &[b, low]);
                self.apply(ScalarMinsi, &[raised, high])
            }
        };
        self.apply(if adds { ScalarAddi } else { ScalarSubi }, &[a, limited])
    }
}

//! Inline assembly that is one of AMD's dot products, which HIP code writes to pick the instruction.

use super::{Imported, Importer, Val, types::Number};
use crate::ast::{Node, NodeId};
use loom_dialects::{Field, Kind, Scalar, Value};

/// An instruction that adds the products of two packed words to a third word.
struct Dot {
    mnemonic: &'static str,
    factor: Scalar,
    sum: Scalar,
    /// The word of `vector.dot4i`.
    signs: Option<&'static str>,
}

#[rustfmt::skip]
const DOTS: [Dot; 3] = [
    Dot { mnemonic: "v_dot2_f32_f16", factor: Scalar::F16, sum: Scalar::F32, signs: None },
    Dot { mnemonic: "v_dot4_i32_i8", factor: Scalar::I8, sum: Scalar::I32, signs: Some("s8s8") },
    Dot { mnemonic: "v_dot4_u32_u8", factor: Scalar::I8, sum: Scalar::I32, signs: Some("u8u8") },
];

/// The instruction, and the numbers of its result and of its three sources among the operands.
fn read(node: &Node) -> Option<(&'static Dot, [usize; 4])> {
    let (mnemonic, operands) = node.op.trim().split_once(char::is_whitespace)?;
    let dot = DOTS.iter().find(|it| it.mnemonic == mnemonic)?;
    let operands = operands
        .split(',')
        .map(|it| it.trim().strip_prefix('%')?.parse().ok());
    let operands: [usize; 4] = operands.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    let constraint = |index: usize| node.constraints.get(index).map(String::as_str);
    let is_read = |index: &usize| matches!(constraint(*index), Some("v" | "+v"));
    let is_plain = operands[0] == 0
        && matches!(constraint(0), Some("=v" | "+v"))
        && node.constraints[1..].iter().all(|it| it == "v")
        && operands[1..].iter().all(is_read);
    is_plain.then_some((dot, operands))
}

/// A word as a vector.
fn packed(scalar: Scalar) -> Number {
    Number {
        lanes: Some(4 / i64::from(scalar.bytes())),
        ..Number::signed(scalar)
    }
}

impl Importer<'_> {
    pub(super) fn assembly(&mut self, node: &Node) -> Imported {
        let Some((dot, [_, sources @ ..])) = read(node) else {
            return Err(self.error("this inline assembly is not supported"));
        };
        let (target, ty) = (self.place(node.child(0))?, self.ast[node.child(0)].ty);
        let mut values = vec![self.load(&target, ty)?];
        for index in 1..node.constraints.len() {
            values.push(self.value(node.child(index))?);
        }
        let words = sources.into_iter().zip([dot.factor, dot.factor, dot.sum]);
        let words =
            words.map(|(it, scalar)| self.word(node.child(it), &values[it], packed(scalar)));
        let words: Vec<Value> = words.collect::<Imported<_>>()?;
        let op = match dot.signs {
            Some(signs) => self
                .start(Kind::VectorDot4i, &words)
                .set(Field::Kind, signs),
            None => self.start(Kind::VectorDot2f, &words),
        };
        let (sum, number) = (op.finish_as(&packed(dot.sum).ty()), self.number_type(ty)?);
        self.word(node.child(0), &values[0], number)?;
        let sum = self.bitcast(sum, packed(dot.sum), number);
        self.store(&target, ty, Val::One(sum))
    }

    /// The bits of an operand, which is a number or a record such as `half2`, as another type.
    fn word(&mut self, operand: NodeId, value: &Val, to: Number) -> Imported<Value> {
        let mut parts = Vec::new();
        self.flatten(value, &mut parts)?;
        let ty = self.ast[operand].ty;
        let scalar = parts.first().and_then(|it| it.ty().scalar());
        let is_packed = |it: &Scalar| {
            parts.iter().all(|part| part.ty() == (*it).into())
                && parts.len() as u32 * it.bits() == 32
        };
        let (whole, from) = match (self.number_type(ty), scalar.filter(is_packed)) {
            (_, Some(scalar)) => (self.vector_of(&parts, packed(scalar)), packed(scalar)),
            (Ok(vector), _)
                if self.ast[ty].size == 4 && vector.lanes == packed(vector.scalar).lanes =>
            {
                (parts[0], vector)
            }
            _ => return Err(self.error("each operand of this instruction must have 32 bits")),
        };
        Ok(self.bitcast(whole, from, to))
    }
}

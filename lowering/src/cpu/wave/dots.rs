//! A dot product of integer fields stays one op until the lanes are laid out, since its best form
//! depends on how many words there are side by side.

use crate::{emit::Emitter, lowered::intrinsic_name, values};
use loom_dialects::{Builder, Op, Scalar, Value};
use loom_processors::cpu::Isa;

/// An intrinsic that LLVM never sees, and the attribute that describes it.
const NAME: &str = "loom.dot";

#[derive(Clone, Copy)]
pub struct Dot {
    /// Of each field.
    pub bits: u32,
    pub signed: [bool; 2],
}

impl Dot {
    /// The operands are two factors and the sums so far, all words or vectors of them.
    pub fn emit(self, e: &Emitter, operands: [Value; 3]) -> Value {
        let op = e.call_intrinsic(NAME, &operands, &[operands[2].mlir_type()]);
        let [a, b] = self.signed.map(i32::from);
        op.set_named_attr(NAME, Some(e.ctx().i32s(&[self.bits as i32, a, b])));
        op.result(0)
    }

    pub fn of(op: Op) -> Option<Self> {
        intrinsic_name(op).filter(|it| &**it == NAME)?;
        let [bits, a, b] = op.named_attr(NAME)?.i32s()?[..] else {
            return None;
        };
        Some(Self {
            bits: bits as u32,
            signed: [a != 0, b != 0],
        })
    }

    /// The instructions that it takes field by field.
    pub fn scalar_cost(self) -> usize {
        (4 * 32 / self.bits) as usize
    }

    /// x86 multiplies bytes or halves of words, and adds each pair of products.
    fn by_pairs(self, e: &Emitter, isa: &Isa, [a, b, sums]: [Value; 3]) -> Option<Value> {
        let has = |name| isa.processor.name == name || isa.processor.satisfies.contains(&name);
        let words = e.lanes(sums)?;
        let (of_bytes, of_halves) = match words {
            4 if has("x86-64-v3") => ("llvm.x86.ssse3.pmadd.ub.sw.128", "llvm.x86.sse2.pmadd.wd"),
            8 if has("x86-64-v3") => ("llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"),
            _ => return None,
        };
        let bytes = |it| e.bitcast(it, e.vector_ty(4 * words, Scalar::I8));
        let halves = e.vector_ty(2 * words, Scalar::I16);
        let add = |sums: Value, factors: [Value; 2]| {
            e.addi(sums, e.intrinsic(of_halves, &factors, sums.mlir_type()))
        };
        if self.bits != 8 || self.signed == [false; 2] {
            let field = |side: usize, offset| {
                let halves = e.bitcast([a, b][side], halves);
                values::field(e, halves, offset, self.bits, self.signed[side])
            };
            let offsets = (0..16).step_by(self.bits as usize);
            return Some(offsets.fold(sums, |sums, at| add(sums, [field(0, at), field(1, at)])));
        }
        // The first bytes are unsigned, and the sums saturate. None does if the top bit goes apart, and
        // that part folds away where the bit is known to be clear.
        let (parted, signed) = if self.signed[1] { (a, b) } else { (b, a) };
        let [low, top] = [0x7f7f_7f7f, 0x8080_8080].map(|mask| {
            let part = e.andi(parted, e.int_like(parted, mask));
            e.intrinsic(of_bytes, &[bytes(part), bytes(signed)], halves)
        });
        Some(match self.signed {
            // Only the negated sum always fits.
            [true, true] => add(sums, [e.subi(top, low), e.int_like(low, -1)]),
            _ => [low, top]
                .into_iter()
                .fold(sums, |sums, part| add(sums, [part, e.int_like(part, 1)])),
        })
    }
}

/// Expands each one in the block of `e`.
pub fn expand(e: &Emitter, isa: &Isa) {
    let mut found = Vec::new();
    for op in e.builder().block().ops() {
        op.walk(&mut |it| found.extend(Dot::of(it).map(|dot| (it, dot))));
    }
    for (op, dot) in found {
        let (e, operands) = (
            e.at(Builder::before(op)),
            [0, 1, 2].map(|it| op.operand(it)),
        );
        let by_fields = || values::dot_by_fields(&e, dot.signed, operands, dot.bits);
        op.replace_with(&[dot.by_pairs(&e, isa, operands).unwrap_or_else(by_fields)]);
    }
}

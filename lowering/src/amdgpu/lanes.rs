//! Moving values between lanes. DPP costs nothing once it is folded into the instruction that uses
//! it, so it comes before the permutes, and those before a trip through the LDS crossbar.

use super::kernel::Kernel;
use crate::{
    emit::{
        Emitter,
        machine::{Coordinate, Machine, Reduction},
    },
    walk::{combine_numbers, identity, map_words},
};
use loom_dialects::{
    Scalar, Value,
    words::IntPredicate::{Eq, Ult},
};

/// DPP controls.
const ROW_MIRROR: i64 = 0x140;
const ROW_HALF_MIRROR: i64 = 0x141;
const ROW_XMASK: i64 = 0x160;

fn dpp(e: &Emitter, word: Value, control: i64) -> Value {
    let (ty, all) = (word.mlir_type(), e.i32(0xf));
    let operands = [e.poison(ty), word, e.i32(control), all, all, e.bool(true)];
    e.intrinsic("llvm.amdgcn.update.dpp", &operands, ty)
}

/// Runs `body` in all lanes of the wave. Each input is a value, and what inactive lanes take for it.
/// `body` must use no other value: LLVM would run all that it comes from in inactive lanes too,
/// loads among it.
fn in_whole_wave<const N: usize>(
    e: &Emitter,
    inputs: [(Value, Value); N],
    body: impl FnOnce([Value; N]) -> Value,
) -> Value {
    let result = body(inputs.map(|(active, inactive)| {
        e.intrinsic(
            "llvm.amdgcn.set.inactive",
            &[active, inactive],
            active.mlir_type(),
        )
    }));
    e.intrinsic("llvm.amdgcn.strict.wwm", &[result], result.mlir_type())
}

impl Kernel {
    /// The word of the lane whose number differs by `mask`, if one instruction gets it.
    pub(super) fn exchange(&self, e: &Emitter, word: Value, mask: u32) -> Option<Value> {
        let (processor, ty, mask) = (self.gpu, word.mlir_type(), i64::from(mask));
        // Packs, for each of `lanes` in turn, the lane to read into a field of `bits`.
        let selector = |lanes: std::ops::Range<i64>, bits: i64| {
            lanes.rev().fold(0, |packed, lane| {
                packed << bits | (lane ^ mask) & ((1 << bits) - 1)
            })
        };
        Some(match mask {
            0 => word,
            1..4 => dpp(e, word, selector(0..4, 2)),
            7 => dpp(e, word, ROW_HALF_MIRROR),
            15 => dpp(e, word, ROW_MIRROR),
            4..16 if processor.has_row_exchange => dpp(e, word, ROW_XMASK | mask),
            16..32 if processor.has_row_exchange => {
                let [low, high] = [0..8, 8..16].map(|lanes| e.i32(selector(lanes, 4)));
                let operands = [e.poison(ty), word, low, high, e.bool(false), e.bool(true)];
                e.intrinsic("llvm.amdgcn.permlanex16", &operands, ty)
            }
            4..32 => e.intrinsic(
                "llvm.amdgcn.ds.swizzle",
                &[word, e.i32(mask << 10 | 0x1f)],
                ty,
            ),
            32 if processor.has_half_exchange => e.intrinsic("llvm.amdgcn.permlane64", &[word], ty),
            _ => return None,
        })
    }

    /// In each row of 16 lanes, lane `i` gets the word of lane `sources[i]`.
    pub(super) fn permute_rows(&self, e: &Emitter, word: Value, sources: [i64; 16]) -> Value {
        let [low, high] = [&sources[..8], &sources[8..]]
            .map(|half| half.iter().rev().fold(0, |packed, it| packed << 4 | it));
        if self.gpu.has_row_exchange {
            let ty = word.mlir_type();
            let operands = [
                e.poison(ty),
                word,
                e.i32(low),
                e.i32(high),
                e.bool(false),
                e.bool(true),
            ];
            return e.intrinsic("llvm.amdgcn.permlane16", &operands, ty);
        }
        let lane = self.coordinate(e, Coordinate::Lane);
        let place = e.andi(lane, e.i32(15));
        let half = e.select(e.cmpi(Ult, place, e.i32(8)), e.i32(low), e.i32(high));
        let source = e.shrui(half, e.shli(e.andi(lane, e.i32(7)), e.i32(2)));
        self.permute(
            e,
            word,
            e.addi(e.subi(lane, place), e.andi(source, e.i32(15))),
        )
    }

    pub(super) fn permute(&self, e: &Emitter, word: Value, lane: Value) -> Value {
        let ty = word.mlir_type();
        let address = e.shli(lane, e.i32(2));
        let permuted = |address, word| e.intrinsic("llvm.amdgcn.ds.bpermute", &[address, word], ty);
        let processor = self.gpu;
        if self.signature().subgroup_size == 32 || processor.has_wide_permute {
            return permuted(address, word);
        }
        if !processor.has_half_exchange {
            return self.permute_by_turns(e, word, lane);
        }
        // The lane that passes the word across the halves may itself be inactive.
        let inputs = [address, word].map(|it| (it, e.poison(ty)));
        let far = in_whole_wave(e, inputs, |[address, word]| {
            permuted(address, e.intrinsic("llvm.amdgcn.permlane64", &[word], ty))
        });
        let distance = e.xori(lane, self.coordinate(e, Coordinate::Lane));
        e.select(
            e.cmpi(Ult, distance, e.i32(32)),
            permuted(address, word),
            far,
        )
    }

    /// With no way across the halves of a wave, each lane is read in turn.
    fn permute_by_turns(&self, e: &Emitter, word: Value, lane: Value) -> Value {
        let bounds = [0, self.signature().subgroup_size.into(), 1].map(|it| e.i32(it));
        e.count(bounds, &[word], |e, source, found| {
            let offered = self.broadcast(e, word, source);
            vec![e.select(e.cmpi(Eq, lane, source), offered, found[0])]
        })[0]
    }

    pub(super) fn reduce_lanes(&self, e: &Emitter, reduction: Reduction, value: Value) -> Value {
        let Reduction {
            kind,
            width,
            converged,
        } = reduction;
        // Once the lanes of a group agree, any lane of the next group will do. Every processor has
        // the mirrors, which stand in for the masks 4 and 8.
        let masks = [1, 2, 7, 15, 16, 32]
            .into_iter()
            .take(width.ilog2() as usize);
        let reduce = |[value]: [Value; 1]| {
            masks.fold(value, |total, mask| {
                let read = |lane| map_words(e, total, |word| self.broadcast(e, word, e.i32(lane)));
                let (own, other) = if mask == 32 && !self.gpu.has_half_exchange {
                    (read(0), read(32))
                } else {
                    let exchanged =
                        |word| self.exchange(e, word, mask).expect("the mask is native");
                    (total, map_words(e, total, exchanged))
                };
                combine_numbers(e, kind, other, own)
            })
        };
        let mut total = match converged {
            true => reduce([value]),
            false => in_whole_wave(e, [(value, identity(e, kind, e.element(value)))], reduce),
        };
        // An integer often goes on to steer branches and addresses, which are cheaper as scalars.
        if width == self.signature().subgroup_size && e.element(value) == Scalar::I32 {
            total = self.broadcast_first(e, total);
        }
        total
    }
}

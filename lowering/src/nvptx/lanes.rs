//! Moving values between the lanes of a warp.

use super::{LANES, kernel::Kernel};
use crate::{
    emit::{Emitter, machine::Reduction},
    walk::reduce_members,
};
use loom_dialects::{Lanewise, Scalar, Value};

/// The operation of `redux.sync`.
fn redux_operation(kind: Lanewise) -> Option<&'static str> {
    Some(match kind {
        Lanewise::Addi => "add",
        Lanewise::Andi => "and",
        Lanewise::Ori => "or",
        Lanewise::Xori => "xor",
        Lanewise::Minsi => "min",
        Lanewise::Maxsi => "max",
        Lanewise::Minui => "umin",
        Lanewise::Maxui => "umax",
        _ => return None,
    })
}

impl Kernel {
    /// `mode` is `idx`, for which `operand` is a lane, or `bfly`, for which it is a mask.
    pub(super) fn shfl(&self, e: &Emitter, mode: &str, word: Value, operand: Value) -> Value {
        // The warp is one segment.
        let operands = [self.members(e), word, operand, e.i32(LANES - 1)];
        e.intrinsic(
            &format!("llvm.nvvm.shfl.sync.{mode}.i32"),
            &operands,
            word.mlir_type(),
        )
    }

    /// `None` where the walk's butterfly is right.
    pub(super) fn reduce_lanes(
        &self,
        e: &Emitter,
        reduction: Reduction,
        value: Value,
    ) -> Option<Value> {
        let Reduction {
            kind,
            width,
            converged,
        } = reduction;
        let is_whole_word = i64::from(width) == LANES && e.element(value) == Scalar::I32;
        if let Some(operation) = redux_operation(kind).filter(|_| is_whole_word) {
            let name = format!("llvm.nvvm.redux.sync.{operation}");
            return Some(e.intrinsic(&name, &[value, self.members(e)], value.mlir_type()));
        }
        if converged {
            return None;
        }
        Some(reduce_members(e, reduction, self.members(e), value))
    }
}

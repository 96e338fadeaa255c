//! The instructions that read the register of another lane. One that is not active gives 0.

use super::{forms::Form, registers::Register, wave::Wave};
use crate::emit::Emitter;
use loom_dialects::{
    Scalar, Value,
    words::IntPredicate::{Ne, Ult},
};
use loom_processors::amd::Gpu;

/// The lanes of a row, within which DPP moves a value.
const ROW: i64 = 16;

impl Wave<'_, '_> {
    /// Applies a form's DPP to its first operand.
    pub fn exchange_first(&mut self, e: &Emitter, form: &mut Form) -> Option<()> {
        // This form first has the value that lanes outside its banks keep.
        let mut banks = None;
        if matches!(
            &form.name[..],
            "v_mov_b32_dpp16_masked" | "v_mov_b32_dpp_masked"
        ) {
            let mask = (form.fields.take("bank_mask")).filter(|it| (0..16).contains(it))?;
            banks = Some((mask, form.operands.first()?.word(e)?));
            form.operands.remove(0);
            form.name = "v_mov_b32_dpp".into();
        }
        let Some(name) = ["_dpp16", "_dpp"]
            .into_iter()
            .find_map(|it| form.name.strip_suffix(it))
        else {
            return Some(());
        };
        form.name = name.trim_end_matches("_e64").to_owned();
        (form.name.starts_with("v_") && !form.name.starts_with("v_fmac")).then_some(())?;
        let (control, word) = (
            form.fields.take("dpp_ctrl")?,
            form.operands.first()?.word(e)?,
        );
        let lane = self.lane(e);
        let (own, amount) = (e.andi(lane, e.i32(ROW - 1)), control % ROW);
        let flipped = |mask| e.xori(own, e.i32(mask));
        let place = match control {
            0..=0xff => {
                let shift = e.shli(e.andi(lane, e.i32(3)), e.i32(1));
                let chosen = e.andi(e.shrui(e.i32(control), shift), e.i32(3));
                e.ori(e.andi(own, e.i32(12)), chosen)
            }
            0x101..=0x10f => e.addi(own, e.i32(amount)),
            0x111..=0x11f => e.subi(own, e.i32(amount)),
            0x121..=0x12f => e.andi(e.subi(own, e.i32(amount)), e.i32(ROW - 1)),
            0x140 => flipped(15),
            0x141 => flipped(7),
            0x150..=0x15f => e.i32(amount),
            0x160..=0x16f => flipped(amount),
            _ => return None,
        };
        let source = e.ori(e.andi(lane, e.i32(-ROW)), e.andi(place, e.i32(ROW - 1)));
        let fetched = self.fetch(e, word, source);
        let moved = e.select(e.cmpi(Ult, place, e.i32(ROW)), fetched, e.i32(0));
        let moved = banks.map_or(moved, |(mask, kept)| {
            let bit = e.shrui(e.i32(mask), e.shrui(own, e.i32(2)));
            e.select(e.trunci(bit, Scalar::I1), moved, kept)
        });
        form.operands[0] = Register::of(e, moved);
        Some(())
    }

    pub fn exchange(&mut self, e: &Emitter, form: &Form) -> Option<Register> {
        let (machine, mut fields) = (e.machine(), form.fields.clone());
        let size = i64::from(machine.signature().subgroup_size);
        let word = match (form.name.as_str(), &form.operands[..]) {
            ("v_readlane_b32", &[word, lane]) => {
                machine.broadcast(e, word.word(e)?, e.andi(lane.word(e)?, e.i32(size - 1)))
            }
            ("v_readfirstlane_b32", &[word]) => {
                let (active, all) = (
                    machine.ballot(e, self.exec(e)),
                    machine.ballot(e, e.bool(true)),
                );
                let first = e.cttz(e.select(e.cmpi(Ne, active, e.i64(0)), active, all));
                machine.broadcast(e, word.word(e)?, e.trunci(first, Scalar::I32))
            }
            ("v_permlanex16_b32" | "v_permlane16_b32", &[word, low, high]) => {
                let (lane, crosses) = (self.lane(e), form.name.contains('x'));
                let choices = e.bitcast(
                    e.vector_of(&[low.word(e)?, high.word(e)?]),
                    e.ty(Scalar::I64),
                );
                let shift = e.extui(e.shli(e.andi(lane, e.i32(ROW - 1)), e.i32(2)), Scalar::I64);
                let place = e.andi(
                    e.trunci(e.shrui(choices, shift), Scalar::I32),
                    e.i32(ROW - 1),
                );
                let row = e.xori(
                    e.andi(lane, e.i32(-ROW)),
                    e.i32(if crosses { ROW } else { 0 }),
                );
                self.fetch(e, word.word(e)?, e.ori(row, place))
            }
            ("ds_bpermute_b32", &[address, word]) => {
                let offset = u16::try_from(fields.take("offset").unwrap_or(0)).ok()?;
                let is_wide = Gpu::find(self.walk.kernel.processor.name)?.has_wide_permute;
                let reach = if is_wide { size } else { 32 };
                let place = e.shrui(e.addi(address.word(e)?, e.i32(offset.into())), e.i32(2));
                let half = e.andi(self.lane(e), e.i32(-reach));
                self.fetch(
                    e,
                    word.word(e)?,
                    e.ori(half, e.andi(place, e.i32(reach - 1))),
                )
            }
            _ => return None,
        };
        fields.is_empty().then(|| Register::of(e, word))
    }

    fn fetch(&self, e: &Emitter, word: Value, lane: Value) -> Value {
        let active = e.machine().ballot(e, self.exec(e));
        let is_active = e.trunci(e.shrui(active, e.extui(lane, Scalar::I64)), Scalar::I1);
        e.select(is_active, e.machine().shuffle(e, word, lane), e.i32(0))
    }
}

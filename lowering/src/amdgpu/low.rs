//! The instructions of `asm` bodies that only the machine itself can stand for.

use crate::{emit::Emitter, foreign};
use loom_dialects::{AttrValue, Field, Op, Scalar, Value};
use loom_processors::amd::Gpu;

/// The messages of `s_sendmsg_rtn`.
const QUERIES: std::ops::RangeInclusive<i64> = 128..=133;

pub fn control(processor: &Gpu, e: &Emitter, name: &str, instruction: Op) -> Option<Vec<Value>> {
    let fields = match instruction.attr(Field::Options).map(|it| it.decode()) {
        Some(AttrValue::Dict(fields)) => fields,
        _ => Vec::new(),
    };
    let (is_split, has_vscnt) = (processor.has_cache_scopes, processor.has_unified_waits);
    // The counters of the instruction, each with the largest count that it holds.
    let counters = [
        ("vmcnt", 63),
        ("expcnt", 7),
        ("lgkmcnt", if has_vscnt { 63 } else { 15 }),
    ];
    let fields = fields
        .iter()
        .map(|(key, value)| Some((key.as_str(), value.int()?)));
    let fields: Vec<(&str, i64)> = fields.collect::<Option<_>>()?;
    let wait = match (name, &fields[..]) {
        ("s_sendmsg_rtn_b32" | "s_sendmsg_rtn_b64", &[("message", message)])
            if QUERIES.contains(&message) && (has_vscnt || is_split) =>
        {
            let ty = e.ty(if name.ends_with("32") {
                Scalar::I32
            } else {
                Scalar::I64
            });
            let answer = e.intrinsic("llvm.amdgcn.s.sendmsg.rtn", &[e.i32(message)], ty);
            return Some(vec![answer]);
        }
        ("s_waitcnt_vscnt", &[("vscnt", count @ 0..64)]) if has_vscnt => {
            format!("s_waitcnt_vscnt null, {count}")
        }
        ("s_wait_loadcnt", &[("loadcnt", count @ 0..64)])
        | ("s_wait_storecnt", &[("storecnt", count @ 0..64)])
        | ("s_wait_dscnt", &[("dscnt", count @ 0..64)])
        | ("s_wait_kmcnt", &[("kmcnt", count @ 0..32)])
            if is_split =>
        {
            format!("{name} {count}")
        }
        ("s_wait_idle", []) if has_vscnt || is_split => name.to_owned(),
        ("s_getreg_b32", &[("hwreg", register @ 0..0x10000)]) => {
            let ty = e.ty(Scalar::I32);
            return Some(vec![e.intrinsic(
                "llvm.amdgcn.s.getreg",
                &[e.i32(register)],
                ty,
            )]);
        }
        ("s_waitcnt", [_, ..]) if !is_split => {
            let counts = fields.iter().map(|(name, count)| {
                let (_, most) = counters.iter().find(|it| it.0 == *name)?;
                (0..=*most)
                    .contains(count)
                    .then(|| format!(" {name}({count})"))
            });
            format!("s_waitcnt{}", counts.collect::<Option<String>>()?)
        }
        _ => return None,
    };
    // LLVM drops a wait that it holds to be needless, unless it cannot see it.
    let ctx = e.ctx();
    let attrs = [
        ("asm_string", ctx.string(&wait)),
        ("constraints", ctx.string("~{memory}")),
        ("has_side_effects", ctx.unit()),
    ];
    e.op("llvm.inline_asm", &[], &attrs, &[]);
    Some(Vec::new())
}

pub fn division_step(e: &Emitter, name: &str, operands: &[Value]) -> Option<Vec<Value>> {
    let (single, flag) = (e.ty(Scalar::F32), e.ty(Scalar::I1));
    Some(match (name, operands) {
        // The instruction scales one of its other two operands.
        ("v_div_scale_f32", &[scaled, divisor, dividend])
            if [divisor, dividend].contains(&scaled) =>
        {
            let operands = [dividend, divisor, e.bool(scaled == dividend)];
            let both = foreign::struct_type(e.ctx(), &[single, flag]);
            let both = e.intrinsic("llvm.amdgcn.div.scale", &operands, both);
            vec![e.member(both, 0, single), e.member(both, 1, flag)]
        }
        ("v_div_fmas_f32", [_, _, _, _]) => {
            vec![e.intrinsic("llvm.amdgcn.div.fmas", operands, single)]
        }
        ("v_div_fixup_f32", [_, _, _]) => {
            vec![e.intrinsic("llvm.amdgcn.div.fixup", operands, single)]
        }
        _ => return None,
    })
}

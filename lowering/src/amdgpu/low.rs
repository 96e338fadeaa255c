//! The instructions of `low.func.def` bodies that control the machine, and compute nothing.

use crate::emit::Emitter;
use loom_dialects::{AttrValue, Field, Op, Scalar, Value};
use loom_processors::amd::Gpu;

/// The counters of `s_waitcnt`, each with the largest count that it holds.
const COUNTERS: [(&str, i64); 3] = [("vmcnt", 63), ("expcnt", 7), ("lgkmcnt", 63)];

/// The messages of `s_sendmsg_rtn`.
const QUERIES: std::ops::RangeInclusive<i64> = 128..=133;

pub fn control(processor: &Gpu, e: &Emitter, name: &str, instruction: Op) -> Option<Vec<Value>> {
    let options = instruction.attr(Field::Options).map(|it| it.decode());
    let (Some(AttrValue::Dict(fields)), true) = (options, processor.has_unified_waits) else {
        return None;
    };
    let fields = fields
        .iter()
        .map(|(key, value)| Some((key.as_str(), value.int()?)));
    let fields: Vec<(&str, i64)> = fields.collect::<Option<_>>()?;
    let wait = match (name, &fields[..]) {
        ("s_sendmsg_rtn_b32" | "s_sendmsg_rtn_b64", &[("message", message)])
            if QUERIES.contains(&message) =>
        {
            let ty = e.ty(if name.ends_with("32") {
                Scalar::I32
            } else {
                Scalar::I64
            });
            let answer = e.intrinsic("llvm.amdgcn.s.sendmsg.rtn", &[e.i32(message)], ty);
            return Some(vec![answer]);
        }
        ("s_waitcnt_vscnt", &[("vscnt", count @ 0..64)]) => {
            format!("s_waitcnt_vscnt null, {count}")
        }
        ("s_waitcnt", [_, ..]) => {
            let counts = fields.iter().map(|(name, count)| {
                let (_, most) = COUNTERS.iter().find(|it| it.0 == *name)?;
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

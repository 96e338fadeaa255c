//! The two stages of [`crate::Backend`] as MLIR passes.
//!
//! The first leaves a `gpu.module` that holds only MLIR's own dialects and names its target. The
//! second turns that into a `gpu.binary`.

mod binary;
mod convert;
mod cpu_calls;
mod device_ops;
mod gpu_functions;
mod host_code;
mod launches;

use crate::{Target, foreign};
use loom_dialects::{Diagnostic, Op, Pass, PassOptions};

/// The attribute of a `gpu.module` that names the target for which it was lowered.
const LOWERED_FOR: &str = "loom.target";

const TARGET: (&str, &str) = ("target", "The target, such as `amdgpu:gfx1151`");
const ROOT: (&str, &str) = ("root", "The kernels, or on a CPU the functions, to compile");
const RETARGET: (&str, &str) = (
    "retarget",
    "`true` takes kernels that are pinned to another target",
);

/// Every pass of this crate.
pub static PASSES: &[&Pass] = &[
    &Pass {
        name: "loom-convert-kernels",
        summary: "Replaces all Loom ops by a gpu.module of standard dialects, for any target. It first specializes a module that needs it",
        options: &[TARGET, ROOT, RETARGET],
        run: |module, options| {
            convert::convert_kernels(module, &required_target(module, options)?, options).map(drop)
        },
    },
    &Pass {
        name: "loom-lower",
        summary: "Does the same for an AMD target, with each kernel as a gpu.func",
        options: &[TARGET, RETARGET],
        run: |module, options| convert::lower(module, &required_target(module, options)?, options),
    },
    &Pass {
        name: "loom-to-binary",
        summary: "Turns what either of those leaves into a gpu.binary with the bytes that loom-compile gives. It first converts the kernels that are left",
        options: &[
            TARGET,
            ROOT,
            (
                "format",
                "As for `loom-compile --format`; by default what a device loads",
            ),
            (
                "output",
                "A file that gets the bytes. The gpu.binary then stays only if it is launched",
            ),
            RETARGET,
        ],
        run: binary::to_binary,
    },
];

/// Makes this crate's passes, and those of specialization, known to textual pipelines.
pub fn register_passes() {
    loom_passes::register_passes(|name| match Target::parse(name) {
        Ok(target) => Ok(target.profile()),
        Err(error) => Err(error.to_string()),
    });
    PASSES
        .iter()
        .for_each(|pass| pass.register_with(foreign::insert_dialects));
}

fn parse_target(at: Op, text: &str) -> Result<Target, Diagnostic> {
    Target::parse(text).map_err(|error| at.error(error.to_string()))
}

fn required_target(module: Op, options: &PassOptions) -> Result<Target, Diagnostic> {
    let missing = || module.error("lowering needs the pass option `target`");
    parse_target(module, options.get(TARGET.0)?.ok_or_else(missing)?)
}

//! From a lowered module to an HSACO, with further attempts at a kernel that spills.
//!
//! LLVM's usual schedulers keep close to the written order, so a kernel that loads many fragments
//! before it uses any can run out of registers. Another scheduler seeks the fewest registers, and
//! hides less latency. That is a loss for most kernels, but a smaller one than a spill. Before that, a
//! kernel on CDNA gets the accumulator registers, which double its registers and cost copies, and any
//! kernel gives up its batches of loads.

use super::{
    batches,
    code_object::{Description, describe_kernels},
    function::{ACCUMULATOR_REGISTERS, SCHEDULER, change_setting},
    kin,
    pipeline::{llvm_target, pipeline},
};
use crate::{
    Format, Target, assembly, foreign,
    generator::{Emitted, Generator, Observer, observe_end},
    guards::CodeGenerator,
    llvm_route::{Optimizer, Pipeline},
    object_names,
};
use loom_dialects::{Diagnostics, Op};
use loom_processors::amd::Gpu;
use rustc_hash::FxHashMap;

/// Each setting to change in turn, with the most spills at which that is tried. No order saves a kernel
/// that spills more, and the attempt would take long.
const REMEDIES: [(&str, Option<&str>, u64); 3] = [
    (ACCUMULATOR_REGISTERS, None, u64::MAX),
    (batches::SETTING, None, 1024),
    (SCHEDULER, Some("iterative-minreg"), 1024),
];

/// A block of more ops is cut into pieces for the code generator, and no scheduler looks across a cut.
const LONGEST_REORDERED_BLOCK: usize = 8192;
/// A chain of this many ops, each of which needs the one before, fixes the order of most of a block.
const LONGEST_REORDERED_CHAIN: usize = 1024;

/// Whether a change of this setting may save registers. All but the first only reorder instructions.
fn is_worth_trying(function: Op, setting: &str) -> bool {
    setting == ACCUMULATOR_REGISTERS
        || function.region(0).blocks().all(|block| {
            let mut depths = FxHashMap::default();
            for op in block.ops() {
                let earlier = op
                    .operands()
                    .filter_map(|it| depths.get(&it.defining_op()?));
                let depth = 1 + earlier.max().unwrap_or(&0);
                depths.insert(op, depth);
            }
            let chain = depths.values().copied().max().unwrap_or(0);
            (setting != SCHEDULER || depths.len() <= LONGEST_REORDERED_BLOCK)
                && chain <= LONGEST_REORDERED_CHAIN.max(depths.len() / 2)
        })
}

pub struct Emission {
    optimizer: Optimizer,
    pipeline: Pipeline,
    gpu: &'static Gpu,
}

impl Emission {
    pub fn new(target: &Target) -> Self {
        Self {
            optimizer: Optimizer::new(CodeGenerator::Amdgpu, llvm_target(target)),
            pipeline: pipeline(target),
            gpu: Gpu::of(target.processor),
        }
    }

    fn object(&mut self, kernels: &[(Op, Description)]) -> Result<Emitted, Diagnostics> {
        let mut bytes = self.optimizer.emit(Format::Native)?;
        let resources = describe_kernels(self.gpu, &mut bytes, kernels.iter().map(|it| &it.1))?;
        Ok(Emitted { bytes, resources })
    }

    /// The relocatable object of `converted`, which is loaded. Each function of `converted` is left
    /// with the settings that its code came from.
    fn best_object(&mut self, converted: Op) -> Result<Emitted, Diagnostics> {
        let kernels = Description::of_each_kernel(converted)?;
        let mut best = self.object(&kernels)?;
        let spills = |it: &Emitted| it.resources.iter().map(|it| it.vector_spills).sum::<u64>();
        for (key, value, most_spills) in REMEDIES {
            let mut retried = Vec::new();
            for ((function, kernel), used) in kernels.iter().zip(&best.resources) {
                let settings = function.named_attr("passthrough");
                // Instrumented code is not for speed, and is slow enough to compile once.
                let may_gain =
                    kernel.sanitizer.is_none() && (1..=most_spills).contains(&used.vector_spills);
                let may_gain = may_gain && is_worth_trying(*function, key);
                if may_gain && change_setting(*function, key, value) {
                    // The last scheduler needs a free hand, also if that alone has saved nothing.
                    if key == SCHEDULER {
                        change_setting(*function, batches::SETTING, None);
                    }
                    retried.push((function, settings));
                }
            }
            if retried.is_empty() {
                continue;
            }
            self.optimizer.load(converted, self.pipeline, &mut |_| {})?;
            let next = self.object(&kernels)?;
            if spills(&next) < spills(&best) {
                best = next;
            } else {
                (retried.into_iter())
                    .for_each(|(function, old)| function.set_named_attr("passthrough", old));
            }
        }
        Ok(best)
    }
}

impl Generator for Emission {
    fn generate(
        &mut self,
        lowered: Op,
        format: Format,
        observe: Observer,
    ) -> Result<Emitted, Diagnostics> {
        if format == Format::Native {
            object_names::check_unversioned(lowered)?;
        }
        self.optimizer.run(lowered, self.pipeline, observe)?;
        let mut emitted = match format {
            Format::Native => self.best_object(lowered)?,
            Format::Assembly => {
                let mut kernels = lowered
                    .body()
                    .ops()
                    .filter(|op| foreign::is_amdgpu_kernel(*op));
                kernels.try_for_each(assembly::check_kernel_name)?;
                let resources = self.best_object(lowered)?.resources;
                self.optimizer.load(lowered, self.pipeline, &mut |_| {})?;
                let bytes = kin::label_assembly(self.gpu, self.optimizer.emit(format)?);
                Emitted { bytes, resources }
            }
            _ => self.optimizer.emit(format)?.into(),
        };
        observe_end(observe, "codegen");
        if format == Format::Native {
            emitted.bytes = foreign::link_shared(&[&emitted.bytes], &["--no-undefined"])?;
            observe_end(observe, "link-object");
        }
        Ok(emitted)
    }
}

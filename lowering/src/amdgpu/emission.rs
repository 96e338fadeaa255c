//! From a lowered module to an HSACO, with a second attempt at a kernel that spills.
//!
//! LLVM's usual schedulers keep close to the written order, so a kernel that loads many fragments
//! before it uses any can run out of registers. Another scheduler seeks the fewest registers, and
//! hides less latency. That is a loss for most kernels, but a smaller one than a spill.

use super::{
    code_object::{Description, describe_kernels},
    function::set_scheduler,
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

/// No order saves a kernel that spills more, and the attempt would take long.
const MOST_SPILLS: u64 = 1024;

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
    /// with the scheduler that its code came from.
    fn best_object(&mut self, converted: Op) -> Result<Emitted, Diagnostics> {
        let kernels = Description::of_each_kernel(converted)?;
        let first = self.object(&kernels)?;
        // Instrumented code is not for speed, and is slow enough to compile once.
        let retried: Vec<_> = (kernels.iter().zip(&first.resources))
            .filter(|((_, kernel), used)| {
                kernel.sanitizer.is_none() && (1..=MOST_SPILLS).contains(&used.vector_spills)
            })
            .map(|((function, _), _)| (*function, set_scheduler(*function, "iterative-minreg")))
            .collect();
        if retried.is_empty() {
            return Ok(first);
        }

        self.optimizer.load(converted, self.pipeline, &mut |_| {})?;
        let second = self.object(&kernels)?;
        let spills = |it: &Emitted| it.resources.iter().map(|it| it.vector_spills).sum::<u64>();
        if spills(&second) < spills(&first) {
            return Ok(second);
        }
        for (function, scheduler) in retried {
            set_scheduler(function, &scheduler);
        }
        Ok(first)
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

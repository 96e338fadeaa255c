//! The `llvm.func` of a kernel: its parameters, and the attributes that LLVM would otherwise infer
//! with a slow interprocedural pass.

use super::{
    batches,
    kernel::{AXES, Kernel},
    kin,
};
use crate::{
    emit::{
        Emitter,
        machine::{AddressSpace, Coordinate, Machine},
    },
    foreign,
};
use loom_dialects::{Attr, Builder, Ctx, Op, Scalar, Type, Value};

/// Inputs that no kernel of ours reads. Without the first there are no hidden arguments.
const UNUSED_INPUTS: [&str; 12] = [
    "implicitarg-ptr",
    "queue-ptr",
    "dispatch-id",
    "heap-ptr",
    "hostcall-ptr",
    "multigrid-sync-arg",
    "default-queue",
    "completion-action",
    "lds-kernel-id",
    "cluster-id-x",
    "cluster-id-y",
    "cluster-id-z",
];

pub(super) const SCHEDULER: &str = "amdgpu-sched-strategy";
/// How many accumulator registers a function may use. Given any, LLVM keeps the sums of a loop in vector
/// registers and copies each to an accumulator register and back on every trip.
pub(super) const ACCUMULATOR_REGISTERS: &str = "amdgpu-agpr-alloc";

/// `LLVM::Visibility::Protected`
const PROTECTED: i64 = 2;

/// An `llvm.func` with a kernel's calling convention. It still needs a name and a body.
pub fn declare_kernel(module: Builder, parameters: &[Type]) -> Op {
    let ctx = module.ctx();
    let ty = foreign::function_type(ctx, parameters, None);
    let attrs = [
        ("function_type", foreign::type_attr(ty)),
        ("CConv", foreign::amdgpu_kernel_convention(ctx)),
        ("visibility_", ctx.int(PROTECTED)),
    ];
    module.foreign("llvm.func", &[], &attrs, &[], 1)
}

impl Kernel {
    pub(super) fn define(&self, module: Builder) -> Op {
        let (ctx, signature) = (module.ctx(), self.signature());
        let word = ctx.scalar_type(Scalar::I32);
        let parameters: Vec<_> = (signature.arguments.iter())
            .map(|argument| match (argument.ty, argument.size) {
                (None, _) => foreign::pointer_type(ctx, self.address_space(AddressSpace::Global)),
                (_, 4) => word,
                // An `i64` would be aligned to 8, and the ABI aligns it to 4.
                _ => foreign::array_type(word, 2),
            })
            .collect();
        let function = declare_kernel(module, &parameters);
        function.set_named_attr("sym_name", Some(ctx.string(&signature.name)));
        let size = (signature.workgroup_size).map(|size| ctx.i32s(&size.map(u32::cast_signed)));
        function.set_named_attr("reqd_work_group_size", size);
        let entry = function.region(0).add_empty_block();
        for ty in parameters {
            entry.add_argument(ty, module.loc);
        }
        function
    }

    pub(super) fn read_argument(&self, e: &Emitter, index: usize) -> Value {
        let parameter = e.entry().argument(index);
        let argument = &self.signature().arguments[index];
        if argument.ty.is_none() || argument.size == 4 {
            return parameter;
        }
        let words = [0, 1].map(|half| e.member(parameter, half, e.ty(Scalar::I32)));
        e.bitcast(e.vector_of(&words), e.ty(Scalar::I64))
    }

    /// The `passthrough` attribute of the kernel, and of the functions that it calls.
    pub(super) fn attributes(&self, ctx: Ctx) -> Attr {
        let signature = self.signature();
        let mut unused: Vec<String> = UNUSED_INPUTS.map(String::from).into();
        let reads = |coordinate| self.coordinates.borrow().contains(&coordinate);
        for (axis, letter) in AXES.iter().enumerate() {
            if !reads(Coordinate::Workitem(axis)) {
                unused.push(format!("workitem-id-{letter}"));
            }
            if !reads(Coordinate::Workgroup(axis)) {
                unused.push(format!("workgroup-id-{letter}"));
            }
        }
        if !(0..3)
            .any(|it| reads(Coordinate::WorkgroupCount(it)) || reads(Coordinate::WorkgroupSize(it)))
        {
            unused.push("dispatch-ptr".into());
        }

        let mut features = format!("+wavefrontsize{}", signature.subgroup_size);
        if self.target.cu_mode && self.target.processor.has_wgp_mode {
            features.push_str(",+cumode");
        }
        for lost in self.gpu.kin.iter().flat_map(|kin| kin.lost_features) {
            features = format!("{features},-{lost}");
        }
        let sizes = match signature
            .workgroup_size
            .map(|size| size.iter().product::<u32>())
        {
            Some(size) => format!("{size},{size}"),
            None => format!("1,{}", self.target.profile().max_workgroup_size),
        };
        // A matrix kernel is tiled for its registers. Any other waits on memory, and gains more from
        // issuing its loads together than from the last few waves.
        let strategy = if self.multiplies_matrices.get() {
            "max-occupancy"
        } else {
            "max-memory-clause"
        };
        let settings = [
            ("target-cpu", self.gpu.llvm_name()),
            ("target-features", &features),
            ("amdgpu-flat-work-group-size", &sizes),
            // Outside IEEE mode, `v_min` and `v_max` skip every NaN, which is what Loom asks.
            ("amdgpu-ieee", "false"),
            (SCHEDULER, self.target.scheduler.unwrap_or(strategy)),
            ("uniform-work-group-size", "true"),
            (batches::SETTING, "true"),
        ];
        // `shim/matrix_hazards.cpp` reads this.
        let slots = self.gpu.product_slots.to_string();
        let slots = (self.gpu.product_slots > 0).then_some(("loom-product-slots", &*slots));
        let waves = self.target.occupancy.map(|it| format!("{it},{it}"));
        let waves = waves.as_deref().map(|it| ("amdgpu-waves-per-eu", it));
        let has_accumulators = (signature.layouts.unit).is_some_and(|it| it.mnemonic() == "mfma");
        let accumulators = (has_accumulators && self.multiplies_matrices.get())
            .then_some((ACCUMULATOR_REGISTERS, "0"));
        let settings = (settings
            .into_iter()
            .chain(slots)
            .chain(accumulators)
            .chain(waves))
        .map(|(key, value)| ctx.array(&[ctx.string(key), ctx.string(value)]));
        // Without `norecurse`, a call makes the kernel ask for a stack of unknown size.
        let keywords = ["nounwind", "norecurse", "convergent"].map(|keyword| ctx.string(keyword));
        let unused = unused
            .iter()
            .map(|input| ctx.string(&format!("amdgpu-no-{input}")));
        ctx.array(
            &keywords
                .into_iter()
                .chain(settings)
                .chain(kin::attributes(self.gpu).map(|it| ctx.string(it)))
                .chain(unused)
                .collect::<Vec<_>>(),
        )
    }
}

/// Changes or removes a setting that a finished function has. Returns whether it had it.
pub(super) fn change_setting(function: Op, key: &str, value: Option<&str>) -> bool {
    let (ctx, mut had_it) = (function.ctx(), false);
    let entries = function.named_attr("passthrough").and_then(Attr::elements);
    let entries = entries.into_iter().flatten().filter_map(|entry| {
        let own = entry.elements().and_then(|mut words| words.next());
        if own.as_ref().and_then(Attr::as_str) != Some(key) {
            return Some(entry);
        }
        had_it = true;
        Some(ctx.array(&[ctx.string(key), ctx.string(value?)]))
    });
    function.set_named_attr("passthrough", Some(ctx.array(&Vec::from_iter(entries))));
    had_it
}

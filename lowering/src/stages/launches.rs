//! Points the `gpu.launch_func`s of a kernel that `loom-raise` took at the code that Loom made of it.

use super::{
    cpu_calls, device_ops,
    host_code::{Emitted, HostCode},
};
use crate::{KernelInfo, Target, foreign, nvptx, spirv, wasm};
use loom_dialects::{
    Attr, Field, Op, Scalar, Severity, Type, Value,
    ops::marks,
    words::IntPredicate::{Eq, Ule},
};
use loom_passes::{Entry, Range};

const SEGMENTS: &str = "operandSegmentSizes";

/// The groups of the operands of a `gpu.launch_func`. Each of a triple is a group of its own.
const GRID: usize = 1;
const DYNAMIC_BYTES: usize = 10;
const ARGUMENTS: usize = 11;

/// A launch of a kernel that has been lowered.
struct Launch<'a> {
    op: Op,
    /// The `gpu.func` that it names.
    original: Op,
    kernel: &'a KernelInfo,
    entry: Entry,
    groups: Vec<Vec<Value>>,
}

/// Why `gpu.launch_func` cannot start a kernel.
fn obstacle(target: &Target, kernel: &KernelInfo) -> Option<&'static str> {
    let is_dynamic = nvptx::dynamic_workgroup_bytes(kernel.workgroup_storage_bytes) > 0;
    match () {
        _ if [&spirv::FAMILY, &wasm::FAMILY].contains(&target.generator()) => {
            Some("its code takes its arguments in a way of its own")
        }
        _ if kernel.instrumentation.is_some() => {
            Some("an instrumented kernel needs a sanitizer's memory")
        }
        _ if kernel.prints.is_some() && target.cpu.is_none() => {
            Some("it prints, and this host would not read its channel")
        }
        _ if is_dynamic && *target.generator() == nvptx::FAMILY => {
            Some("it needs dynamic shared memory")
        }
        _ => None,
    }
}

/// Replaces each configured size of dynamic shared memory by its value, which specialization drops.
pub fn settle_shared_bytes(module: Op) {
    let containers = module
        .body()
        .ops()
        .filter(|op| op.mlir_name() == "gpu.module");
    for function in containers.flat_map(|it| it.body().ops()) {
        if let Some(key) = function
            .named_attr(marks::SHARED_BYTES)
            .and_then(Attr::symbol)
        {
            let value = module
                .find_symbol(&key)
                .and_then(|it| it.attr(Field::Value));
            function.set_named_attr(marks::SHARED_BYTES, value);
        }
    }
}

/// `container` holds the lowered `kernels`. An original that nothing launches any more is removed.
pub fn redirect(module: Op, container: Op, target: &Target, kernels: &[KernelInfo]) -> Emitted {
    let raised = |function: Op| {
        let symbol = function.named_attr(marks::RAISED)?.text()?;
        kernels.iter().find(|it| it.symbol == symbol)
    };
    let mut all = device_ops::host_ops(module);
    all.retain(|op| matches!(op.mlir_name(), "gpu.launch_func" | "gpu.launch"));
    let launches = Vec::from_iter(all.iter().filter_map(|op| Launch::of(*op, module, raised)));

    // On a CPU all memory becomes the host's, which a kernel that stays on a GPU could not reach.
    let is_blocked = |it: &Launch| obstacle(target, it.kernel).is_some();
    let is_mixed =
        target.is_for_a_host() && (launches.len() < all.len() || launches.iter().any(is_blocked));
    let mixed = is_mixed.then_some("another launch of this module still needs a GPU");
    let mut still_launched = Vec::new();
    for launch in &launches {
        match obstacle(target, launch.kernel).or(mixed) {
            None => launch.redirect(module, container, target)?,
            Some(why) => {
                let warning = launch.op.error(format!(
                    "this still launches the original kernel, and not Loom's: {why}"
                ));
                module.ctx().emit(&warning.with_severity(Severity::Warning));
                still_launched.push(launch.original);
            }
        }
    }
    if target.is_for_a_host() && !is_mixed && !launches.is_empty() {
        device_ops::run_on_host(module)?;
    }
    for outer in module
        .body()
        .ops()
        .filter(|op| op.mlir_name() == "gpu.module")
    {
        let is_replaced = |op: &Op| raised(*op).is_some() && !still_launched.contains(op);
        let replaced: Vec<_> = outer.body().ops().filter(is_replaced).collect();
        replaced.iter().for_each(|op| op.erase());
        // All else in it served only those kernels.
        let is_kernel = |op: Op| op.named_attr("gpu.kernel").is_some();
        if !replaced.is_empty() && !outer.body().ops().any(is_kernel) {
            outer.discard();
        }
    }
    Ok(())
}

impl<'a> Launch<'a> {
    fn of(op: Op, module: Op, raised: impl Fn(Op) -> Option<&'a KernelInfo>) -> Option<Self> {
        let [container, function] = foreign::nested_symbol(op.named_attr("kernel")?)?;
        let original = module.find_symbol(&container)?.find_symbol(&function)?;
        let kernel = raised(original)?;
        let (sizes, mut operands) = (op.named_attr(SEGMENTS)?.i32s()?, op.operands());
        let group = |size: i32| operands.by_ref().take(size as usize).collect();
        Some(Self {
            op,
            original,
            kernel,
            entry: Entry::of(module.find_symbol(&kernel.symbol)?)?,
            groups: sizes.into_iter().map(group).collect(),
        })
    }

    fn redirect(&self, module: Op, container: Op, target: &Target) -> Emitted {
        let code = HostCode::before(self.op, module);
        let grid = [0, 1, 2, 3, 4, 5].map(|axis| self.groups[GRID + axis][0]);
        self.check_geometry(&code, &grid)?;
        let arguments = self.arguments(&code)?;
        if target.is_for_a_host() {
            let grid = grid.map(|it| code.to_bits(it, Scalar::I64));
            return cpu_calls::launch(&code, self.kernel, grid, &arguments);
        }
        self.point_at(&code, container, &arguments);
        Ok(())
    }

    /// The code relies on its grid, on the size of its blocks and on that of its memory.
    fn check_geometry(&self, code: &HostCode, grid: &[Value; 6]) -> Emitted {
        let Entry {
            workgroup_count,
            workgroup_size,
            ..
        } = self.entry;
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let what = format!("the number of blocks in {name}");
            self.check(code, &what, grid[axis], (workgroup_count[axis], true))?;
            let what = format!("the block size in {name}");
            self.check(code, &what, grid[3 + axis], (workgroup_size[axis], false))?;
        }
        if self.kernel.workgroup_size.is_none() {
            let [x, y, z] = [3, 4, 5].map(|axis| code.to_bits(grid[axis], Scalar::I64));
            let threads = code.binary("arith.muli", code.binary("arith.muli", x, y), z);
            let allowed = Range::new(1, crate::cpu::MAX_WORKGROUP_SIZE.into());
            self.check(code, "the size of a block", threads, (allowed, false))?;
        }
        let reserved = self.original.named_attr(marks::SHARED_BYTES);
        if let Some((reserved, asked)) =
            (reserved.and_then(Attr::int)).zip(self.groups[DYNAMIC_BYTES].first())
        {
            let what = "the size of dynamic shared memory";
            self.check(code, what, *asked, (Range::new(0, reserved), false))?;
        }
        Ok(())
    }

    /// A constant is judged now, and anything else when the launch runs.
    fn check(
        &self,
        code: &HostCode,
        what: &str,
        given: Value,
        (allowed, may_be_zero): (Range, bool),
    ) -> Emitted {
        let name = &self.kernel.name;
        let rule = format!("'@{name}' was compiled for {allowed} as {what}");
        let definition = given.defining_op();
        let constant = definition.filter(|op| op.mlir_name().ends_with(".constant"));
        match constant.and_then(|op| op.named_attr("value")?.int()) {
            Some(value) if allowed.contains(value) || may_be_zero && value == 0 => Ok(()),
            Some(value) => Err((self.op).error(format!("{rule}, and this launch has {value}"))),
            None => {
                let int = |value| code.int(Scalar::I64, value);
                let given = code.to_bits(given, Scalar::I64);
                let excess = code.binary("arith.subi", given, int(allowed.low));
                let mut holds = code.compare(Ule, excess, int(allowed.high - allowed.low));
                if may_be_zero {
                    holds = code.binary("arith.ori", holds, code.compare(Eq, given, int(0)));
                }
                code.require(holds, &format!("{rule}, and this launch has another"))
            }
        }
    }

    /// One for each parameter of the kernel. That of a buffer is its address, as an `index`.
    fn arguments(&self, code: &HostCode) -> Emitted<Vec<Value>> {
        let (mut arguments, mut types) = (Vec::new(), Vec::new());
        for &given in &self.groups[ARGUMENTS] {
            let parts = parts_of(code, given);
            let is_memref =
                (given.mlir_type().builtin_shape()).is_some_and(|it| it.layout.is_some());
            let is_address = |position| position == 0 && is_memref;
            types.extend(parts.iter().enumerate().map(|(position, it)| {
                match is_address(position) {
                    true => "buffer".to_owned(),
                    false => it.mlir_type().to_string(),
                }
            }));
            arguments.extend(parts);
        }
        let spell = |scalar| code.ty(scalar).to_string();
        let slots = (self.kernel.arguments.iter()).filter(|it| !it.is_print_channel());
        let wanted = Vec::from_iter(slots.map(|it| it.ty.map_or("buffer".into(), spell)));
        if types != wanted {
            let (name, wanted, types) = (&self.kernel.name, wanted.join(", "), types.join(", "));
            let message = format!("'@{name}' takes ({wanted}), and this launch gives it ({types})");
            return Err(self.op.error(message));
        }
        Ok(arguments)
    }

    fn point_at(&self, code: &HostCode, container: Op, arguments: &[Value]) {
        let (ctx, kernel) = (code.ctx(), self.kernel);
        let function = container
            .find_symbol(&kernel.name)
            .expect("the kernel was lowered");
        function.set_named_attr("gpu.kernel", Some(ctx.unit()));
        let parameters = (function.region(0).entry().into_iter()).flat_map(|it| it.arguments());
        let arguments = (arguments.iter().zip(parameters).zip(&kernel.arguments)).map(
            |((&argument, parameter), slot)| {
                let (wide, ty) = (
                    || code.to_bits(argument, Scalar::I64),
                    parameter.mlir_type(),
                );
                match slot.ty {
                    None => code.cast("llvm.inttoptr", wide(), ty),
                    Some(_) if slot.size == 4 => code.to_bits(argument, Scalar::I32),
                    Some(_) => as_words(code, wide(), ty),
                }
            },
        );
        let mut groups = self.groups.clone();
        groups[ARGUMENTS] = arguments.collect();
        // The kernel declares all of its workgroup memory.
        groups[DYNAMIC_BYTES].clear();
        let sizes = Vec::from_iter(groups.iter().map(|it| it.len() as i32));
        self.op.set_operands(&groups.concat());
        self.op.set_named_attr(SEGMENTS, Some(ctx.i32s(&sizes)));
        let name = container.symbol_name().unwrap_or_default();
        let callee = foreign::nested_symbol_attr(ctx, [&name, &kernel.name]);
        self.op.set_named_attr("kernel", Some(callee));
    }
}

/// The parameters that `loom-raise` gives for an argument. Those of a memref are its address, and then
/// each extent, offset and stride that is dynamic. Those of a vector are its elements.
fn parts_of(code: &HostCode, argument: Value) -> Vec<Value> {
    let shape = argument.mlir_type().builtin_shape();
    if let Some(vector) = shape.as_ref().filter(|it| it.layout.is_none()) {
        let mut positions = vec![Vec::new()];
        for extent in vector.extents.iter().flatten() {
            let longer = |outer: &Vec<i64>| {
                Vec::from_iter((0..*extent).map(|it| [&outer[..], &[it]].concat()))
            };
            positions = positions.iter().flat_map(longer).collect();
        }
        let extract = |position: &Vec<i64>| {
            let position = [("static_position", code.ctx().i64s(position))];
            code.at
                .foreign(
                    "vector.extract",
                    &[argument],
                    &position,
                    &[vector.element],
                    0,
                )
                .result(0)
        };
        return positions.iter().map(extract).collect();
    }
    let Some((extents, layout)) = shape.and_then(|it| Some((it.extents, it.layout?))) else {
        return vec![argument];
    };
    let (index, rank) = (code.ty(Scalar::Index), extents.len());
    let address = code.cast("memref.extract_aligned_pointer_as_index", argument, index);
    let strides = layout
        .strides
        .iter()
        .zip(2 + rank..)
        .filter(|_| !layout.is_identity);
    let known = extents
        .iter()
        .zip(2..)
        .chain([(&layout.offset, 1)])
        .chain(strides);
    let dynamic: Vec<usize> = known.filter(|it| it.0.is_none()).map(|it| it.1).collect();
    let mut parts = vec![address];
    if !dynamic.is_empty() {
        let mut types = vec![index; 2 + 2 * rank];
        types[0] = foreign::base_memref_type(argument.mlir_type());
        let metadata = code.at.foreign(
            "memref.extract_strided_metadata",
            &[argument],
            &[],
            &types,
            0,
        );
        parts.extend(dynamic.into_iter().map(|it| metadata.result(it)));
    }
    parts
}

/// An `i64` as the array of two words that the ABI has for it.
fn as_words(code: &HostCode, bits: Value, array: Type) -> Value {
    let high = code.binary("arith.shrui", bits, code.int(Scalar::I64, 32));
    let empty = code.value("llvm.mlir.poison", &[], &[], array);
    let halves = [bits, high].map(|it| code.cast("arith.trunci", it, code.ty(Scalar::I32)));
    (halves.into_iter().zip(0..)).fold(empty, |all, (half, position)| {
        let at = [("position", code.ctx().i64s(&[position]))];
        code.value("llvm.insertvalue", &[all, half], &at, array)
    })
}

//! A kernel's own entry and exit.

use super::{
    KernelState, Lowered, Outcome, Symbols, Walk,
    crossings::Crossings,
    from_low_bits,
    index::Interval,
    layouts,
    memory::{Buffer, overlay},
    print, sanitize, staging,
};
use crate::{
    KernelInfo,
    abi::{self, IndexSizes},
    arrangement::Arrangement,
    emit::{
        Emitter, Function,
        machine::{AddressSpace, Machine, Signature},
    },
};
use loom_dialects::{Builder, Diagnostic, Diagnostics, Field, Kind, Op, Scalar};
use loom_passes::{Entry, Facts, allocations::carries_storage, sanitizer_of};
use loom_processors::Processor;
use rustc_hash::FxHashSet;

/// Lowers every `kernel.def` of `module` into the lowered one, each on a machine of its own.
pub fn lower_kernels(
    module: Op,
    symbols: &Symbols,
    (processor, arrangement): (&'static Processor, Arrangement),
    sizes: IndexSizes,
    machine_for: &dyn Fn(Signature) -> Box<dyn Machine>,
) -> Result<Vec<KernelInfo>, Diagnostics> {
    let (mut kernels, mut errors, mut names) = (Vec::new(), Vec::new(), FxHashSet::default());
    for kernel in module.body().ops().filter(|op| op.is(Kind::KernelDef)) {
        let name = kernel
            .text(Field::Export)
            .unwrap_or(kernel.word(Field::SymName));
        let outcome = check_name(kernel, &name, names.insert(name.clone())).and_then(|()| {
            lower_kernel(
                kernel,
                &name,
                symbols,
                sizes,
                (processor, arrangement, machine_for),
            )
        });
        match outcome {
            Ok(info) => kernels.push(info),
            Err(error) => errors.push(error),
        }
    }
    Diagnostics(errors).into_result().map(|()| kernels)
}

fn check_name(kernel: Op, name: &str, is_new: bool) -> Outcome {
    let is_reserved = name.starts_with("llvm.") || name.starts_with('.') || name.ends_with(".kd");
    if !is_new {
        Err(kernel.error(format!("another kernel is exported as `{name}` too")))
    } else if name.is_empty() || is_reserved || name.contains(char::is_control) {
        Err(kernel.error(format!(
            "{name:?} cannot be the name of a kernel in an object file"
        )))
    } else {
        Ok(())
    }
}

type Machines<'a> = (
    &'static Processor,
    Arrangement,
    &'a dyn Fn(Signature) -> Box<dyn Machine>,
);

fn lower_kernel(
    kernel: Op,
    name: &str,
    symbols: &Symbols,
    sizes: IndexSizes,
    machines: Machines,
) -> Outcome<KernelInfo> {
    let (processor, arrangement, machine_for) = machines;
    let entry = Entry::of(kernel).ok_or_else(|| kernel.error("the kernel is not specialized"))?;
    if entry.cluster_size != [1; 3] {
        return Err(kernel.error("clusters of more than one workgroup are not supported"));
    }
    let facts = Facts::of(kernel);
    let mut arguments = abi::lay_out_arguments(kernel, &facts, sizes)?;
    if print::prints(kernel, symbols) {
        abi::add_buffer(&mut arguments, loom_sanitizer::prints::ARGUMENT);
    }
    sanitize::add_arguments(kernel, &mut arguments);
    let signature = Signature {
        name: name.to_owned(),
        arguments,
        subgroup_size: entry.subgroup_size,
        workgroup_size: entry.fixed_workgroup_size(),
        layouts: layouts::choose(kernel, &facts, symbols, (processor, entry.subgroup_size)),
    };
    let machine = machine_for(signature.clone());
    let mut state = KernelState::new(symbols, &*machine, processor, entry);
    state.tags_pointers = carries_storage(kernel, &|name| symbols.function(name));
    state.crossings = Crossings::of(kernel, &facts, symbols);
    state.band = arrangement.band;
    // A sanitizer judges the kernel as it is written.
    if sanitizer_of(kernel).is_none() {
        state.stages = staging::plan(kernel, &facts, arrangement, &state.crossings);
    }
    for placed in overlay(kernel, &facts, &state.stages) {
        state.plan(placed.op, placed.offset, placed.bytes);
    }

    let function = machine.open_kernel(symbols.lowered.with_loc(kernel.loc()));
    let block = function
        .region(0)
        .entry()
        .expect("the machine made the block");
    let shared = Function::new(&*machine, block);
    let e = shared.emitter(Builder::at_end(block, kernel.loc()));
    let mut walk = Walk::new(&state, facts, state.has_full_subgroups());
    walk.bind_arguments(&e, kernel)?;
    walk.start_printing(&e);
    walk.start_sanitizing_kernel(&e, kernel);
    match kernel.is_set(Field::Isa) {
        true => walk.low_kernel(&e, kernel)?,
        false => _ = walk.block(&e, kernel.body())?,
    }
    let (instrumentation, reporter) = walk.finish_sanitizing(&e);
    machine.leave(&e);

    let workgroup_storage_bytes = match state.has_sub_word_atomics.get() {
        true => state.workgroup_bytes.get().next_multiple_of(4),
        false => state.workgroup_bytes.get(),
    };
    if let Some(op) = state.overflowing.get() {
        return Err(too_much_workgroup_memory(
            op,
            name,
            workgroup_storage_bytes,
            processor,
        ));
    }
    if let Some(limit) = declared_storage_limit(kernel, symbols)
        && workgroup_storage_bytes > limit
    {
        return Err(kernel.error(format!(
            "kernel `{name}` needs {workgroup_storage_bytes} bytes of workgroup memory, and its target record allows {limit}"
        )));
    }
    let callees: Vec<_> = state
        .callees
        .borrow()
        .iter()
        .map(|it| it.function)
        .chain(reporter)
        .collect();
    machine.close_kernel(function, &callees, workgroup_storage_bytes);
    Ok(KernelInfo {
        name: signature.name,
        symbol: kernel.word(Field::SymName).into(),
        argument_bytes: abi::argument_bytes(&signature.arguments),
        arguments: signature.arguments,
        workgroup_size: signature.workgroup_size,
        subgroup_size: signature.subgroup_size,
        workgroup_storage_bytes,
        instrumentation,
        sanitizer: sanitizer_of(kernel),
        prints: walk.printer.map(|it| it.formats),
        traps: machine.numbered_traps(),
        scratch_bytes: None,
        resources: None,
    })
}

fn declared_storage_limit(kernel: Op, symbols: &Symbols) -> Option<u64> {
    let record = symbols.source.get(&kernel.text(Field::Target)?)?;
    let options = record.attr(Field::Options)?.decode();
    let limit = options.get("max_workgroup_storage_bytes")?.int()?;
    (limit > 0).then_some(limit as u64)
}

fn too_much_workgroup_memory(
    op: Op,
    kernel: &str,
    bytes: u64,
    processor: &Processor,
) -> Diagnostic {
    op.error(format!(
        "kernel `{kernel}` needs {bytes} bytes of workgroup memory, and the limit on {} is {}",
        processor.name, processor.workgroup_bytes
    ))
}

impl Walk<'_> {
    fn bind_arguments(&mut self, e: &Emitter, kernel: Op) -> Outcome {
        let all = || kernel.body().arguments().enumerate();
        let parameters = || all().filter(|it| it.1.is_used() || abi::is_in_a_type(it.1, kernel));
        for (index, parameter) in parameters() {
            let argument = &e.machine().signature().arguments[index];
            let held = e.machine().argument(e, index);
            match argument.ty {
                None => self.bind(
                    parameter,
                    Lowered::Buffer(Box::new(Buffer::at(held, AddressSpace::Global))),
                ),
                Some(Scalar::Index) if argument.is_narrow => {
                    let range = if argument.unsigned {
                        Interval::U32
                    } else {
                        Interval::I32
                    };
                    let form = self.integers.atom(e.trunci(held, Scalar::I32), range, true);
                    self.define_linear(e, parameter, form);
                }
                Some(scalar) => self.define(e, parameter, from_low_bits(e, held, scalar)),
            }
        }
        // The type of a view may mention any other parameter.
        for (_, parameter) in parameters().filter(|it| it.1.ty().as_view().is_some()) {
            let view = self.view_of_type(e, self.buffer(parameter), parameter, kernel)?;
            self.bind(parameter, Lowered::View(view.into()));
        }
        Ok(())
    }
}

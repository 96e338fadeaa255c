//! The calls that specialization leaves: those to `noinline` functions.

use super::{
    Lowered, Outcome, Walk,
    carrier::{Carrier, types_of},
    index::Interval,
    memory::MOST_ALIGNMENT,
};
use crate::{
    emit::{Emitter, Function, machine::AddressSpace},
    foreign,
};
use loom_dialects::{Builder, Field, Kind, Op, Type, Value};
use loom_passes::{Facts, allocations::gives_storage};

/// A function as one kernel calls it, with its buffers in certain spaces. After those parameters
/// it takes the start of the kernel's workgroup memory.
#[derive(Clone)]
pub struct Callee {
    source: Op,
    key: Key,
    results: Vec<Carrier>,
    name: String,
    pub function: Op,
}

/// What calls must agree in to share a function.
#[derive(Clone, PartialEq, Eq)]
struct Key {
    parameters: Vec<Carrier>,
    /// See [`Caller::grain`].
    grain: u64,
}

/// What the function that is being lowered knows of its call.
pub struct Caller {
    /// The least [grain](super::memory::Buffer::grain) of the buffers and views that it is given.
    pub grain: u64,
    /// The tags of the values that may hold storage which the call returned in an earlier trip.
    pub holders: Vec<Value>,
}

impl Default for Caller {
    fn default() -> Self {
        Self {
            grain: MOST_ALIGNMENT,
            holders: Vec::new(),
        }
    }
}

impl Walk<'_> {
    fn callee_of(&self, op: Op) -> Op {
        self.kernel.symbols.source[&op.word(Field::Callee)]
    }

    pub(super) fn call(&mut self, e: &Emitter, op: Op) -> Outcome {
        let (source, name) = (self.callee_of(op), op.word(Field::Callee));
        if !source.is(Kind::FuncDef) {
            return Err(op.error(format!("a kernel cannot call `@{name}`, which has no body")));
        }
        if self.kernel.active.borrow().contains(&source) {
            return Err(op.error(format!(
                "`@{name}` calls itself, and a kernel has no stack for that"
            )));
        }
        self.kernel.active.borrow_mut().push(source);
        // Sanitizers and prints follow buffers and barriers only within one function, and storage that
        // is returned must outlive the function's frame.
        let is_followed = self.sanitizer.is_some() || self.printer.is_some();
        let returns_storage = gives_storage(op, &|name| self.kernel.symbols.function(name));
        match e.machine().keeps_calls() && !is_followed && !returns_storage {
            true => self.real_call(e, op, source)?,
            false => self.call_in_place(e, op, source)?,
        }
        self.kernel.active.borrow_mut().pop();
        Ok(())
    }

    fn grain_of_arguments(&self, call: Op) -> u64 {
        let arguments = call.values(Field::Arguments).into_iter();
        let pointers = arguments
            .filter(|it| matches!(self.lowered(*it), Lowered::Buffer(_) | Lowered::View(_)));
        pointers.fold(MOST_ALIGNMENT, |least, it| {
            least.min(self.buffer(it).start_grain())
        })
    }

    fn call_in_place(&mut self, e: &Emitter, op: Op, source: Op) -> Outcome {
        for (parameter, argument) in source.body().arguments().zip(op.values(Field::Arguments)) {
            self.bind(parameter, self.lowered(argument).clone());
        }
        let caller = Caller {
            grain: self.grain_of_arguments(op),
            holders: self.holders_of(op),
        };
        let outer_caller = std::mem::replace(&mut self.caller, caller);
        let outer_facts = std::mem::replace(&mut self.facts, Facts::of(source));
        let last = e.builder().block().last();
        let end = self.block(e, source.body())?;
        if self.kernel.symbols.has_lines {
            let first = last.map_or(e.builder().block().first(), Op::next);
            for new in std::iter::successors(first, |it| it.next()) {
                new.walk(&mut |it| it.set_loc(it.loc().inlined_at(op.loc())));
            }
        }
        (self.facts, self.caller) = (outer_facts, outer_caller);
        for (result, returned) in op.results().zip(end.values(Field::Values)) {
            self.alias(e, result, returned);
        }
        Ok(())
    }

    fn real_call(&mut self, e: &Emitter, op: Op, source: Op) -> Outcome {
        let arguments = op.values(Field::Arguments);
        let carrier = |value: &Value| match self.lowered(*value) {
            Lowered::Index(_) => Carrier::Index(Interval::I64),
            Lowered::Buffer(_) | Lowered::View(_) => {
                self.pointer_carrier(self.buffer(*value).space)
            }
            _ => self.carrier(e, &[*value]),
        };
        let key = Key {
            parameters: arguments.iter().map(carrier).collect(),
            grain: self.grain_of_arguments(op),
        };
        let is_wanted = |it: &&Callee| it.source == source && it.key == key;
        let known = self.kernel.callees.borrow().iter().find(is_wanted).cloned();
        let callee = match known {
            Some(callee) => callee,
            None => self.define_callee(e, source, key)?,
        };

        let mut operands = self.pack(e, op, &callee.key.parameters, &arguments)?;
        operands.push(self.workgroup_memory(e));
        let types = types_of(e, &callee.results);
        let call = e.call(&callee.name, &operands, bundle_type(e, &types).as_slice());
        let returned = types
            .iter()
            .enumerate()
            .map(|(index, ty)| e.member(call.result(0), index, *ty));
        self.unpack(
            e,
            op,
            &callee.results,
            (&op.results().collect::<Vec<_>>(), returned),
        )
    }

    fn define_callee(&self, caller: &Emitter, source: Op, key: Key) -> Outcome<Callee> {
        let (ctx, kernel) = (caller.ctx(), self.kernel);
        let mut walk = Walk::new(kernel, Facts::of(source), false);
        // The caller may be in a loop.
        walk.integers.depth = 1;
        walk.caller.grain = key.grain;
        let end = source.body().last().expect("the body has a terminator");
        let results = walk.carriers(caller, end.values(Field::Values).into_iter());
        let result_type = bundle_type(caller, &types_of(caller, &results));
        let mut types = types_of(caller, &key.parameters);
        types.push(caller.pointer_ty(kernel.machine.address_space(AddressSpace::Workgroup)));

        let attrs = [
            (
                "function_type",
                foreign::type_attr(foreign::function_type(ctx, &types, result_type)),
            ),
            ("linkage", foreign::internal_linkage(ctx)),
            ("no_inline", ctx.unit()),
        ];
        let function =
            kernel
                .symbols
                .lowered
                .with_loc(source.loc())
                .foreign("llvm.func", &[], &attrs, &[], 1);
        let block = caller.open_region(function, 0, &types);
        let shared = Function::new(kernel.machine, block);
        let e = shared.emitter(Builder::at_end(block, source.loc()));
        walk.workgroup_memory = block.arguments().next_back();
        walk.unpack(
            &e,
            source,
            &key.parameters,
            (
                &source.body().arguments().collect::<Vec<_>>(),
                block.arguments(),
            ),
        )?;
        walk.block(&e, source.body())?;
        let returned = walk.pack(&e, end, &results, &end.values(Field::Values))?;
        let bundle = result_type.map(|ty| {
            (returned.iter().enumerate()).fold(e.poison(ty), |all, (index, it)| {
                e.with_member(all, index, *it)
            })
        });
        e.op("llvm.return", bundle.as_slice(), &[], &[]);

        let mut callees = kernel.callees.borrow_mut();
        let owner = &kernel.machine.signature().name;
        let name = format!("{owner}.{}.{}", source.word(Field::SymName), callees.len());
        function.set_named_attr("sym_name", Some(ctx.string(&name)));
        let callee = Callee {
            source,
            key,
            results,
            name,
            function,
        };
        callees.push(callee.clone());
        Ok(callee)
    }
}

/// A function returns its results as one struct.
fn bundle_type(e: &Emitter, types: &[Type]) -> Option<Type> {
    (!types.is_empty()).then(|| foreign::struct_type(e.ctx(), types))
}

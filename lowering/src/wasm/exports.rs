//! What a module exports. A function has upstream's ABI, and calls the one that the CPU's lowering made.

use super::heap;
use crate::{
    KernelInfo,
    c_abi::{
        self, ALLOCATOR, Passed, Prototype, names,
        symbols::{self, Linkage},
    },
    cpu::Interface,
    emit::{AccessOptions, Emitter, Function, machine::Machine},
    foreign,
    lowered::ops_where,
};
use loom_dialects::{
    Builder, Ctx, Diagnostic, Field, Kind, Op, Scalar, Text, Type, Value, words::IntPredicate::Ult,
};
use rustc_hash::FxHashSet;

/// The attribute by which LLVM exports a function under a name.
const EXPORT_NAME: &str = "wasm-export-name";

/// The message of the last function that failed.
const FAILURE: &str = "loom.failure";

/// JavaScript allows 1,000 parameters. Inside, a buffer takes two, and a call has a few of its own.
const MOST_VALUES: usize = 490;

/// The room that the calls of a recursion must leave on the stack.
const STACK_RESERVE: i64 = 64 << 10;

/// How an `index` or an `offset` is passed.
#[derive(Clone, Copy, PartialEq)]
pub enum Addresses {
    Narrow,
    /// For a launch region, whose grid would otherwise be cut short with no notice.
    Wide,
}

/// The WebAssembly type of a parameter or a result. `None` if it has none.
pub fn carrier(passed: Passed, addresses: Addresses) -> Option<(Option<usize>, Scalar)> {
    use Scalar::*;
    Some(match passed {
        Passed::Scalar(Index | Offset) if addresses == Addresses::Wide => (None, I64),
        Passed::Scalar(wide @ (I64 | F32 | F64)) => (None, wide),
        Passed::Scalar(_) | Passed::Buffer | Passed::View => (None, I32),
        Passed::Vector(lanes, element)
            if lanes * element.bits() as usize == 128 && element != I1 =>
        {
            (Some(4), I32)
        }
        Passed::Vector(..) | Passed::Handle => return None,
    })
}

fn type_of(ctx: Ctx, passed: Passed, addresses: Addresses) -> Type {
    let (lanes, element) = carrier(passed, addresses).expect("the signature was checked");
    let element = ctx.scalar_type(element);
    lanes.map_or(element, |it| foreign::vector_type(it, element))
}

/// The parts of an argument.
fn receive(e: &Emitter, passed: Passed, given: Value) -> Vec<Value> {
    let pointer = || e.value("llvm.inttoptr", &[given], &[], e.pointer_ty(0));
    match passed {
        Passed::Scalar(Scalar::I1) => vec![e.trunci(e.minui(given, e.i32(1)), Scalar::I1)],
        Passed::Scalar(ty) if ty.is_address() => {
            vec![e.resize(given, Scalar::I64, ty == Scalar::Index)]
        }
        Passed::Scalar(ty) if ty.bits() < 32 => {
            let bits = Scalar::integer(ty.bits()).expect("every width has an integer type");
            vec![e.reinterpret(e.trunci(given, bits), ty)]
        }
        // Only a sanitizer asks for the length, and it is told of all that follows in memory.
        Passed::Buffer => {
            let pages = e.intrinsic("llvm.wasm.memory.size", &[e.i32(0)], e.ty(Scalar::I32));
            let [start, pages] = [given, pages].map(|it| e.extui(it, Scalar::I64));
            vec![
                pointer(),
                e.maxsi(e.subi(e.shli(pages, e.i64(16)), start), e.i64(0)),
            ]
        }
        Passed::View => vec![pointer()],
        _ => vec![e.bitcast(given, passed.parts(e.ctx())[0])],
    }
}

/// The reverse of [`receive`].
fn send(e: &Emitter, passed: Passed, first: Value, ty: Type) -> Value {
    match passed {
        Passed::Buffer | Passed::View => e.value("llvm.ptrtoint", &[first], &[], ty),
        Passed::Scalar(own) if own.is_address() => e.trunci(first, crate::emit::element_of(ty)),
        Passed::Scalar(own) if own.bits() < 32 => {
            let bits = e.reinterpret(first, crate::soft::integer_for(e, first));
            e.resize(bits, Scalar::I32, own.is_integer() && own != Scalar::I1)
        }
        _ => e.bitcast(first, ty),
    }
}

fn export(function: Op, name: &str) {
    let ctx = function.ctx();
    let setting = ctx.array(&[ctx.string(EXPORT_NAME), ctx.string(name)]);
    function.set_named_attr("passthrough", Some(ctx.array(&[setting])));
}

fn callee_of(op: Op) -> Option<Text> {
    op.named_attr("callee")?.symbol()
}

/// The functions that `function` calls, directly or not.
fn reached(lowered: Op, function: Op) -> FxHashSet<Text> {
    let (mut found, mut pending) = (FxHashSet::default(), vec![function]);
    while let Some(caller) = pending.pop() {
        let callees = ops_where(caller, |op| callee_of(op).is_some())
            .into_iter()
            .filter_map(callee_of);
        let new = Vec::from_iter(callees.filter(|it| found.insert(it.clone())));
        pending.extend(new.iter().filter_map(|it| lowered.find_symbol(it)));
    }
    found
}

struct Exporter<'a> {
    machine: &'a dyn Machine,
    lowered: Op,
    /// Whether a global may hold what a call has allocated.
    keeps_buffers: bool,
}

impl Exporter<'_> {
    /// Defines and exports a function. `body` gives its results.
    fn define(
        &self,
        name: &str,
        (parameters, results): (&[Type], &[Type]),
        body: impl FnOnce(&Emitter) -> Vec<Value>,
    ) {
        let (ctx, at) = (
            self.lowered.ctx(),
            Builder::at_end(self.lowered.body(), self.lowered.loc()),
        );
        let result = match results {
            [] | [_] => results.first().copied(),
            _ => Some(foreign::struct_type(ctx, results)),
        };
        let (function, block) = symbols::define(
            at,
            &format!("loom.export.{name}"),
            Linkage::External,
            parameters,
            result,
        );
        export(function, name);
        let shared = Function::new(self.machine, block);
        let e = &shared.emitter(Builder::at_end(block, at.loc));
        let mut given = body(e);
        if let (Some(ty), 2..) = (result, given.len()) {
            let members = given.into_iter().enumerate();
            given = vec![members.fold(e.poison(ty), |all, (index, it)| {
                e.with_member(all, index, it)
            })];
        }
        e.op("llvm.return", &given, &[], &[]);
    }

    /// A failure traps, and leaves its message.
    fn wrap(&self, prototype: &Prototype, addresses: Addresses) {
        let ctx = self.lowered.ctx();
        let parameters = Vec::from_iter(
            prototype
                .parameters
                .iter()
                .map(|it| type_of(ctx, it.1, addresses)),
        );
        let results = Vec::from_iter(
            prototype
                .results
                .iter()
                .map(|it| type_of(ctx, *it, addresses)),
        );
        let callee = self
            .lowered
            .find_symbol(&prototype.name)
            .expect("it is defined");
        let gives_memory =
            (prototype.results.iter()).any(|it| matches!(it, Passed::Buffer | Passed::View));
        let allocates = reached(self.lowered, callee).contains(ALLOCATOR);
        self.define(&prototype.name, (&parameters, &results), |e| {
            let given = prototype.parameters.iter().zip(e.entry().arguments());
            let arguments = Vec::from_iter(given.map(|(it, given)| receive(e, it.1, given)));
            let (storage, mark) = (e.alloca(8, 8, 0), allocates.then(|| heap::mark(e)));
            e.store(c_abi::null(e), storage, &AccessOptions::aligned(8));
            let (failure, places) = prototype.start(e, storage, &arguments);
            let sent = (prototype.results.iter().zip(places).zip(&results))
                .map(|((passed, place), ty)| send(e, *passed, passed.load(e, place)[0], *ty));
            if let Some(mark) = mark.filter(|_| !gives_memory && !self.keeps_buffers) {
                heap::release(e, mark);
            }
            e.when(e.not(c_abi::is_null(e, failure)), |e| {
                if self.lowered.find_symbol(FAILURE).is_some() {
                    e.store(
                        failure,
                        e.address_of(FAILURE, 0),
                        &AccessOptions::aligned(4),
                    );
                }
                e.call_intrinsic("llvm.trap", &[], &[]);
            });
            sent.collect()
        });
    }

    /// The exported function gives the address of the message, and forgets it.
    fn define_failure(&self) {
        let at = Builder::at_end(self.lowered.body(), self.lowered.loc());
        symbols::define_bytes(at, FAILURE, Linkage::Internal, &[0; 4], 4)
            .set_named_attr("constant", None);
        let word = at.ctx().scalar_type(Scalar::I32);
        self.define(names::FAILURE, (&[], &[word]), |e| {
            let (place, options) = (e.address_of(FAILURE, 0), AccessOptions::aligned(4));
            let message = e.load(place, word, &options);
            e.store(e.i32(0), place, &options);
            vec![message]
        });
    }
}

fn check_signature(module: Op, prototype: &Prototype) -> Result<(), Diagnostic> {
    let mut all = prototype
        .parameters
        .iter()
        .map(|it| &it.1)
        .chain(&prototype.results);
    let message = if !all.all(|it| carrier(*it, Addresses::Narrow).is_some()) {
        "a WebAssembly function takes and returns only scalars, buffers, views and vectors of 128 bits"
    } else if prototype.parameters.len().max(prototype.results.len()) > MOST_VALUES {
        "a WebAssembly function has at most 490 parameters and 490 results"
    } else {
        return Ok(());
    };
    let name = |op: &Op| op.text(Field::Export).or(op.symbol_name());
    let source = module
        .body()
        .ops()
        .find(|op| name(op).is_some_and(|it| it == prototype.name));
    Err(source.unwrap_or(module).error(message))
}

/// Exports each kernel, its launch region and the size of its scratch memory, and each function.
pub fn define(
    machine: &dyn Machine,
    (module, lowered): (Op, Op),
    kernels: &[KernelInfo],
    host: &Interface,
) -> Result<(), Diagnostic> {
    let holds_memory =
        |op: Op| op.is(Kind::GlobalStore) && op.value(Field::Value).ty().scalar().is_none();
    let exporter = Exporter {
        machine,
        lowered,
        keeps_buffers: !ops_where(module, holds_memory).is_empty(),
    };
    let prototypes = || host.exports.iter().chain(&host.grids);
    prototypes().try_for_each(|it| check_signature(module, it))?;
    // Each message is a global.
    let has_message = |op: Op| {
        op.symbol_name()
            .is_some_and(|it| it.starts_with("loom.host.fault"))
    };
    if lowered.body().ops().any(has_message) {
        exporter.define_failure();
    }
    heap::define(
        machine,
        lowered.find_symbol(ALLOCATOR).expect("it is declared"),
    );
    host.exports
        .iter()
        .for_each(|it| exporter.wrap(it, Addresses::Narrow));
    host.grids
        .iter()
        .for_each(|it| exporter.wrap(it, Addresses::Wide));
    for kernel in kernels {
        let name = names::kernel(&kernel.name);
        export(lowered.find_symbol(&name).expect("it is defined"), &name);
        let bytes = kernel.scratch_bytes.unwrap_or(0) as i64;
        let word = module.ctx().scalar_type(Scalar::I32);
        exporter.define(&names::scratch(&kernel.name), (&[], &[word]), |e| {
            vec![e.i32(bytes)]
        });
    }
    Ok(())
}

/// Hides all that is not exported, tells LLVM that 0 is an address like any other, and keeps a recursion
/// from running over the end of the stack, which has no guard.
pub fn settle_functions(machine: &dyn Machine, lowered: Op) {
    let ctx = lowered.ctx();
    for symbol in Vec::from_iter(lowered.body().ops()) {
        let (settings, entry) = (symbol.named_attr("passthrough"), symbol.region(0).entry());
        let is_function = symbol.mlir_name() == "llvm.func";
        if settings.is_none() && (entry.is_some() || !is_function) {
            symbol.set_named_attr("linkage", Some(foreign::internal_linkage(ctx)));
        }
        let Some(entry) = entry.filter(|_| is_function) else {
            continue;
        };
        let settings = settings.and_then(|it| it.elements()).into_iter().flatten();
        let settings = Vec::from_iter(settings.chain([ctx.string("null_pointer_is_valid")]));
        symbol.set_named_attr("passthrough", Some(ctx.array(&settings)));
        if reached(lowered, symbol).contains(&symbol.symbol_name().unwrap_or_default()) {
            let shared = Function::new(machine, entry);
            guard_stack(
                &shared
                    .emitter(Builder::at_start(entry, symbol.loc()))
                    .prologue(),
                lowered,
            );
        }
    }
}

fn guard_stack(e: &Emitter, lowered: Op) {
    const LOW: &str = "__stack_low";
    if lowered.find_symbol(LOW).is_none() {
        let at = Builder::at_end(lowered.body(), lowered.loc());
        symbols::define_bytes(at, LOW, Linkage::External, &[0], 1).set_named_attr("value", None);
    }
    let pointers = [
        e.intrinsic("llvm.stacksave", &[], e.pointer_ty(0)),
        e.address_of(LOW, 0),
    ];
    let [here, low] = pointers.map(|it| e.value("llvm.ptrtoint", &[it], &[], e.ty(Scalar::I32)));
    e.when(e.cmpi(Ult, here, e.addi(low, e.i32(STACK_RESERVE))), |e| {
        e.call_intrinsic("llvm.trap", &[], &[]);
    });
}

//! Which functions of a module run on the host, and under which names.

use super::kernel::Kernel;
use crate::{
    Target,
    c_abi::{ALLOCATOR, Passed, Prototype, is_null, names, null, symbols, symbols::Linkage},
    emit::{
        AccessOptions, Function,
        machine::{Machine, Signature},
    },
    foreign, object_names, walk,
    walk::{KernelState, Prototypes, Symbols},
};
use loom_dialects::{
    Block, Builder, Diagnostic, Field, Kind, Op, Scalar, Text, Value, words::Convention,
};
use loom_passes::{Entry, Range};
use rustc_hash::FxHashSet;

/// What C sees of the host code of an object.
#[derive(Default)]
pub struct Interface {
    pub exports: Vec<Prototype>,
    pub imports: Vec<Prototype>,
    /// The launch region of each kernel, in the order of the module.
    pub grids: Vec<Prototype>,
}

/// Names that generated code calls, or that our own symbols start with.
const LIBRARY_NAMES: [&str; 5] = [ALLOCATOR, "free", "memcpy", "memmove", "memset"];
const RESERVED_PREFIXES: [&str; 4] = ["loom_", "loom.", "llvm.", "."];

fn callees(symbol: Op) -> Vec<Text> {
    let mut names = Vec::new();
    symbol.walk(&mut |op| names.extend(op.is(Kind::FuncCall).then(|| op.word(Field::Callee))));
    names
}

/// The positions of the parameters that are marked `{access = read}`.
fn read_only(function: Op) -> Vec<usize> {
    let options = function
        .attr(Field::ParameterOptions)
        .and_then(|it| it.elements());
    let options = options.into_iter().flatten().enumerate();
    let marked = options.filter(|(_, it)| it.decode().get("access").is_some());
    marked.map(|(position, _)| position).collect()
}

fn prototype(name: String, body: Block, results: &[Value]) -> Result<Prototype, Diagnostic> {
    let parameter = |it: Value| Ok((it.name().unwrap_or_default(), Passed::of(it)?));
    Ok(Prototype {
        name,
        parameters: body
            .arguments()
            .map(parameter)
            .collect::<Result<_, Diagnostic>>()?,
        read_only: body.parent_op().map(read_only).unwrap_or_default(),
        results: results
            .iter()
            .map(|it| Passed::of(*it))
            .collect::<Result<_, _>>()?,
    })
}

/// The name in the object. That of an import is `MODULE_NAME`.
fn external_name(function: Op) -> String {
    let own = function.word(Field::SymName);
    match function.text(Field::ImportModule) {
        Some(module) => format!(
            "{module}_{}",
            function.text(Field::ImportName).unwrap_or(own)
        ),
        None => function.text(Field::Export).unwrap_or(own).into(),
    }
}

fn check_name(function: Op, name: &str) -> Result<(), Diagnostic> {
    let is_reserved =
        LIBRARY_NAMES.contains(&name) || RESERVED_PREFIXES.iter().any(|it| name.starts_with(it));
    match name.is_empty() || is_reserved || name.contains(char::is_control) {
        true => Err(function.error(format!(
            "{name:?} cannot be the name of a function in an object file"
        ))),
        false => object_names::check_for_linker(function, name),
    }
}

/// The functions that nothing else calls or that are public, and then those that host code reaches.
fn host_functions(module: Op, symbols: &Symbols) -> Vec<(Op, Linkage)> {
    let others = |op: Op| {
        callees(op)
            .into_iter()
            .filter(move |name| !op.is_named(name))
    };
    let called: FxHashSet<_> = module.body().ops().flat_map(others).collect();
    let has_kernels = module.body().ops().any(|op| op.is(Kind::KernelDef));
    let is_root = |op: &Op| {
        op.is(Kind::FuncDef)
            && (!called.contains(&op.word(Field::SymName))
                || op.is_set(Field::Public) && !has_kernels)
    };
    let mut found: Vec<_> = module
        .body()
        .ops()
        .filter(is_root)
        .map(|op| (op, Linkage::External))
        .collect();
    // Roots that only call each other cannot be told from their helpers.
    if found.is_empty() && !has_kernels {
        found.extend(
            module
                .body()
                .ops()
                .filter(|op| op.is(Kind::FuncDef))
                .map(|op| (op, Linkage::External)),
        );
    }
    let mut next = 0;
    while let Some(&(caller, _)) = found.get(next) {
        for callee in callees(caller)
            .into_iter()
            .map(|name| symbols.source[&name])
        {
            if found.iter().all(|it| it.0 != callee) {
                found.push((
                    callee,
                    if callee.is(Kind::FuncDef) {
                        Linkage::Internal
                    } else {
                        Linkage::External
                    },
                ));
            }
        }
        next += 1;
    }
    found
}

/// The machine of all that runs in no kernel.
pub fn machine(target: &Target) -> Kernel {
    let signature = Signature {
        name: "loom.host".into(),
        arguments: Vec::new(),
        subgroup_size: target.subgroup_size,
        workgroup_size: None,
        layouts: <_>::default(),
    };
    Kernel::for_host(super::isa::of(target), signature)
}

/// Lowers the host functions of `module`, and the launch regions of its kernels.
pub fn lower(target: &Target, module: Op, symbols: &Symbols) -> Result<Interface, Diagnostic> {
    let (ctx, at) = (module.ctx(), symbols.lowered);
    symbols::declare(
        at,
        ALLOCATOR,
        &[ctx.scalar_type(Scalar::I64)],
        Some(foreign::pointer_type(ctx, 0)),
    );
    let (functions, mut interface) = (host_functions(module, symbols), Interface::default());
    let mut prototypes = Prototypes::default();
    for &(function, linkage) in &functions {
        let symbol = function.word(Field::SymName);
        let name = if linkage == Linkage::Internal {
            format!("loom.{symbol}.host")
        } else {
            external_name(function)
        };
        let new = prototype(name, function.body(), &function.returns())?;
        if linkage == Linkage::External {
            check_name(function, &new.name)?;
            interface.add(function, &new, at)?;
        }
        prototypes.insert(symbol, new);
    }

    let (subgroup_size, one) = (target.subgroup_size, [Range::exactly(1); 3]);
    let machine = machine(target);
    let entry = Entry {
        subgroup_size,
        workgroup_size: one,
        workgroup_count: one,
        cluster_size: [1; 3],
    };
    let mut state = KernelState::new(symbols, &machine, target.processor, entry);
    state.host = Some(&prototypes);
    for &(function, linkage) in functions.iter().filter(|it| it.0.is(Kind::FuncDef)) {
        let (prototype, at) = (
            &prototypes[&function.word(Field::SymName)],
            at.with_loc(function.loc()),
        );
        walk::lower_host_function(
            &state,
            (function, function.body()),
            prototype,
            prototype.define(at, linkage),
        )?;
        if linkage == Linkage::External {
            prototype.define_for_words(at, &machine);
        }
    }
    for kernel in module.body().ops().filter(|op| op.is(Kind::KernelDef)) {
        let region = kernel
            .block(Field::Workload)
            .expect("a kernel has a launch region");
        let sizes: Vec<_> = region
            .last()
            .expect("it has a terminator")
            .operands()
            .take(6)
            .collect();
        let grid = prototype(names::grid(&external_name(kernel)), region, &sizes)?;
        walk::lower_host_function(
            &state,
            (kernel, region),
            &grid,
            grid.define(at, Linkage::External),
        )?;
        interface.grids.push(grid);
    }
    for event in [Event::LOAD, Event::UNLOAD] {
        let handlers = functions
            .iter()
            .map(|it| it.0)
            .filter(|it| Convention::find(*it) == Some(event.convention));
        event.define(
            at,
            &machine,
            &handlers
                .map(|it| (it, &prototypes[&it.word(Field::SymName)]))
                .collect::<Vec<_>>(),
        )?;
    }
    Ok(interface)
}

impl Interface {
    /// Several declarations may import one function, if they agree on its type.
    fn add(&mut self, function: Op, new: &Prototype, at: Builder) -> Result<(), Diagnostic> {
        let types = |it: &Prototype| {
            (
                it.parameters.iter().map(|it| it.1).collect::<Vec<_>>(),
                it.results.clone(),
            )
        };
        let is_import = function.is(Kind::FuncDecl);
        if is_import
            && self
                .imports
                .iter()
                .any(|it| it.name == new.name && types(it) == types(new))
        {
            return Ok(());
        }
        if self
            .exports
            .iter()
            .chain(&self.imports)
            .any(|it| it.name == new.name)
        {
            return Err(function.error(format!(
                "another function is called `{}` in the object file too",
                new.name
            )));
        }
        if is_import {
            new.declare(at);
            self.imports.push(new.clone());
        } else {
            self.exports.push(new.clone());
        }
        Ok(())
    }
}

/// The loading or the unloading of an object.
struct Event {
    convention: Convention,
    /// Runs the handlers. The tools call it, since ORC does not read `section`.
    symbol: &'static str,
    section: &'static str,
}

impl Event {
    const LOAD: Self = Self {
        convention: Convention::Initializer,
        symbol: names::INITIALIZE,
        section: ".init_array",
    };
    const UNLOAD: Self = Self {
        convention: Convention::Deinitializer,
        symbol: names::FINALIZE,
        section: ".fini_array",
    };

    /// A failure has no caller to go to, so it traps.
    fn define(
        &self,
        at: Builder,
        machine: &dyn Machine,
        handlers: &[(Op, &Prototype)],
    ) -> Result<(), Diagnostic> {
        if handlers.is_empty() {
            return Ok(());
        }
        let (ctx, pointer) = (at.ctx(), foreign::pointer_type(at.ctx(), 0));
        let own = format!("{}.own", self.symbol);
        let (_, block) = symbols::define(at, &own, Linkage::Internal, &[], None);
        let function = Function::new(machine, block);
        let e = function.emitter(Builder::at_end(block, at.loc));
        let storage = e.alloca(8, 8, 0);
        e.store(null(&e), storage, &AccessOptions::aligned(8));
        for (handler, prototype) in handlers {
            if !prototype.parameters.is_empty() || !prototype.results.is_empty() {
                return Err(handler.error(format!(
                    "an `{}` takes and returns nothing",
                    self.convention
                )));
            }
            let failure = e.call(&prototype.name, &[storage], &[pointer]).result(0);
            e.when(e.not(is_null(&e, failure)), |e| {
                _ = e.call_intrinsic("llvm.trap", &[], &[])
            });
        }
        e.op("llvm.return", &[], &[], &[]);

        // Each object of a program has this symbol, and runs its own handlers through its section.
        let attrs = [
            ("sym_name", ctx.string(self.symbol)),
            ("global_type", foreign::type_attr(pointer)),
            ("linkage", foreign::weak_linkage(ctx)),
            ("section", ctx.string(self.section)),
            ("alignment", ctx.int(8)),
        ];
        let value = at
            .foreign("llvm.mlir.global", &[], &attrs, &[], 1)
            .region(0)
            .add_empty_block();
        let e = e.at_end(value);
        e.op("llvm.return", &[e.address_of(&own, 0)], &[], &[]);
        Ok(())
    }
}

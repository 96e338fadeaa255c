//! Hands the op table and the passes to MLIR, and answers its calls.
#![allow(unsafe_code)]

use crate::{
    BYTECODE_VERSION, Diagnostic, Diagnostics, Field, Kind, Pass, PassOptions, Trait, evaluate,
    ir::{AsmParser, AsmPrinter, Attr, Context, Ctx, Op, Type, shim::*, slice, string_ref, text},
    ops::AttrShape,
    syntax, verify,
};
use melior::dialect::DialectRegistry;
use mlir_sys::*;
use std::{
    ffi::c_void,
    panic::{AssertUnwindSafe, catch_unwind},
    ptr,
    sync::{Mutex, OnceLock, PoisonError},
};

/// A single-threaded context with Loom's dialects loaded. The standard dialects that Loom lowers to
/// are registered, and load on first use.
pub fn new_context() -> Context {
    let registry = DialectRegistry::new();
    register_dialects(&registry);
    let context = Context::new_with_registry(&registry, false);
    Ctx::of(&context).load_loom_dialects();
    context
}

/// Registers Loom's dialects, and the standard ones that they lower to.
pub fn register_dialects(registry: &DialectRegistry) {
    unsafe { insert_dialects(registry.to_raw()) }
}

/// [`register_dialects`], for a registry that the caller does not own.
///
/// # Safety
/// The handle is valid.
pub unsafe extern "C" fn insert_dialects(registry: MlirDialectRegistry) {
    /// The definition is immutable, and lives as long as the process.
    struct Shared(LoomDefinition);
    unsafe impl Send for Shared {}
    unsafe impl Sync for Shared {}
    static DEFINITION: OnceLock<Shared> = OnceLock::new();

    let definition = DEFINITION.get_or_init(|| {
        let ops: Vec<_> = Kind::ALL.iter().map(|kind| record(*kind)).collect();
        Shared(LoomDefinition {
            opCount: ops.len() as isize,
            ops: ops.leak().as_ptr(),
            bytecodeVersion: BYTECODE_VERSION,
            verify: Some(verify_op),
            verifyRegions: Some(verify_regions),
            verifyUse: Some(verify_use),
            fold: Some(fold),
            parse: Some(parse_op),
            print: Some(print_op),
            constantKind: Some(constant_kind),
        })
    });
    unsafe {
        loomRegisterDialects(registry, &definition.0);
        for standard in [
            mlirGetDialectHandle__arith__(),
            mlirGetDialectHandle__cf__(),
            mlirGetDialectHandle__gpu__(),
            mlirGetDialectHandle__llvm__(),
            mlirGetDialectHandle__math__(),
            mlirGetDialectHandle__nvvm__(),
            mlirGetDialectHandle__rocdl__(),
            mlirGetDialectHandle__scf__(),
            mlirGetDialectHandle__vector__(),
        ] {
            mlirDialectHandleInsertDialect(standard, registry);
        }
    }
}

fn record(kind: Kind) -> LoomOpRecord {
    let def = kind.def();
    let uses_symbols = def
        .attributes
        .iter()
        .any(|it| it.shape == AttrShape::Symbol);
    // The stock inliner sees only the calls that stand in a callable.
    let has_calls = matches!(
        kind,
        Kind::KernelDef | Kind::TemplateDef | Kind::CommandProgramDef
    );
    // MLIR hoists and merges constants whatever their operands, which bind a vector's extents.
    let is_constant = kind.has(Trait::ConstantLike) && kind != Kind::VectorConstant;
    let bits = [
        (LoomTraitTerminator, kind.has(Trait::Terminator)),
        (LoomTraitNoTerminator, kind.has(Trait::NoTerminator)),
        (LoomTraitIsolated, kind.has(Trait::IsolatedFromAbove)),
        (LoomTraitConstant, is_constant),
        (LoomTraitSymbol, kind.has(Trait::Symbol)),
        (LoomTraitDeclaration, kind.has(Trait::Declaration)),
        (LoomTraitRoot, kind.has(Trait::Root)),
        (LoomTraitCallable, kind.has(Trait::Callable) || has_calls),
        (LoomTraitLoop, kind == Kind::ScfFor),
        (
            LoomTraitMayBePublic,
            def.attributes.iter().any(|it| it.field == Field::Public),
        ),
        (LoomTraitCall, kind.has(Trait::Call)),
        (LoomTraitExits, kind.has(Trait::Exits)),
        (LoomTraitUsesSymbols, uses_symbols),
        (LoomTraitKnownEffects, kind.has_known_effects()),
        (
            LoomTraitRecursiveEffects,
            kind.has(Trait::RecursiveMemoryEffects),
        ),
        (LoomTraitSpeculatable, kind.has(Trait::Pure)),
        (LoomTraitReads, kind.has(Trait::Reads)),
        (LoomTraitWrites, kind.has(Trait::Writes)),
        (LoomTraitAllocates, kind.has(Trait::Allocates)),
        (LoomTraitConvergent, kind.has(Trait::Convergent)),
        (LoomTraitSynchronizes, kind.has(Trait::Synchronizes)),
    ];
    let regions: Vec<_> = def.regions.iter().map(|it| it.name()).collect();
    LoomOpRecord {
        name: string_ref(format!("loom_{}", def.name).leak()),
        traits: bits.iter().filter(|it| it.1).map(|it| it.0).sum(),
        regions: string_ref(regions.join(" ").leak()),
    }
}

/// Runs a callback for MLIR, and reports its failure. A panic must not unwind into C++.
fn report<E: Into<Diagnostics>>(op: Op, work: impl FnOnce() -> Result<(), E>) -> bool {
    let failure: Diagnostics = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return true,
        Ok(Err(failure)) => failure.into(),
        Err(_) => Diagnostic::error(op.loc().span(), "internal error in the compiler").into(),
    };
    failure.0.iter().for_each(|it| op.ctx().emit(it));
    false
}

unsafe extern "C" fn verify_op(op: MlirOperation) -> bool {
    report(Op(op), || verify::op(Op(op)))
}

unsafe extern "C" fn verify_regions(op: MlirOperation) -> bool {
    report(Op(op), || verify::regions(Op(op)))
}

unsafe extern "C" fn verify_use(
    op: MlirOperation,
    attribute: MlirStringRef,
    symbol: MlirOperation,
) -> bool {
    let (attribute, symbol) = unsafe { (text(attribute), Op::from_raw(symbol)) };
    report(Op(op), || verify::symbol_use(Op(op), attribute, symbol))
}

unsafe extern "C" fn parse_op(kind: isize, parser: *mut LoomParser) -> bool {
    let parser = AsmParser(parser);
    catch_unwind(|| syntax::parse(parser, Kind::ALL[kind as usize]))
        .unwrap_or_else(|_| parser.fail(parser.position(), "internal error in the compiler"))
        .is_ok()
}

unsafe extern "C" fn print_op(op: MlirOperation, printer: *mut LoomPrinter) -> bool {
    catch_unwind(|| syntax::print(AsmPrinter(printer), Op(op))).unwrap_or(false)
}

unsafe extern "C" fn fold(
    op: MlirOperation,
    operands: *const MlirAttribute,
    count: isize,
) -> MlirAttribute {
    let operands: Vec<_> = (unsafe { slice(operands, count as usize) }.iter())
        .map(|raw| unsafe { Attr::from_raw(*raw) }?.literal())
        .collect();
    let folded = catch_unwind(|| {
        let is_scalar = |_: &_| Op(op).result(0).mlir_type().scalar().is_some();
        evaluate::fold(Op(op), &operands).filter(is_scalar)
    });
    match folded {
        Ok(Some(literal)) => Op(op).ctx().attr(&literal.into()).0,
        _ => MlirAttribute { ptr: ptr::null() },
    }
}

unsafe extern "C" fn constant_kind(ty: MlirType) -> isize {
    let kind = Type(ty)
        .scalar()
        .and_then(|it| Kind::constant_of(&it.into()));
    kind.map_or(-1, |kind| kind as isize)
}

impl Pass {
    /// Adds the pass to MLIR's process-wide registry, unless it is there.
    pub fn register(&'static self) {
        self.register_with(insert_dialects);
    }

    /// The same for a pass that needs more of its context than [`insert_dialects`] gives. A pass may
    /// run beside others, so it must not add to the context itself.
    pub fn register_with(&'static self, insert: unsafe extern "C" fn(MlirDialectRegistry)) {
        static REGISTERED: Mutex<Vec<&str>> = Mutex::new(Vec::new());
        let mut registered = REGISTERED.lock().unwrap_or_else(PoisonError::into_inner);
        if registered.contains(&self.name) {
            return;
        }
        registered.push(self.name);
        let options: Vec<_> = (self.options.iter())
            .map(|(name, help)| LoomPair {
                name: string_ref(*name),
                text: string_ref(*help),
            })
            .collect();
        let record = LoomPassRecord {
            name: string_ref(self.name),
            summary: string_ref(self.summary),
            optionCount: options.len() as isize,
            options: options.leak().as_ptr(),
            run: Some(run_pass),
            data: ptr::from_ref(self).cast(),
            insertDialects: Some(insert),
        };
        unsafe { loomRegisterPass(Box::leak(Box::new(record))) }
    }
}

unsafe extern "C" fn run_pass(
    pass: *const c_void,
    module: MlirOperation,
    values: *const LoomPair,
    count: isize,
) -> bool {
    let pass = unsafe { &*pass.cast::<Pass>() };
    let options = (unsafe { slice(values, count as usize) }.iter())
        .map(|pair| unsafe { (text(pair.name).to_owned(), text(pair.text).to_owned()) })
        .collect();
    report(Op(module), || (pass.run)(Op(module), &PassOptions(options)))
}

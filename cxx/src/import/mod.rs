//! From Clang's syntax tree to Loom ops.
//!
//! A function is interpreted symbolically. Each variable is a slot that holds SSA values, and a
//! branch or a loop yields the slots that it changed. A reference or a pointer to a variable is a
//! path to its slot, and a call that is given one is inlined, so lambdas, methods and out
//! parameters need no memory. Where a slot will not do, as for an address that is computed with,
//! the variable is noted as needing private memory and the function is imported again.

mod arithmetic;
mod assembly;
mod assumptions;
mod attributes;
mod branches;
mod calls;
mod casts;
mod counted;
mod emit;
mod expressions;
mod initializers;
mod integers;
mod kernels;
mod library;
mod lockstep;
mod loops;
mod memory;
mod operations;
mod pointers;
mod printf;
mod roots;
mod statements;
mod symbols;
mod types;
mod unrolling;
mod variables;
mod views;

use crate::{
    CxxFpModel, Machine, Unit,
    ast::{Ast, DeclId, NodeId, Position, TypeId},
    machine::asks_for_processor,
};
use loom_dialects::{
    Block, Builder, Context, Ctx, Diagnostic, Diagnostics, Flags, Loc, Module, Op, PassOptions, Ty,
    Value,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

type Imported<T = ()> = Result<T, Diagnostic>;

/// How deep expressions, statements and inlined calls may nest, which bounds the stack.
const MAX_DEPTH: usize = 4096;
/// How many nodes one function may visit, with all that is inlined and unrolled.
const MAX_STEPS: usize = 4 << 20;

/// A byte of a buffer. The offset is an `index`, since it may be negative.
#[derive(Clone, Copy, PartialEq)]
struct Address {
    buffer: Value,
    offset: Value,
}

/// What makes an object: the same in each attempt at a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    Variable(DeclId),
    Temporary(NodeId),
    /// A result, or the state of a jump.
    Control,
}

/// A slot, or a part of one.
#[derive(Clone, PartialEq)]
struct Path {
    slot: usize,
    origin: Origin,
    members: Vec<usize>,
}

/// The value of an expression.
#[derive(Clone, PartialEq)]
enum Val {
    Unset,
    /// A scalar, a vector or a handle.
    One(Value),
    /// A pointer or a reference to memory.
    Address(Address),
    /// A pointer or a reference to a slot.
    Variable(Path),
    /// The first of two pointers if a condition holds, and else the second.
    Either(Value, Rc<[Val; 2]>),
    /// A pointer to a function, or a null one. It never exists at run time.
    Function(Option<DeclId>),
    /// The members of a record, the elements of an array or the words of a union. None for `void`.
    List(Rc<[Val]>),
}

/// An object.
#[derive(Clone)]
enum Place {
    Variable(Path),
    /// With the alignment that it is sure to have.
    Memory(Address, i64),
    /// The first of two objects if a condition holds, and else the second.
    Either(Value, Box<[Place; 2]>),
    /// Some lanes, each by an `index`, of a vector of this type.
    Lanes(Box<Place>, TypeId, Vec<Value>),
}

struct Slot<'a> {
    origin: Origin,
    name: &'a str,
    /// Nothing writes it any more, so no loop need carry it.
    is_frozen: bool,
}

/// A loop or a `switch`, with the slots that say whether a jump has left it.
#[derive(Clone, Copy)]
struct Target {
    is_stopped: usize,
    /// Only a loop has one.
    is_continued: Option<usize>,
}

/// The function that is being defined, or one that is being inlined into it.
struct Frame {
    function: DeclId,
    this: Val,
    /// Where the statements that are in no branch and no loop go.
    block: Block,
    /// The slot that says whether a jump is on its way, so that statements must be skipped.
    is_skipping: usize,
    has_returned: usize,
    result: usize,
    targets: Vec<Target>,
    /// The call that is being inlined.
    call: Option<Loc>,
}

/// One attempt at the body of a function.
#[derive(Default)]
struct Body<'a> {
    /// The symbol's name.
    name: String,
    is_launch_region: bool,
    /// Constants and allocations go before this op, at the start of the body.
    prologue_end: Option<Op>,
    constants: FxHashMap<(u64, Ty), Value>,
    storage: FxHashMap<Origin, Value>,
    null: Option<Value>,
    slots: Vec<Slot<'a>>,
    /// What each slot holds now.
    values: Vec<Val>,
    bindings: Vec<(DeclId, Place)>,
    frames: Vec<Frame>,
    /// The slots that have been read, while a loop's bound is evaluated.
    reads: Option<Vec<usize>>,
    /// The counted loops with no policy, inner ones first, and what a pragma asks of each.
    loops: Vec<(Op, unrolling::Hint)>,
    /// The fences that need order only workgroup memory.
    local_fences: Vec<Op>,
    /// This attempt has learned that it must be made again, so its code and errors mean nothing.
    is_stale: bool,
    depth: usize,
    steps: usize,
}

struct Importer<'a> {
    ast: &'a Ast,
    module: Op,
    b: Builder,
    fast_math: Flags,
    /// What the kernels are pinned to, if the unit's code depends on the processor.
    pinned_to: Option<Machine>,
    symbols: symbols::Symbols,
    /// The variables that are used other than by reading them whole.
    written: FxHashSet<DeclId>,
    in_memory: FxHashSet<Origin>,
    /// The loops that look counted, but whose bodies change the counter or the bound.
    uncounted: FxHashSet<NodeId>,
    body: Body<'a>,
}

pub fn module<'c>(
    context: &'c Context,
    unit: &Unit,
    ast: &Ast,
    machine: Machine,
) -> Result<Module<'c>, Diagnostics> {
    let ctx = Ctx::of(context);
    ctx.load_loom_dialects();
    let start = ctx.range_loc(unit.name(), (1, 1), (1, 1));
    let owner = Op::new_module(context, start);
    let module = Op::of_module(&owner);
    let is_specific = unit.texts().any(|it| asks_for_processor(it.1));
    let mut importer = Importer {
        ast,
        module,
        b: Builder::at_end(module.body(), start),
        fast_math: match unit.source.fp_model {
            CxxFpModel::Precise => Flags::NONE,
            CxxFpModel::Fast => Flags::FAST,
        },
        pinned_to: (is_specific && machine.is_amd()).then_some(machine),
        symbols: Default::default(),
        written: variables::written(ast),
        in_memory: FxHashSet::default(),
        uncounted: FxHashSet::default(),
        body: Body::default(),
    };
    importer.import_roots(unit)?;
    module.verify()?;
    module
        .body()
        .ops()
        .for_each(pointers::drop_needless_advances);
    if unit.is_hip() && machine.is_cpu {
        lockstep::keep(module);
    }
    // Branches yield whatever they change, of which much is never read.
    let cleanup = loom_passes::PASSES.iter().find(|it| it.name == "loom-dce");
    (cleanup.expect("the pass is registered").run)(module, &PassOptions::default())?;
    Ok(owner)
}

impl Val {
    fn void() -> Self {
        Self::List(Rc::default())
    }

    fn is_pointer(&self) -> bool {
        matches!(
            self,
            Self::Address(_) | Self::Variable(_) | Self::Either(..)
        )
    }

    /// Of an expression whose type is a number, a vector or a handle.
    fn one(&self) -> Value {
        match self {
            Self::One(value) => *value,
            _ => unreachable!("the type has one value"),
        }
    }

    /// The same with each SSA value replaced, in order.
    fn map(&self, replace: &mut impl FnMut(Value) -> Value) -> Self {
        match self {
            Self::One(value) => Self::One(replace(*value)),
            Self::Address(address) => Self::Address(Address {
                buffer: replace(address.buffer),
                offset: replace(address.offset),
            }),
            Self::Either(condition, sides) => Self::Either(
                replace(*condition),
                sides.each_ref().map(|it| it.map(replace)).into(),
            ),
            Self::List(parts) => Self::List(parts.iter().map(|it| it.map(replace)).collect()),
            Self::Unset | Self::Variable(_) | Self::Function(_) => self.clone(),
        }
    }

    /// Whether it, or any part of it, is `wanted`.
    fn any(&self, wanted: &impl Fn(&Self) -> bool) -> bool {
        match self {
            Self::List(parts) => parts.iter().any(|it| it.any(wanted)),
            Self::Either(_, sides) => sides.iter().any(|it| it.any(wanted)),
            _ => wanted(self),
        }
    }
}

impl Importer<'_> {
    fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.b.loc.error(message)
    }

    fn error_at(&self, at: Position, message: impl Into<String>) -> Diagnostic {
        self.loc(at).error(message)
    }

    /// What a built-in header does is shown at the call that asked for it.
    fn loc(&self, at: Position) -> Loc {
        let frame = self.body.frames.last();
        match (at, frame.and_then(|it| Some((it.function, it.call?)))) {
            (None, _) => self.b.loc,
            (_, Some((function, call))) if self.ast[function].is_builtin => call,
            (Some((file, line, column, length)), inlined) => {
                let (start, end) = ((line, column), (line, column + length.max(1)));
                let loc = self.b.ctx().range_loc(&self.ast.files[file], start, end);
                inlined.map_or(loc, |(function, call)| {
                    (loc.ctx().named_loc(&self.ast[function].name, loc)).inlined_at(call)
                })
            }
        }
    }

    /// Runs `work` with the location of a node.
    fn at<T>(&mut self, id: NodeId, work: impl FnOnce(&mut Self) -> Imported<T>) -> Imported<T> {
        let outer = self.b.loc;
        self.b.loc = self.loc(self.ast[id].at);
        self.body.depth += 1;
        self.body.steps += 1;
        if self.body.depth > MAX_DEPTH {
            return Err(self.error(format!("code is nested more than {MAX_DEPTH} deep")));
        }
        if self.body.steps > MAX_STEPS {
            let message = "the function is too large once its calls are inlined";
            return Err(self.error(message));
        }
        let result = work(self)?;
        self.body.depth -= 1;
        self.b.loc = outer;
        Ok(result)
    }

    fn frame(&mut self) -> &mut Frame {
        self.body.frames.last_mut().expect("code is in a function")
    }
}

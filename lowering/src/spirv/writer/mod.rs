//! Translates a lowered module to SPIR-V, op by op.

mod access;
mod assembly;
mod atomics;
mod body;
mod control;
mod entry;
mod lanes;
mod numbers;
mod primitives;
mod storage;

use super::{interface::Interface, primitive::Primitive};
use crate::{foreign, lines::Request};
use assembly::{Assembly, Id, Number};
use body::Body;
use lanes::Lane;
use loom_dialects::{Block, Diagnostic, Loc, Op, Scalar, Type, Value};
use loom_processors::vulkan::Facts;
use rspirv::{
    dr::Module,
    spirv::{Op as Code, Word},
};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use storage::{Address, Storage};

/// The most that every driver takes.
const MOST_IDS: Word = 0x3f_ffff;

type Outcome<T = ()> = Result<T, Diagnostic>;

/// What a value has become.
#[derive(Clone, Debug)]
enum Held {
    /// A scalar, a vector, or the two members of what `llvm.cmpxchg` gives.
    Lanes(Rc<[Lane]>),
    Pointer(Address),
    /// A cooperative matrix, its type and its elements.
    Matrix(Word, Word, Scalar),
}

/// What all entries of a module have in common.
#[derive(Clone, Copy)]
struct Shared<'a> {
    facts: Facts,
    /// The variable of the push constants.
    root: Word,
    /// The specialization constants of a workgroup's size, if some launch decides it.
    sizes: Option<[Word; 3]>,
    lines: Option<&'a Request>,
}

struct Writer<'a> {
    body: Body<'a>,
    shared: Shared<'a>,
    interface: &'a Interface,
    values: FxHashMap<Value, Held>,
    storage: Storage,
    /// That of the last op.
    line: Option<Loc>,
}

pub fn write(lowered: Op, facts: Facts) -> Outcome<Module> {
    let functions = lowered
        .body()
        .ops()
        .filter(|op| op.mlir_name() == "llvm.func");
    let described = |function: Op| {
        let interface = Interface::of(function).filter(|_| function.region(0).entry().is_some());
        let refusal = || function.error("the function is no kernel that was lowered for SPIR-V");
        Ok((function, interface.ok_or_else(refusal)?))
    };
    let kernels = functions.map(described).collect::<Outcome<Vec<_>>>()?;
    let (mut assembly, lines) = (Assembly::new(), Request::of(lowered));
    let interfaces = || kernels.iter().map(|it| &it.1);
    let constant_bytes = interfaces().map(|it| it.constant_bytes).max();
    let shared = Shared {
        facts,
        root: entry::declare_root(&mut assembly, constant_bytes.unwrap_or(0)),
        sizes: (interfaces().any(|it| it.local_size.is_none()))
            .then(|| entry::declare_sizes(&mut assembly)),
        lines: lines.as_ref(),
    };
    for (function, interface) in &kernels {
        let mut writer = Writer {
            body: Body::new(&mut assembly),
            shared,
            interface,
            values: FxHashMap::default(),
            storage: Storage::default(),
            line: None,
        };
        writer.entry_point(*function)?;
        if assembly.last_id() >= MOST_IDS {
            return Err(function.error(format!(
                "a SPIR-V module can have at most {MOST_IDS} values"
            )));
        }
    }
    Ok(assembly.finish())
}

fn unknown(op: Op) -> Diagnostic {
    op.error(format!(
        "`{}` has no translation to SPIR-V here",
        op.mlir_name()
    ))
}

/// The lanes and the element of a number's type.
fn shape_of(ty: Type) -> Option<(usize, Scalar)> {
    let (lanes, element) = foreign::split_vector(ty);
    let is_held =
        |it: &Scalar| it.is_integer() || matches!(it, Scalar::F16 | Scalar::F32 | Scalar::F64);
    Some((lanes.unwrap_or(1), element.scalar().filter(is_held)?))
}

fn element_of(op: Op, value: Value) -> Outcome<Scalar> {
    (shape_of(value.mlir_type()).map(|it| it.1)).ok_or_else(|| unknown(op))
}

impl Writer<'_> {
    fn held(&self, op: Op, value: Value) -> Outcome<&Held> {
        self.values.get(&value).ok_or_else(|| unknown(op))
    }

    fn lanes(&self, op: Op, value: Value) -> Outcome<Rc<[Lane]>> {
        match self.held(op, value)? {
            Held::Lanes(lanes) => Ok(lanes.clone()),
            _ => Err(unknown(op)),
        }
    }

    /// An operand that is a scalar.
    fn scalar(&mut self, op: Op, position: usize) -> Outcome<Word> {
        let value = op.operands().nth(position).ok_or_else(|| unknown(op))?;
        let lane = self.lanes(op, value)?[0];
        Ok(self.body.get(lane, element_of(op, value)?))
    }

    fn define(&mut self, op: Op, lanes: impl IntoIterator<Item = Lane>) {
        let held = Held::Lanes(lanes.into_iter().collect());
        self.values.insert(op.result(0), held);
    }

    /// Writes all but the terminator, and returns that.
    fn block(&mut self, block: Block) -> Outcome<Op> {
        for op in block.ops() {
            if op.next().is_none() {
                return Ok(op);
            }
            self.note_line(op);
            self.op(op)?;
        }
        unreachable!("a verified block has a terminator")
    }

    /// A line holds until the end of its block.
    fn note_line(&mut self, op: Op) {
        let Some(lines) = self.shared.lines.filter(|_| self.line != Some(op.loc())) else {
            return;
        };
        self.line = Some(op.loc());
        match lines.frames(op.loc()).first() {
            Some(frame) => {
                let (file, (line, column)) = (self.body.assembly.file(&frame.file), frame.position);
                (self.body).perform(Code::Line, vec![Id(file), Number(line), Number(column)]);
            }
            None => self.body.perform(Code::NoLine, Vec::new()),
        }
    }

    fn op(&mut self, op: Op) -> Outcome {
        if let Some(primitive) = Primitive::of(op) {
            return self.primitive(op, primitive);
        }
        match op.mlir_name() {
            "scf.if" => self.branch(op),
            "scf.for" => self.counted_loop(op),
            "scf.while" => self.while_loop(op),
            "llvm.load" | "llvm.store" if !crate::lowered::is_atomic(op) => self.access(op),
            "llvm.load" | "llvm.store" | "llvm.atomicrmw" | "llvm.cmpxchg" => self.atomic(op),
            "llvm.fence" => {
                self.fence(op);
                Ok(())
            }
            "llvm.ptrtoint" => self.address_bits(op),
            _ if op.result_count() == 0 || op.region_count() > 0 => Err(unknown(op)),
            _ if foreign::address_space_of(op.result(0).mlir_type()).is_some() => self.pointer(op),
            _ => self.number(op),
        }
    }
}

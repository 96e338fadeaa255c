//! The body of a loop over lanes, as vector code for one group of them.
//!
//! A lane's own vector becomes several columns. They hold its bits in whichever type came to hand, so
//! bytes stay packed in words until an op needs them apart.

use super::{
    column::{Column, Ramp, WIDTH, remake},
    memory::{Access, Active, Pointers},
};
use crate::{
    c_abi::stride,
    check_part::Part,
    cpu::wave::{
        dots::Dot,
        marker::{EQUAL, is_lanes_marker, predicate},
    },
    emit::Emitter,
    foreign,
    lowered::{Effect, defined_by, integer_constant, intrinsic_name},
};
use loom_dialects::{Block, Op, Scalar, Type, Value};
use rustc_hash::FxHashMap;
use std::array::from_fn;

/// A lane's vector of more bytes fills the CPU's registers by itself.
const MOST_BYTES: u64 = 64;

/// The sorts of op that a group can run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    /// It emits nothing here.
    Nothing,
    Constant,
    Elementwise,
    Bitcast,
    Extract,
    Insert,
    Join,
    Shuffle,
    Offset,
    Load,
    Store,
    Branch,
}

impl Sort {
    pub fn of(op: Op) -> Option<Self> {
        let are_small = |it: Value| stride(it.mlir_type()) <= MOST_BYTES;
        let is_plain = op.named_attr("volatile_").is_none()
            && (op.named_attr("ordering")).is_none_or(|it| it.int() == Some(0));
        if Part::of(op).is_some() || !is_plain || !op.results().chain(op.operands()).all(are_small)
        {
            return None;
        }
        let has_fixed_index = || op.operands().last().and_then(integer_constant).is_some();
        let is_elementwise = |name: &str| matches!(name, "llvm.fshl" | "llvm.fshr");
        Some(match op.mlir_name().split_once('.')? {
            ("scf", "yield") => Self::Nothing,
            ("llvm", "call") if is_lanes_marker(op) => Self::Nothing,
            ("arith", "constant") | ("llvm", "mlir.poison" | "mlir.addressof") => Self::Constant,
            ("arith" | "math", _) if op.result_count() == 1 => Self::Elementwise,
            ("llvm", "freeze") => Self::Elementwise,
            ("llvm", "call_intrinsic")
                if Dot::of(op).is_some() || is_elementwise(&intrinsic_name(op)?) =>
            {
                Self::Elementwise
            }
            ("llvm", "bitcast") => Self::Bitcast,
            ("llvm", "extractelement") if has_fixed_index() => Self::Extract,
            ("llvm", "insertelement") if has_fixed_index() => Self::Insert,
            ("vector", "from_elements") => Self::Join,
            ("vector", "shuffle") => Self::Shuffle,
            ("llvm", "getelementptr") => Self::Offset,
            ("llvm", "load") => Self::Load,
            ("llvm", "store") => Self::Store,
            ("scf", "if") => Self::Branch,
            _ => return None,
        })
    }
}

/// A value of the loop, in all lanes of the group.
#[derive(Clone)]
enum Lanes {
    Shared(Value),
    Pointers(Pointers),
    Columns(Vec<Column>),
}

/// `None` for a pointer.
fn element_of(value: Value) -> Option<Scalar> {
    foreign::split_vector(value.mlir_type()).1.scalar()
}

fn touches_memory(op: Op) -> bool {
    let mut found = false;
    op.walk(&mut |it| found |= Effect::of(it) != Effect::Pure);
    found
}

/// A method that returns `None` has met what it cannot do, and the code so far is of no use.
pub struct Group<'a> {
    pub e: Emitter<'a>,
    /// The branches that the code so far is nested in. Each has an empty second arm, which is taken
    /// if the lanes part, before any of them has stored anything.
    pub exits: Vec<Op>,
    /// About how many instructions one lane alone would take for the same work.
    pub scalar_cost: usize,
    values: FxHashMap<Value, Lanes>,
    regrouped: FxHashMap<(Value, Scalar), Vec<Column>>,
    active: Active,
    may_exit: bool,
}

impl<'a> Group<'a> {
    /// For the lanes whose `counter` is `start + first` and up.
    pub fn new(e: Emitter<'a>, counter: Value, start: Option<Value>, first: u64) -> Self {
        let numbers = Column::Ramp(Ramp {
            element: Scalar::I32,
            base: start,
            steps: from_fn(|lane| first + lane as u64),
            is_exact: true,
        });
        Self {
            e,
            exits: Vec::new(),
            scalar_cost: 0,
            values: FxHashMap::from_iter([(counter, Lanes::Columns(vec![numbers]))]),
            regrouped: FxHashMap::default(),
            active: [true; WIDTH],
            may_exit: true,
        }
    }

    fn lanes(&self, value: Value) -> Lanes {
        (self.values.get(&value).cloned()).unwrap_or(Lanes::Shared(value))
    }

    fn shared(&self, value: Value) -> Option<Value> {
        match self.lanes(value) {
            Lanes::Shared(shared) => Some(shared),
            Lanes::Columns(columns) => match columns[..] {
                [Column::Same(it)] if it.mlir_type() == value.mlir_type() => Some(it),
                _ => None,
            },
            Lanes::Pointers(_) => None,
        }
    }

    fn pointers(&self, value: Value) -> Option<Pointers> {
        match self.lanes(value) {
            Lanes::Shared(base) => Some(Pointers::shared(base)),
            Lanes::Pointers(pointers) => Some(pointers),
            Lanes::Columns(_) => None,
        }
    }

    /// The bits of a value, as columns of `unit`.
    fn columns(&mut self, value: Value, unit: Scalar) -> Option<Vec<Column>> {
        if let Some(known) = self.regrouped.get(&(value, unit)) {
            return Some(known.clone());
        }
        let columns = match self.lanes(value) {
            Lanes::Columns(columns) => columns,
            Lanes::Shared(shared) if element_of(shared).is_some() => {
                let scalars = self.e.scalars(shared).into_iter();
                scalars.map(Column::Same).collect()
            }
            Lanes::Shared(_) | Lanes::Pointers(_) => return None,
        };
        let columns = regroup(&self.e, columns, unit)?;
        self.regrouped.insert((value, unit), columns.clone());
        Some(columns)
    }

    fn elements(&mut self, value: Value) -> Option<Vec<Column>> {
        self.columns(value, element_of(value)?)
    }

    /// Whether the value is known only as the code runs, and differs between lanes.
    fn is_data(&self, value: Value) -> bool {
        let is_each = |it: &Column| matches!(it, Column::Each(_));
        matches!(self.values.get(&value), Some(Lanes::Columns(it)) if it.iter().any(is_each))
    }

    /// Emits the ops of a block, and returns what it yields.
    pub fn run(&mut self, block: Block) -> Option<Vec<Value>> {
        for op in block.ops() {
            self.e = self.e.with_loc(op.loc());
            let sort = Sort::of(op)?;
            match sort {
                Sort::Nothing => continue,
                Sort::Branch => self.branch(op)?,
                Sort::Store => {
                    let access = self.access(op, op.operand(0), op.operand(1))?;
                    access.store(&self.columns(op.operand(0), access.unit)?);
                    self.may_exit = false;
                }
                _ => {
                    let lanes = self.result(op, sort)?;
                    self.values.insert(op.result(0), lanes);
                }
            }
            let works = matches!(sort, Sort::Load | Sort::Store)
                || sort != Sort::Bitcast && op.results().any(|it| self.is_data(it));
            let cost = Dot::of(op).map_or(1, Dot::scalar_cost);
            self.scalar_cost += if works { cost } else { 0 };
        }
        Some(block.last()?.operands().collect())
    }

    fn access(&self, op: Op, data: Value, pointer: Value) -> Option<Access<'a>> {
        element_of(data).filter(|it| *it != Scalar::I1)?;
        let pointers = self.pointers(pointer)?;
        Some(Access::new(self.e, op, data, pointers, self.active))
    }

    fn result(&mut self, op: Op, sort: Sort) -> Option<Lanes> {
        let (e, result) = (self.e, op.result(0));
        let shared: Option<Vec<_>> = op.operands().map(|it| self.shared(it)).collect();
        let may_fold = sort == Sort::Elementwise && result.mlir_type().scalar().is_some();
        if let Some(operands) = shared.filter(|_| !may_fold) {
            let same = remake(&e, op, &operands, &[result.mlir_type()]);
            return Some(Lanes::Shared(same.result(0)));
        }
        let index = || usize::try_from(integer_constant(op.operands().last()?)?).ok();
        Some(Lanes::Columns(match sort {
            Sort::Elementwise => self.elementwise(op)?,
            Sort::Bitcast => return Some(self.lanes(op.operand(0))),
            Sort::Extract => vec![*self.elements(op.operand(0))?.get(index()?)?],
            Sort::Insert => {
                let mut elements = self.elements(op.operand(0))?;
                *elements.get_mut(index()?)? = self.elements(op.operand(1))?[0];
                elements
            }
            Sort::Join | Sort::Shuffle => {
                let all: Option<Vec<_>> = op.operands().map(|it| self.elements(it)).collect();
                let all = all?.concat();
                let pick = |it: &i64| all.get(usize::try_from(*it).ok()?).copied();
                match op.named_attr("mask") {
                    Some(mask) => mask.i64s()?.iter().map(pick).collect::<Option<_>>()?,
                    None => all,
                }
            }
            Sort::Offset => {
                let bytes = op.operands().last()?;
                let is_in_bytes = op.operand_count() == 2
                    && op.named_attr("elem_type")? == foreign::type_attr(e.ty(Scalar::I8))
                    && bytes.mlir_type() == e.ty(Scalar::I64);
                let bytes = self.elements(bytes).filter(|_| is_in_bytes)?[0];
                let pointers = self.pointers(op.operand(0))?;
                return Some(Lanes::Pointers(pointers.plus(&e, bytes)));
            }
            Sort::Load => self.access(op, result, op.operand(0))?.load(),
            Sort::Nothing | Sort::Constant | Sort::Store | Sort::Branch => return None,
        }))
    }

    fn elementwise(&mut self, op: Op) -> Option<Vec<Column>> {
        let (e, result) = (self.e, op.result(0));
        let element = element_of(result)?;
        // A lane that is not active may hold a divisor of zero.
        if self.active != [true; WIDTH] && Effect::of(op) != Effect::Pure {
            return None;
        }
        let holds_words = |operand: Value| match self.lanes(operand) {
            Lanes::Columns(columns) => columns[0].element(&e) == Scalar::I32,
            Lanes::Shared(_) | Lanes::Pointers(_) => false,
        };
        let stays_packed = (8..32).contains(&element.bits())
            && op.operands().all(|it| it.mlir_type() == result.mlir_type())
            && op.operands().any(holds_words);
        let mut operands = Vec::new();
        for operand in op.operands() {
            operands.push(match stays_packed {
                true => self.columns(operand, Scalar::I32)?,
                false => self.elements(operand)?,
            });
        }
        let column = |index: usize| {
            // One condition may select whole vectors.
            let columns: Vec<_> = operands.iter().map(|it| it[index % it.len()]).collect();
            match stays_packed {
                true => apply_to_words(&e, op, &columns, element),
                false => Column::apply(&e, op, &columns, element),
            }
        };
        let count = operands.iter().map(Vec::len).max()?;
        Some((0..count).map(column).collect())
    }

    /// The elements of what an arm yields, if it is there.
    fn arm(&mut self, op: Op, region: usize) -> Option<Vec<Vec<Column>>> {
        let block = op.region(region).entry();
        let yielded = block.map_or(Some(Vec::new()), |it| self.run(it))?;
        yielded.into_iter().map(|it| self.elements(it)).collect()
    }

    fn define(&mut self, op: Op, results: impl IntoIterator<Item = Vec<Column>>) {
        let results = results.into_iter().map(Lanes::Columns);
        self.values.extend(op.results().zip(results));
    }

    fn branch(&mut self, op: Op) -> Option<()> {
        let condition = self.elements(op.operand(0))?[0];
        let known = condition.ramp(&self.e).filter(|it| it.base.is_none());
        let arms = match (known, condition) {
            (Some(known), _) => [1, 0]
                .map(|wanted| from_fn(|lane| self.active[lane] && known.steps[lane] == wanted)),
            (None, Column::Same(condition)) => return self.branch_together(op, condition),
            _ if !touches_memory(op) => [self.active; 2],
            _ if self.may_exit && self.is_mostly_true(op.operand(0)) => {
                self.exit_unless_all(condition);
                [self.active, [false; WIDTH]]
            }
            _ => return None,
        };
        let (outside, mut yielded) = (self.active, Vec::new());
        for (region, active) in arms.into_iter().enumerate() {
            if active.contains(&true) {
                self.active = active;
                self.may_exit &= active == [true; WIDTH];
                yielded.push(self.arm(op, region)?);
            }
        }
        self.active = outside;
        let e = self.e;
        let select = |(yes, no): (&Column, &Column)| {
            Column::Each(e.select(condition.vector(&e), yes.vector(&e), no.vector(&e)))
        };
        let results = yielded.into_iter().reduce(|yes, no| {
            let both = yes.iter().zip(&no);
            both.map(|(yes, no)| yes.iter().zip(no).map(select).collect())
                .collect()
        })?;
        self.define(op, results);
        Some(())
    }

    /// A branch that all lanes take the same way stays one.
    fn branch_together(&mut self, op: Op, condition: Value) -> Option<()> {
        let e = self.e;
        let types = |it: Value| {
            let ty = e.vector_ty(WIDTH, element_of(it)?);
            Some(vec![ty; e.lanes(it).unwrap_or(1)])
        };
        let types: Vec<Vec<Type>> = op.results().map(types).collect::<Option<_>>()?;
        let (new, blocks) = e.open_if(condition, &types.concat());
        let may_exit = std::mem::replace(&mut self.may_exit, false);
        for (region, block) in blocks.into_iter().enumerate() {
            let outside = self.regrouped.clone();
            self.e = e.at_end(block);
            let yielded = self.arm(op, region)?.concat();
            let yielded: Vec<_> = yielded.iter().map(|it| it.vector(&self.e)).collect();
            self.e.yield_values(&yielded);
            self.regrouped = outside;
        }
        let mut stores = false;
        op.walk(&mut |it| stores |= Sort::of(it) == Some(Sort::Store));
        (self.e, self.may_exit) = (e, may_exit && !stores);
        let mut vectors = new.results().map(Column::Each);
        let columns = |types: &Vec<Type>| vectors.by_ref().take(types.len()).collect();
        self.define(op, types.iter().map(columns));
        Some(())
    }

    /// Whether it is a bound on the lane's position, or the mask of a split loop. Lanes disagree on those
    /// only at an edge.
    fn is_mostly_true(&self, condition: Value) -> bool {
        if let Some(both) = defined_by(condition, "arith.andi") {
            return (both.operands()).all(|it| !self.is_data(it) || self.is_mostly_true(it));
        }
        defined_by(condition, "arith.cmpi").is_some_and(|test| {
            let is_mask = defined_by(test.operand(0), "llvm.load").is_some()
                && element_of(test.operand(0)) == Some(Scalar::I8);
            predicate(test) != Some(EQUAL)
                && (is_mask || !test.operands().any(|it| self.is_data(it)))
        })
    }

    fn exit_unless_all(&mut self, condition: Column) {
        let e = self.e;
        let votes = [condition.vector(&e)];
        let all = e.intrinsic("llvm.vector.reduce.and", &votes, e.ty(Scalar::I1));
        let (exit, [together, _]) = e.open_if(all, &[e.ty(Scalar::I32)]);
        self.exits.push(exit);
        self.e = e.at_end(together);
    }
}

/// An op on the narrow elements of columns of words.
fn apply_to_words(e: &Emitter, op: Op, words: &[Column], element: Scalar) -> Column {
    let words = Column::held(e, words);
    let count = stride(words[0].mlir_type()) / u64::from(element.bytes());
    let ty = e.vector_ty(count as usize, element);
    let operands: Vec<_> = words.iter().map(|it| e.bitcast(*it, ty)).collect();
    let result = frozen(e, remake(e, op, &operands, &[ty]).result(0));
    Column::of(e, e.bitcast(result, words[0].mlir_type()))
}

/// An element that is poison must not spoil the others in its word.
fn frozen(e: &Emitter, value: Value) -> Value {
    e.value("llvm.freeze", &[value], &[], value.mlir_type())
}

/// The same bits as columns of another type, the lowest first.
fn regroup(e: &Emitter, columns: Vec<Column>, unit: Scalar) -> Option<Vec<Column>> {
    let held = columns[0].element(e);
    if held == unit {
        return Some(columns);
    }
    let (from, to) = (Scalar::integer(held.bits())?, Scalar::integer(unit.bits())?);
    let finish = |bits| Column::of(e, e.reinterpret(bits, unit));
    let mut regrouped = Vec::new();
    for run in columns.chunks((to.bits() / from.bits()).max(1) as usize) {
        let run = Column::held(e, run);
        let mut run = run.into_iter().map(|it| e.reinterpret(it, from));
        if from.bits() < to.bits() {
            let shifted = run
                .zip((0..).step_by(from.bits() as usize))
                .map(|(part, low)| {
                    let wide = e.extui(frozen(e, part), to);
                    e.shli(wide, e.int_like(wide, low))
                });
            regrouped.push(finish(shifted.reduce(|a, b| e.ori(a, b))?));
        } else {
            let whole = run.next()?;
            let part = |low: u32| e.trunci(e.shrui(whole, e.int_like(whole, low.into())), to);
            regrouped.extend(
                (0..from.bits())
                    .step_by(to.bits() as usize)
                    .map(part)
                    .map(finish),
            );
        }
    }
    Some(regrouped)
}

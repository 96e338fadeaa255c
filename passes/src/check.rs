//! Reports what a specialized entry may not hold.

use crate::{
    Facts, Range, Uniformity, edit,
    symbols::{Symbols, unresolved},
};
use loom_dialects::{
    Diagnostic, Field, Kind, Lanewise, Literal, Op, Severity, Span, Term, Trait, Value,
    evaluate::Operation,
    limits,
    words::{Axis, IntPredicate, Scope},
};
use rustc_hash::FxHashSet;
use std::cell::OnceCell;

/// The most errors that are reported for one entry.
const MAX_ERRORS: usize = 20;

/// `symbol` is judged under `facts`, which are its own. It may never run unless it `is_root`. The
/// result has errors and warnings.
pub(crate) fn check(
    symbol: Op,
    is_root: bool,
    facts: &Facts,
    symbols: &Symbols,
) -> Vec<Diagnostic> {
    let checker = Checker {
        symbol,
        is_root,
        facts,
        symbols,
        sometimes_inside: OnceCell::new(),
    };
    let mut errors = Vec::<Diagnostic>::new();
    symbol.walk(&mut |op| {
        let Some(error) = checker.op(op) else {
            return;
        };
        let alike = || errors.iter().filter(|it| it.severity == error.severity);
        // The copies of an unrolled or inlined op fail alike.
        if alike().count() < MAX_ERRORS && alike().all(|it| it.span != error.span) {
            errors.push(error);
        }
    });
    errors
}

struct Checker<'a> {
    symbol: Op,
    is_root: bool,
    facts: &'a Facts,
    symbols: &'a Symbols,
    /// The places in the source of which some copy is an access that may be in bounds.
    sometimes_inside: OnceCell<FxHashSet<Option<Span>>>,
}

fn name_of(value: Value) -> String {
    value
        .name()
        .map_or("the value".into(), |name| format!("`%{name}`"))
}

impl Checker<'_> {
    fn op(&self, op: Op) -> Option<Diagnostic> {
        use Kind::*;
        let kind = op.kind()?;
        if op.operand_count() > 0
            && edit::has_dependent_types(op)
            && let Some(error) = self.extents(op)
        {
            return Some(error);
        }
        match kind {
            ScalarPoison | VectorPoison => Some(poison(op)),
            IndexConstexpr => {
                let (name, range) = (
                    name_of(op.operand(0)),
                    self.facts.range_at(op.operand(0), op),
                );
                Some(op.error(format!(
                    "`index.constexpr` needs a constant, and {name} may be {range}"
                )))
            }
            ScalarConstexpr => Some(op.error(format!(
                "`scalar.constexpr` needs a constant, and {} is not known",
                name_of(op.operand(0))
            ))),
            EncodingIsa | EncodingMatches => Some(op.error(format!(
                "`{}` must be decided at compile time, and {} is not known",
                op.name(),
                name_of(op.operand(0))
            ))),
            FuncCall | CommandProgramLaunch | KernelLaunch => {
                let callee = self.symbols.get(&op.word(Field::Callee))?;
                (callee.has(Trait::Declaration)
                    && !callee.is_set(Field::ImportModule)
                    && kind != KernelLaunch)
                    .then(|| unresolved(callee).with_note(op.loc().span(), "it is needed here"))
            }
            VectorFragmentLoad | VectorFragmentStore => self.shape(op).or_else(|| self.access(op)),
            VectorFragment
            | VectorFragmentRepack
            | VectorFragmentSize
            | VectorFragmentCoordinates => self.shape(op),
            KernelBarrier | KernelBarrierArrive => {
                self.convergence(op, Scope::of(op) == Scope::Subgroup)
            }
            KernelWorkgroupReduce
            | KernelWorkgroupScan
            | KernelWorkgroupVoteAny
            | KernelWorkgroupVoteAll
            | KernelWorkgroupVoteCount => self.convergence(op, false),
            _ => self.access(op),
        }
    }

    fn extents(&self, op: Op) -> Option<Diagnostic> {
        op.own_values().into_iter().find_map(|value| {
            let ty = value.ty();
            if let Some(message) = ty.as_vector().and_then(limits::oversized) {
                return Some(message);
            }
            let mut extents = ty.shaped()?.dims.iter().filter_map(|it| it.value());
            extents.find_map(|extent| {
                let (name, range) = (name_of(extent), self.facts.range_at(extent, op));
                match ty.as_vector() {
                    // It may be a copy that never runs.
                    None if !self.is_root || !self.is_sure_to_run(op) => None,
                    _ if range.high < 0 => Some(format!("the extent {name} of {ty} is negative")),
                    Some(_) => Some(format!("the extents of a vector must become constant, and {name} in {ty} may be {range}")),
                    None => None,
                }
            })
        })
        .map(|message| op.error(message))
    }

    fn shape(&self, op: Op) -> Option<Diagnostic> {
        let mut extents = [Field::Blocks, Field::Rows, Field::Columns]
            .into_iter()
            .filter_map(|it| op.optional(it));
        let open = extents.find(|it| {
            it.constant()
                .and_then(|it| it.int())
                .is_none_or(|it| it < 1)
        })?;
        let (name, range) = (name_of(open), self.facts.range_at(open, op));
        Some(op.error(format!(
            "the shape of a fragment must become positive constants, and {name} may be {range}"
        )))
    }

    /// An access that is out of bounds is an error if it is sure to run. Otherwise it gets a warning,
    /// unless it is one of several copies and another may be in bounds.
    fn access(&self, op: Op) -> Option<Diagnostic> {
        let error = self.bounds(op, container_of(op)?)?;
        if self.is_root && self.is_sure_to_run(op) {
            return Some(error);
        }
        let sometimes_inside = self.sometimes_inside.get_or_init(|| {
            let mut places = FxHashSet::default();
            self.symbol.walk(&mut |copy| {
                if container_of(copy).is_some_and(|it| self.bounds(copy, it).is_none()) {
                    places.insert(copy.loc().span());
                }
            });
            places
        });
        let warning = error.with_severity(Severity::Warning);
        (!sometimes_inside.contains(&op.loc().span()))
            .then(|| warning.with_note(None, "the program is valid only if it never runs"))
    }

    fn is_sure_to_run(&self, op: Op) -> bool {
        std::iter::successors(op.parent(), |it| it.parent()).all(|around| match around.kind() {
            Some(Kind::ScfFor) => {
                let [lower, upper, step] = [0, 1, 2].map(|index| around.operand(index));
                self.facts.trips(lower, upper, step).least > 0
            }
            Some(Kind::ScfIf | Kind::ScfSwitch | Kind::ScfWhile) => false,
            _ => true,
        })
    }

    /// Reports an access that lies outside `container` whatever values its indices have.
    fn bounds(&self, op: Op, container: Value) -> Option<Diagnostic> {
        let ty = container.ty();
        let dims = &ty.shaped()?.dims;
        let block: Vec<i64> = match op.kind()? {
            Kind::VectorLoad | Kind::VectorSlice => {
                op.result(0).ty().as_vector()?.extents()?.to_vec()
            }
            Kind::VectorStore => op.value(Field::Value).ty().as_vector()?.extents()?.to_vec(),
            Kind::VectorFragmentLoad | Kind::VectorFragmentStore => {
                let extents =
                    [Field::Rows, Field::Columns].map(|it| self.facts.constant(op.value(it)));
                extents.into_iter().collect::<Option<_>>()?
            }
            _ => Vec::new(),
        };
        let first_covered = dims
            .len()
            .checked_sub(block.len())
            .filter(|_| !block.contains(&0))?;
        let range = |term: Term| match term {
            Term::Literal(literal) => Range::exactly(literal),
            Term::Value(value) => self.facts.range_at(value, op),
        };
        let axes = op.terms(Field::Indices).into_iter().zip(dims).enumerate();
        axes.into_iter().find_map(|(axis, (index, extent))| {
            let length = axis.checked_sub(first_covered).map_or(1, |it| block[it]);
            let (index, extent) = (range(index), range(*extent));
            (index.high < 0 || index.low.saturating_add(length) > extent.high).then(|| {
                let span = if length > 1 { format!(" for {length} elements") } else { String::new() };
                op.error(format!(
                    "this access lies outside {ty}: on axis {axis} the index is {index}{span}, and the extent is {extent}"
                ))
            })
        })
    }

    /// Reports an op that all invocations of a scope must reach, where some provably do not.
    fn convergence(&self, op: Op, is_subgroup: bool) -> Option<Diagnostic> {
        // A barrier does not wait for invocations that have left by `kernel.exit`. The branch that
        // stands for an exit has the location of its kernel.
        let is_excused = |branch: Op| {
            let kernel = op.enclosing_symbol().filter(|_| op.is_set(Field::Scope));
            kernel.is_some_and(|it| it.loc().span() == branch.loc().span())
        };
        let mut around = std::iter::successors(op.parent(), |it| it.parent());
        let control = around.find(|it| match it.kind() {
            Some(Kind::ScfIf) => self.splits(it.operand(0), is_subgroup) && !is_excused(*it),
            Some(Kind::ScfFor) => {
                let is_fixed = self
                    .facts
                    .constant(it.operand(1))
                    .and(self.facts.constant(it.operand(2)))
                    .is_some();
                is_fixed
                    && self.is_spread(it.operand(0), is_subgroup)
                    && self
                        .facts
                        .trips(it.operand(0), it.operand(1), it.operand(2))
                        .exact()
                        .is_none()
                    && !is_subgroup
            }
            _ => false,
        })?;
        let scope = if is_subgroup { "subgroup" } else { "workgroup" };
        let error = op.error(format!(
            "the whole {scope} must reach `{}`, and only some of it does",
            op.name()
        ));
        Some(error.with_note(control.loc().span(), "invocations part ways here"))
    }

    /// Whether a comparison with a constant is true in some invocations and false in others.
    fn splits(&self, condition: Value, is_subgroup: bool) -> bool {
        let Some(op) = condition
            .defining_op()
            .filter(|it| it.lanewise() == Some(Lanewise::Cmpi))
        else {
            return false;
        };
        let is_varying = self.facts.uniformity(condition)
            > if is_subgroup {
                Uniformity::Subgroup
            } else {
                Uniformity::Workgroup
            };
        let against = |value: Value, other: Value| {
            self.facts.constant(other).is_some()
                && self.is_spread(value, is_subgroup)
                && (!is_subgroup || self.splits_a_subgroup(op, value))
        };
        IntPredicate::find(op).is_some()
            && is_varying
            && (against(op.operand(0), op.operand(1)) || against(op.operand(1), op.operand(0)))
    }

    /// Tries a comparison of a [spread](Self::is_spread) value with a constant on each invocation.
    fn splits_a_subgroup(&self, comparison: Op, spread: Value) -> bool {
        let (range, geometry) = (self.facts.range(spread), &self.facts.geometry);
        let size = geometry.workgroup_size.iter().map(|it| it.low).product();
        let holds = |position: i64| {
            let own = range.low + position % (range.high - range.low + 1);
            let operands = comparison
                .operands()
                .map(|it| self.facts.constant(it).unwrap_or(own));
            Operation::of(comparison)?.apply(&Vec::from_iter(operands.map(Literal::Int)))
        };
        (1..size).any(|it| it % geometry.subgroup_size.low != 0 && holds(it) != holds(it - 1))
    }

    /// Whether the value is a coordinate, plus a constant, that takes all its values in one scope.
    fn is_spread(&self, value: Value, is_subgroup: bool) -> bool {
        let coordinate = self.facts.anchor(value).map_or(value, |it| it.0);
        let (query, geometry) = (coordinate.defining_op(), &self.facts.geometry);
        let is_fixed = geometry
            .workgroup_size
            .iter()
            .all(|it| it.constant().is_some());
        is_fixed
            && geometry.subgroup_size.constant().is_some()
            && match query.and_then(Op::kind) {
                Some(Kind::KernelSubgroupLaneId) => true,
                Some(Kind::KernelWorkitemId) => {
                    !is_subgroup || query.is_some_and(|it| Axis::of(it) == Axis::X)
                }
                Some(Kind::KernelSubgroupId) => !is_subgroup,
                _ => false,
            }
    }
}

/// The view or the vector that `op` accesses without a mask.
fn container_of(op: Op) -> Option<Value> {
    use Kind::*;
    match op.kind()? {
        VectorExtract | VectorInsert | VectorSlice => Some(op.value(Field::Source)),
        ViewLoad | ViewStore | ViewAtomicLoad | ViewAtomicStore | ViewAtomicReduce
        | ViewAtomicRmw | ViewAtomicCmpxchg | VectorLoad | VectorStore | VectorFragmentLoad
        | VectorFragmentStore => Some(op.value(Field::View)),
        _ => None,
    }
}

fn poison(op: Op) -> Diagnostic {
    let user = |op: &Op| {
        op.results()
            .find_map(|result| Some(result.uses().next()?.0))
    };
    let mut users = std::iter::successors(Some(op), user);
    let effect = users
        .find(|it| !it.has(Trait::NoMemoryEffect) || it.has(Trait::Terminator))
        .unwrap_or(op);
    let error = effect.error(format!("poison reaches `{}`", effect.name()));
    error.with_note(op.loc().span(), "the poison is made here")
}

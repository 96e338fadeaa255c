//! Puts a `sanitizer.assert.op` before each promise, before any fact is used.
//!
//! The promise itself stays. So the facts, the choice of templates, the loop schedules and the ABI are
//! those of the plain program, and each fact now rests on a check of values that do not have it yet.
//!
//! An access is not checked by an op of its own, which a loop schedule could part from it. Its kernel
//! is marked, and lowering checks each access where it has come to stand.

mod options;

pub use options::{
    SanitizerChecks, SanitizerOptions, SanitizerReporting, Sanitizers, sanitizer_of,
};

use crate::{select::is_precondition, symbols::Symbols};
use loom_dialects::{
    AttrValue, Builder, Diagnostic, Dialect, Field, Flags, Kind, Lanewise, Op, OpBuilder,
    Predicate, Scalar, Severity, Term, Value, words::Rule,
};
use rustc_hash::FxHashSet;

/// Instruments every kernel, function and provider of a linked module.
pub fn sanitize(module: Op, options: Sanitizers) {
    if !options.is_enabled() {
        return;
    }
    let mut inserter = Inserter {
        symbols: Symbols::of(module),
        tested: FxHashSet::default(),
    };
    for symbol in module.body().ops() {
        let earlier = sanitizer_of(symbol).unwrap_or_default();
        match symbol.kind() {
            Some(Kind::KernelDef | Kind::FuncDef) => options::mark(symbol, options),
            Some(Kind::TemplateDef) => {}
            _ => continue,
        }
        // A launch program checks the assumptions of the launch region by itself.
        let mut ops = Vec::new();
        let blocks = symbol.body().region().blocks();
        (blocks.flat_map(|it| it.ops())).for_each(|op| op.walk(&mut |it| ops.push(it)));
        for op in ops {
            if options.nan && !earlier.nan {
                nan(op);
            }
            if options.checks.value && !earlier.checks.value {
                inserter.promises(symbol, op);
                inserter.fast_math(op);
            }
            if options.checks.operation && !earlier.checks.operation {
                operation(op);
            }
            if options.nan {
                allow_non_finite(op);
            }
        }
    }
}

/// A warning for each symbol with checks that lowering is to add, which Loom text cannot say.
pub fn checks_lost_in_text(module: Op) -> impl Iterator<Item = Diagnostic> {
    let has_accesses = |it: Sanitizers| it.checks.access || it.checks.race || it.transient;
    let is_marked = move |op: &Op| sanitizer_of(*op).is_some_and(has_accesses);
    module.body().ops().filter(is_marked).map(|op| {
        let message = "Loom text cannot hold the checks of accesses; compile it with `--sanitizer`";
        op.error(message).with_severity(Severity::Warning)
    })
}

/// Whether this pass made the op.
pub fn is_inserted_check(op: Op) -> bool {
    op.is(Kind::SanitizerAssertOp) && op.is_set(Field::Rule)
}

fn predicate(spelling: &str, subject: Value, literals: &[i64]) -> Predicate {
    let literals = literals.iter().map(|it| Term::Literal(*it));
    let arguments = [Term::Value(subject)].into_iter().chain(literals);
    Predicate::new(spelling, arguments.collect()).expect("the relation exists")
}

/// Starts a check of `origin` that shows `values`. Their names are kept, since folding replaces them.
fn check(at: Builder, rule: Rule, origin: Op, values: &[Value]) -> OpBuilder {
    let label = |value: &Value| AttrValue::String(value.name().unwrap_or_default());
    let labels = AttrValue::Array(values.iter().map(label).collect());
    at.with_loc(at.loc.with_notes(&Default::default()))
        .op(Kind::SanitizerAssertOp)
        .values(Field::Values, values.iter().copied())
        .set(Field::Rule, rule)
        .set(Field::Origin, origin.name())
        .set(Field::Labels, labels)
}

/// One check for each predicate, so that those which facts prove go one by one.
fn require(at: Builder, rule: Rule, origin: Op, predicates: impl IntoIterator<Item = Predicate>) {
    for predicate in predicates {
        let values = predicate.arguments.iter().filter_map(|it| it.value());
        let start = check(at, rule, origin, &values.collect::<Vec<_>>());
        start.predicates(vec![predicate]).finish();
    }
}

struct Inserter {
    symbols: Symbols,
    /// The floats that are tested where they are defined, each with the name of the predicate.
    tested: FxHashSet<(Value, &'static str)>,
}

impl Inserter {
    /// `assume` ops and `where` clauses. That of a kernel is left to lowering, which has the
    /// arguments as they were passed.
    fn promises(&self, symbol: Op, op: Op) {
        let before = Builder::before(op);
        let named = |field| self.symbols.get(&op.word(field));
        match op.kind() {
            Some(Kind::IndexAssume | Kind::ScalarAssume) => {
                let given = |it: Value| match it.defining_op() == Some(op) {
                    true => op.operand(it.position()),
                    false => it,
                };
                let promised = op.predicates();
                require(
                    before,
                    Rule::Assume,
                    op,
                    promised.iter().map(|it| it.map(given)),
                );
            }
            Some(Kind::FuncCall) => {
                let Some(callee) = named(Field::Callee) else {
                    return;
                };
                let arguments = op.values(Field::Arguments);
                let needed = callee.predicates().into_iter();
                let needed = needed.filter(|it| is_precondition(callee, it));
                let bound = needed.map(|it| it.map(|it| arguments[it.position()]));
                require(before, Rule::Contract, op, bound);
            }
            Some(Kind::FuncReturn | Kind::TemplateReturn) => {
                let (results, returned) = (symbol.returns(), op.values(Field::Values));
                let actual = |it: Value| match results.contains(&it) {
                    true => returned[it.position()],
                    false => it,
                };
                let promised = symbol.predicates().into_iter();
                let promised = promised.filter(|it| !is_precondition(symbol, it));
                require(
                    before,
                    Rule::Contract,
                    op,
                    promised.map(|it| it.map(actual)),
                );
            }
            Some(Kind::GlobalStore) => {
                let global = named(Field::Symbol).filter(|it| it.returns().len() == 1);
                let promised = global.into_iter().flat_map(Op::predicates);
                let stored = op.value(Field::Value);
                require(
                    before,
                    Rule::Contract,
                    op,
                    promised.map(|it| it.map(|_| stored)),
                );
            }
            _ => {}
        }
    }

    fn fast_math(&mut self, op: Op) {
        use Lanewise::{Absf, Addf, Fmaf, Mulf, Negf, Subf};
        let flags = op.flags();
        let relation = match (flags.has(Flags::NNAN), flags.has(Flags::NINF)) {
            (true, true) => "finite",
            (true, false) => "not_nan",
            (false, true) => "not_inf",
            (false, false) => return,
        };
        allow_non_finite(op);
        let operands: Vec<Value> = op.declared_operands().filter(is_float).collect();
        // The result of these shows whatever is wrong with an operand.
        let propagates = flags.has(Flags::NNAN)
            && matches!(op.lanewise(), Some(Addf | Subf | Mulf | Fmaf | Negf | Absf));
        let untested = (operands.iter())
            .filter(|it| !propagates && !self.tested.contains(&(**it, relation)))
            .map(|it| predicate(relation, *it, &[]));
        require(Builder::before(op), Rule::FastMath, op, untested);
        for result in op.results().filter(is_float) {
            let sources = operands.iter().filter(|_| op.lanewise().is_some());
            let shown: Vec<Value> = [result].into_iter().chain(sources.copied()).collect();
            check(Builder::after(op), Rule::FastMath, op, &shown)
                .predicates(vec![predicate(relation, result, &[])])
                .finish();
            self.tested.insert((result, relation));
        }
    }
}

fn is_float(value: &Value) -> bool {
    value.ty().element().is_some_and(Scalar::is_float)
}

/// The op loses `nnan` and `ninf`, with which LLVM would fold the test of its result.
fn allow_non_finite(op: Op) {
    match op.flags().without(Flags::NNAN | Flags::NINF) {
        rest if rest == op.flags() => {}
        Flags::NONE => op.remove_attr(Field::Flags),
        rest => op.set_attr(Field::Flags, op.ctx().string(&rest.to_string())),
    }
}

/// Follows arithmetic with a check of each float that it gives, and of those that it takes. An op that
/// only moves bits, such as a load, makes no NaN.
fn nan(op: Op) {
    use {Kind::*, Lanewise::*};
    let computes = match (op.lanewise(), op.kind()) {
        (Some(Negf | Absf | Copysignf | Extf), _) => false,
        (Some(Minnumf | Maxnumf | Minimumf | Maximumf), _) => false,
        (Some(_), _) => true,
        (_, Some(VectorReduce | VectorReduceAxes | VectorTransform | VectorDecode)) => true,
        (_, Some(VectorDotf | VectorDot2f | VectorDot4f8 | VectorMma)) => true,
        (_, Some(VectorFragmentReduce | KernelSubgroupReduce | KernelSubgroupScan)) => true,
        (_, kind) => matches!(kind, Some(KernelWorkgroupReduce | KernelWorkgroupScan)),
    };
    // A payload of integers holds floats too.
    let is_checked = |it: &Value| computes && is_float(it) || op.is(VectorEncode);
    for result in op.results().filter(is_checked) {
        let operands = match op.is(KernelWorkgroupReduce) {
            true => vec![op.operand(result.position())],
            false => op.declared_operands().filter(is_float).collect(),
        };
        let values = [vec![result], operands].concat();
        check(Builder::after(op), Rule::Nan, op, &values).finish();
    }
}

/// The preconditions of an op that is undefined for some operands.
fn operation(op: Op) {
    use Lanewise::*;
    let at = Builder::before(op);
    if op.is(Kind::FuncUnreachable) {
        check(at, Rule::Unreachable, op, &[]).finish();
    }
    let Some(meaning) = op.lanewise() else {
        return;
    };
    let operands: Vec<Value> = op.declared_operands().collect();
    let bits = |value: Value| i64::from(value.ty().element().map_or(64, Scalar::bits));
    let needs = |rule, predicate| {
        let start = check(at, rule, op, &operands);
        start.predicates(vec![predicate]).finish();
    };
    match (meaning, &operands[..]) {
        (Divui | Remui | Divremui, &[lhs, rhs]) if op.is_in(Dialect::Index) => {
            needs(Rule::Divisor, predicate("gt", rhs, &[0]));
            needs(Rule::Dividend, predicate("ge", lhs, &[0]));
        }
        (Divui | Remui | Divremui | Ceildivui | Remsi, &[_, rhs]) => {
            needs(Rule::Divisor, predicate("ne", rhs, &[0]));
        }
        (Divsi | Divremsi | Ceildivsi | Floordivsi, &[_, rhs]) => {
            needs(Rule::Divisor, predicate("ne", rhs, &[0]));
            check(at, Rule::SignedWrap, op, &operands).finish();
        }
        (Shli | Shrui | Shrsi, &[_, count]) => {
            needs(
                Rule::Shift,
                predicate("range", count, &[0, bits(count) - 1]),
            );
        }
        (Fptosi | Fptoui, _) => {
            let width = AttrValue::Int(bits(op.result(0)));
            (check(at, Rule::Conversion, op, &operands).set(Field::Width, width)).finish();
        }
        _ => {}
    }
    for (flag, rule) in [
        (Flags::NSW, Rule::SignedWrap),
        (Flags::NUW, Rule::UnsignedWrap),
    ] {
        if op.flags().has(flag) {
            check(at, rule, op, &operands).finish();
        }
    }
}

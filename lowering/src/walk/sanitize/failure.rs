//! The branch of a check, and what an invocation does in it.

use crate::{
    check_part::Part,
    emit::{AccessOptions, Emitter, Function, machine::Coordinate},
    foreign, values,
    walk::{Walk, channel::append, lanes_of},
};
use loom_dialects::{
    Builder, Literal, Loc, Op, Scalar, Value,
    words::{IntPredicate::Eq, Ordering, Scope},
};
use loom_passes::SanitizerReporting;
use loom_sanitizer::{SanitizerCheck, SanitizerSite, channel};

pub struct Channel {
    pointer: Value,
    /// The function that writes a record, and its name.
    pub function: Op,
    name: String,
    /// The words of a record that say who made it.
    place: [Value; 3],
}

/// A number that a report shows. Of a vector it shows the first lane that fails.
#[derive(Clone, Copy)]
pub struct Operand {
    pub number: Value,
    pub element: Scalar,
}

impl From<Value> for Operand {
    fn from(number: Value) -> Self {
        let element = Scalar::I64;
        Self { number, element }
    }
}

/// Whether a report can show it.
pub fn is_number(value: Value) -> bool {
    let ty = value.ty();
    ty.scalar().is_some() || lanes_of(&ty).is_some_and(|lanes| lanes > 0)
}

/// `0, 1, ...` as `i64` lanes in the shape of `like`.
pub fn lane_numbers(e: &Emitter, like: Value) -> Value {
    match e.lanes(like) {
        Some(lanes) => constants(e, 0..lanes as i64),
        None => e.i64(0),
    }
}

pub fn constants(e: &Emitter, lanes: impl IntoIterator<Item = i64>) -> Value {
    let literals: Vec<_> = lanes.into_iter().map(Literal::Int).collect();
    e.constants(Scalar::I64, &literals)
}

/// A CPU tests a long vector at once. A GPU has a register for each lane anyway.
fn is_tested_whole(e: &Emitter, holds: Value) -> bool {
    e.machine().runs_in_turn() && e.lanes(holds).is_some_and(|lanes| lanes > 2)
}

fn all_lanes(e: &Emitter, holds: Value) -> Value {
    if is_tested_whole(e, holds) {
        return e.intrinsic("llvm.vector.reduce.and", &[holds], e.ty(Scalar::I1));
    }
    let lanes = e.scalars(holds).into_iter();
    lanes.reduce(|a, b| e.andi(a, b)).expect("there is a lane")
}

/// The first lane of `number` for which `holds` is false.
fn failing_lane(e: &Emitter, holds: Value, number: Value) -> Value {
    if e.lanes(number).is_none() {
        return number;
    }
    if is_tested_whole(e, holds) {
        let numbers = lane_numbers(e, holds);
        let failing = e.select(holds, e.int_like(numbers, -1), numbers);
        let first = e.intrinsic("llvm.vector.reduce.umin", &[failing], e.ty(Scalar::I64));
        return e.extract_at(number, first);
    }
    let lanes = e.scalars(holds).into_iter().zip(e.scalars(number)).rev();
    let first = lanes.reduce(|(_, later), (holds, own)| (holds, e.select(holds, later, own)));
    first.expect("there is a lane").1
}

fn word_of(e: &Emitter, number: Value, element: Scalar) -> Value {
    match element.is_float() {
        true => e.reinterpret(
            values::convert(e, number, element, Scalar::F64),
            Scalar::I64,
        ),
        false => e.resize(number, Scalar::I64, element != Scalar::I1),
    }
}

/// Marks an `scf.if` as one that a sound program does not enter.
pub fn mark_as_check(branch: Op) {
    branch.walk(&mut |op| {
        if !matches!(Part::of(op), Some(Part::Status | Part::MootStatus)) {
            Part::Cold.mark(op);
        }
    });
    Part::Check.mark(branch);
}

/// Runs `then` if there is no condition, or if it holds.
pub fn when<T>(e: &Emitter, condition: Option<Value>, then: impl FnOnce(&Emitter) -> T) -> T {
    let Some(condition) = condition else {
        return then(e);
    };
    let mut result = None;
    e.when(condition, |e| result = Some(then(e)));
    result.expect("the body was emitted")
}

/// The last op that `e` has emitted.
pub fn newest(e: &Emitter) -> Op {
    e.builder().block().last().expect("an op was emitted")
}

/// An invocation that goes on after a failed check must not crash on a division.
pub fn make_divisions_safe(e: &Emitter) {
    let mut divisions = Vec::new();
    for op in e.entry().ops() {
        op.walk(&mut |op| match op.mlir_name() {
            "arith.divui" | "arith.remui" => divisions.push((op, false)),
            "arith.divsi" | "arith.remsi" => divisions.push((op, true)),
            _ => {}
        });
    }
    for (op, is_signed) in divisions {
        let (e, [a, b]) = (e.at(Builder::before(op)), [0, 1].map(|it| op.operand(it)));
        if e.literal(b).and_then(Literal::int).is_some_and(|it| it > 0) {
            continue;
        }
        let is = |value, number| e.cmpi(Eq, value, e.int_like(value, number));
        let mut is_undefined = is(b, 0);
        if is_signed {
            let least = -1 << (e.element(a).bits() - 1);
            is_undefined = e.ori(is_undefined, e.andi(is(a, least), is(b, -1)));
        }
        op.set_operand(1, e.select(is_undefined, e.int_like(b, 1), b));
    }
}

/// The body of the function that writes a record. It takes the channel, the words, and whether to
/// trap after that.
fn write_record(e: &Emitter) {
    let arguments: Vec<_> = e.entry().arguments().collect();
    let [_, words @ .., traps] = &arguments[..] else {
        unreachable!("the function has these arguments")
    };
    let bytes = e.shrui(e.entry().argument(1), e.i64(32));
    append(e, e.entry().argument(0), bytes, words);
    // A trap may follow.
    e.fence(Ordering::Release, Scope::System);
    if e.machine().keeps_calls() {
        e.when(*traps, |e| e.machine().trap(e, "a check failed"));
    }
    e.op("llvm.return", &[], &[], &[]);
}

impl Walk<'_> {
    pub(super) fn open_channel(&mut self, e: &Emitter, pointer: Value) {
        let (ctx, name) = (e.ctx(), format!("{}.report", e.machine().signature().name));
        let mut types = vec![e.ty(Scalar::I64); 1 + channel::PLACE_WORDS + channel::OPERANDS];
        types[0] = pointer.mlir_type();
        types.push(e.ty(Scalar::I1));
        let ty = foreign::type_attr(foreign::function_type(ctx, &types, None));
        let attrs = [
            ("sym_name", ctx.string(&name)),
            ("function_type", ty),
            ("linkage", foreign::internal_linkage(ctx)),
            ("no_inline", ctx.unit()),
            ("passthrough", ctx.array(&[ctx.string("cold")])),
        ];
        let module = self.kernel.symbols.lowered.with_loc(e.loc());
        let function = module.foreign("llvm.func", &[], &attrs, &[], 1);
        let block = e.open_region(function, 0, &types);
        write_record(&Function::new(e.machine(), block).emitter(Builder::at_end(block, e.loc())));

        let middle = [
            self.coordinate(e, Coordinate::Workgroup(2)),
            self.flat_workitem(e),
        ];
        let place = [
            self.coordinate_pair(e, Coordinate::Workgroup),
            self.pair(e, middle),
            self.coordinate_pair(e, Coordinate::WorkgroupSize),
        ];
        self.sanitizer_mut().channel = Some(Channel {
            pointer,
            function,
            name,
            place,
        });
    }

    /// A site with no predicate and no access. `message` is a headline, and then after `: ` the rest,
    /// which alone has operands.
    pub(super) fn site(
        &self,
        check: SanitizerCheck,
        (operation, loc): (&str, Loc),
        message: String,
    ) -> SanitizerSite {
        let mut site = SanitizerSite::new(check, operation, &self.sanitizer().function, message);
        if let Some(span) = loc.span() {
            (site.start, site.end) = ([span.line, span.column], [span.end_line, span.end_column]);
            site.source_name = span.file;
        }
        let callers = loc.callers().into_iter().filter_map(Loc::span);
        site.inlined_at = callers.map(|it| (it.file, [it.line, it.column])).collect();
        site
    }

    /// The copies of an unrolled op share their site.
    pub(super) fn site_number(&mut self, site: &SanitizerSite) -> u32 {
        let sanitizer = self.sanitizer_mut();
        let sites = &mut sanitizer.made.sites;
        *(sanitizer.site_numbers.entry(site.clone())).or_insert_with(|| {
            sites.push(site.clone());
            sites.len() as u32 - 1
        })
    }

    /// An `i1`: whether the invocation has passed all checks that stop it. `None` if only those run.
    pub(super) fn is_sound(&self, e: &Emitter) -> Option<Value> {
        let sanitizer = self.sanitizer();
        let byte = e.load(
            sanitizer.status?,
            e.ty(Scalar::I8),
            &AccessOptions::aligned(1),
        );
        let part = match sanitizer.made.traps {
            true => Part::MootStatus,
            false => Part::Status,
        };
        Some(e.cmpi(Eq, part.marked(byte), e.int_like(byte, 0)))
    }

    /// Fails unless every lane of `holds` is true. `operands` are computed only then.
    pub(super) fn check(
        &mut self,
        e: &Emitter,
        holds: Value,
        site: &SanitizerSite,
        operands: impl FnOnce(&mut Self, &Emitter) -> Vec<Operand>,
    ) {
        let reporting = self.sanitizer().options.reporting;
        // A read of what is not written yet may turn out to be half of a race, which says more.
        let traps = match reporting {
            SanitizerReporting::Default => site.check != SanitizerCheck::UninitializedRead,
            other => other == SanitizerReporting::Trap,
        };
        // Each trap is an exit, and LLVM takes minutes to structure a function with hundreds.
        let reports = reporting != SanitizerReporting::Trap;
        let reporter_traps = traps && reports && e.machine().keeps_calls();
        let status = self.sanitizer().status;
        e.when(e.not(all_lanes(e, holds)), |e| {
            let is_first = self.is_sound(e).filter(|_| !self.sanitizer().made.traps);
            let fail = |e: &Emitter| {
                if reports {
                    let shown = operands(self, e).into_iter();
                    let words =
                        shown.map(|it| word_of(e, failing_lane(e, holds, it.number), it.element));
                    self.report(e, site, words.collect(), reporter_traps);
                }
                if reporter_traps {
                    return;
                }
                if traps {
                    let headline = site.message.split(": ").next();
                    e.machine().trap(e, headline.unwrap_or_default());
                } else if let Some(status) = status.filter(|_| site.check.stops_the_workitem()) {
                    e.store(e.int(Scalar::I8, 1), status, &AccessOptions::aligned(1));
                }
            };
            when(e, is_first, fail);
        });
        mark_as_check(newest(e));
    }

    fn report(&mut self, e: &Emitter, site: &SanitizerSite, mut words: Vec<Value>, traps: bool) {
        let first = channel::record_bytes(site.check) << 32 | u64::from(self.site_number(site) + 1);
        words.resize(channel::OPERANDS, e.i64(0));
        let channel = self.sanitizer().channel.as_ref();
        let channel = channel.expect("code that reports has a channel");
        let start = [channel.pointer, e.i64(first as i64)];
        e.call(
            &channel.name,
            &[&start[..], &channel.place, &words, &[e.bool(traps)]].concat(),
            &[],
        );
    }
}

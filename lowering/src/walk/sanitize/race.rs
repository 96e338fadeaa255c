//! Shadow memory, which remembers who has accessed each element.
//!
//! In workgroup memory an element has a cell for its last store. If a read of it may race, two more
//! planes hold its last reader and one other that nothing orders with that one. A cell carries its
//! invocation's count of barriers, so a barrier clears nothing.
//!
//! Global memory is followed only where workgroups run one after another. There one cell is enough,
//! for the strongest access of the first workgroup that came. It also shows a load that takes another
//! invocation's store across a barrier on workgroup memory.

use super::{
    allocation::{Candidate, bits},
    clock::ACQUIRED,
    failure::{Operand, constants, lane_numbers, mark_as_check, newest, when},
    region::Region,
    survey::{Touch, is_overwritten},
};
use crate::{
    check_part::Part,
    emit::{
        AccessOptions, Atomic, Emitter,
        machine::{AddressSpace, Coordinate},
    },
    walk::{
        Outcome, Walk,
        index::{Interval, Linear},
        memory::{Buffer, View},
    },
};
use loom_dialects::{
    Scalar, Value,
    words::{
        IntPredicate::{Eq, Ne, Sge, Uge, Ult},
        Ordering, Scope,
    },
};
use loom_sanitizer::{Accessed, SanitizerCheck, SanitizerSite, cell};

/// `LLVM::AtomicBinOp::xchg`
const EXCHANGE: i64 = 0;
/// A longer run of bytes is recorded by a loop.
const MOST_UNROLLED_CELLS: i64 = 8 * cell::MAX_PARTS;

/// Consecutive cells of one allocation, and the access that they stand for.
struct Run<'a> {
    region: &'a Region,
    number: u32,
    /// From the allocation's buffer, in bytes.
    offset: Linear,
    cells: usize,
    granule: i64,
}

/// Reads and writes one plane of shadow memory. On a GPU other waves do so at the same time.
struct Plane<'a> {
    e: &'a Emitter<'a>,
    pointer: Value,
    cells: usize,
}

impl Plane<'_> {
    fn options(&self) -> AccessOptions {
        AccessOptions {
            volatile: !self.e.machine().runs_in_turn(),
            ..AccessOptions::aligned(cell::BYTES)
        }
    }

    fn load(&self) -> Value {
        let ty = (self.e).shaped_ty((self.cells > 1).then_some(self.cells), Scalar::I64);
        self.e.load(self.pointer, ty, &self.options())
    }

    fn cell(&self, e: &Emitter, index: usize) -> Value {
        e.offset(self.pointer, e.i64(index as i64 * cell::BYTES as i64))
    }

    /// The old cells. Only on a GPU are they `new` from now on.
    fn claim(&self, new: Value) -> Value {
        let (e, ordering, scope) = (self.e, Ordering::SeqCst, Scope::Workgroup);
        if e.machine().runs_in_turn() {
            return self.load();
        }
        let options = AccessOptions {
            atomic: Some(Atomic { ordering, scope }),
            ..AccessOptions::aligned(cell::BYTES)
        };
        let mut indices = 0..;
        e.map_lanes(&[new], |new| {
            let pointer = self.cell(e, indices.next().unwrap_or_default());
            (e.atomic_update(EXCHANGE, pointer, new[0], &options)).result(0)
        })
    }

    /// Writes the cells for which `keeps` is false. The others hold `old`.
    fn replace(&self, old: Value, keeps: Value, new: Value) {
        let e = self.e;
        if e.machine().runs_in_turn() {
            e.store(e.select(keeps, old, new), self.pointer, &self.options());
            return Part::Shadow.mark(newest(e));
        }
        for (index, (keeps, new)) in e.scalars(keeps).into_iter().zip(e.scalars(new)).enumerate() {
            e.when(e.not(keeps), |e| {
                e.store(new, self.cell(e, index), &self.options())
            });
        }
    }

    /// Completes [`Plane::claim`]. A CPU leaves a cell that raced as it was, so that checking the same
    /// accesses again finds the same.
    fn settle(&self, old: Value, raced: Value, new: Value) {
        if self.e.machine().runs_in_turn() {
            self.replace(old, raced, new);
        }
    }
}

fn has_bits(e: &Emitter, cells: Value, mask: i64, wanted: i64) -> Value {
    let bits = e.andi(cells, e.int_like(cells, mask));
    e.cmpi(Eq, bits, e.int_like(cells, wanted))
}

fn is_below(e: &Emitter, number: Value, limit: i64) -> Value {
    e.cmpi(Ult, number, e.int_like(number, limit))
}

/// Whether two times, with this exclusive or, are of different invocations and agree from bit `end` on.
fn differs_only_below(e: &Emitter, difference: Value, end: u32) -> Value {
    let beyond = e.subi(difference, e.int_like(difference, 1 << cell::ITEM));
    is_below(e, beyond, cell::mask(cell::ITEM, end))
}

/// `unordered`, where the access in the cell and `touch` conflict.
fn conflicts(e: &Emitter, cells: Value, touch: Touch, unordered: Value) -> Value {
    let (mask, wanted) = match (touch.writes, touch.atomic) {
        (true, false) => return unordered,
        (false, false) => (cell::WRITES, cell::WRITES),
        (true, true) => (cell::ATOMIC, 0),
        (false, true) => (cell::WRITES | cell::ATOMIC, cell::WRITES),
    };
    e.andi(unordered, has_bits(e, cells, mask, wanted))
}

pub fn all(e: &Emitter, conditions: impl IntoIterator<Item = Option<Value>>) -> Option<Value> {
    conditions.into_iter().flatten().reduce(|a, b| e.andi(a, b))
}

impl Region {
    /// The runs of consecutive bytes, each with the `i1` that says whether it is accessed.
    pub(super) fn runs(&self, e: &Emitter) -> Vec<(Option<Value>, Linear, Linear)> {
        let Some(elements) = &self.elements else {
            let whole = self.hull.clone();
            return Vec::from_iter(whole.map(|(start, bytes)| (self.mask, start, bytes)));
        };
        let masks = self.mask.map(|it| e.scalars(it));
        let mut runs = Vec::<(Option<Value>, Linear, Linear)>::new();
        for (lane, start) in elements.iter().enumerate() {
            let mask = masks.as_ref().map(|it| it[lane]);
            match runs.last_mut() {
                Some(run)
                    if run.0 == mask && start.distance_from(&run.1) == run.2.as_constant() =>
                {
                    run.2 = run.2.shifted(self.element_bytes);
                }
                _ => runs.push((mask, start.clone(), self.element_bytes.into())),
            }
        }
        runs
    }
}

impl Walk<'_> {
    /// Checks an access against the earlier ones, and remembers it.
    pub(super) fn observe(&mut self, e: &Emitter, region: &Region) -> Outcome {
        for candidate in self.candidates(e, &region.buffer).0 {
            let sanitizer = self.sanitizer();
            let allocation = self.allocation(candidate.number);
            let is_followed = sanitizer.clocks.global.is_some() && !is_overwritten(region.op);
            // An overlap of buffers that are promised apart has a report of its own.
            let is_apart = self.checks().value && region.buffer.scopes.is_some();
            match (allocation.buffer.space, allocation.shadow) {
                (AddressSpace::Workgroup, _) => self.observe_in(e, region, &candidate, None)?,
                (_, Some(_)) if is_followed && allocation.usage.written => {
                    self.observe_in(e, region, &candidate, None)?;
                }
                // What is only read has a shadow if it is also passed to be written.
                (_, Some(shadow)) if is_followed && !is_apart => {
                    when(e, sanitizer.overlaps, |e| {
                        let exists = e.cmpi(Ne, bits(e, shadow), e.i64(0));
                        self.observe_in(e, region, &candidate, Some(exists))
                    })?;
                    mark_as_check(newest(e));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn observe_in(
        &mut self,
        e: &Emitter,
        region: &Region,
        candidate: &Candidate,
        has_shadow: Option<Value>,
    ) -> Outcome {
        let (number, allocation) = (candidate.number, self.allocation(candidate.number));
        let global = self.sanitizer().made.global_granule;
        let granule = global.filter(|_| allocation.argument.is_some());
        let granule = i64::from(granule.unwrap_or(allocation.usage.granule));
        let is_checked = self.checks().access && region.buffer.allocation.is_some();
        let is_original = region.is_replica.map(|it| e.not(it));
        let condition = all(e, [self.is_sound(e), has_shadow, is_original]);
        when(e, condition, |e| {
            for (is_active, start, bytes) in region.runs(e) {
                let offset = start.plus(&candidate.shift);
                let fits = (!is_checked && !self.surely_fits(candidate, &start, &bytes))
                    .then(|| self.fits(e, candidate, (&start, &bytes)));
                let is_ahead = (offset.range().low < 0)
                    .then(|| self.integers.compare(e, Sge, &offset, &0.into()));
                let run = |offset, cells: i64| Run {
                    region,
                    number,
                    offset,
                    cells: cells as usize,
                    granule,
                };
                when(e, all(e, [is_active, fits, is_ahead]), |e| {
                    let rounded = bytes.shifted(granule - 1);
                    let cells = self.integers.quotient(e, &rounded, &granule.into());
                    let Some(cells @ ..=MOST_UNROLLED_CELLS) = cells.as_constant() else {
                        let bounds = [e.i64(0), self.integers.wide(e, &cells), e.i64(1)];
                        let mut outcome = Ok(());
                        e.count(bounds, &[], |e, index, _| {
                            let index = self.integers.atom(index, Interval::new(0, 1 << 56), false);
                            outcome = self.record(e, &run(offset.plus(&index.times(granule)), 1));
                            Vec::new()
                        });
                        return outcome;
                    };
                    (0..cells)
                        .step_by(cell::MAX_PARTS as usize)
                        .try_for_each(|first| {
                            let count = (cells - first).min(cell::MAX_PARTS);
                            self.record(e, &run(offset.shifted(first * granule), count))
                        })
                })?;
            }
            Ok(())
        })
    }

    fn record(&mut self, e: &Emitter, run: &Run) -> Outcome {
        match self.allocation(run.number).shadow {
            Some(shadow) => self.record_global(e, run, shadow),
            None => self.record_local(e, run),
        }
    }

    fn plane<'e>(
        &mut self,
        e: &'e Emitter<'e>,
        run: &Run,
        (base, start): (Value, u64),
    ) -> Plane<'e> {
        let buffer = Buffer::at(base, AddressSpace::Global).advanced(&(start as i64).into());
        let index = self.integers.quotient(e, &run.offset, &run.granule.into());
        let (pointer, _) = self.element_address(e, &View::flat(buffer, Scalar::I64), &index);
        let cells = run.cells;
        Plane { e, pointer, cells }
    }

    fn run_site(&self, run: &Run, check: SanitizerCheck, message: String) -> SanitizerSite {
        let (op, space) = (run.region.op, self.allocation(run.number).buffer.space);
        let accessed = Accessed {
            bytes: run.cells as u64 * run.granule as u64,
            granule: run.granule as u32,
            ..run.region.accessed(space)
        };
        self.site(check, (op.name(), op.loc()), message)
            .accessing(accessed)
    }

    /// The site of a race of this access, and its cells at `time`.
    fn describe_run(
        &mut self,
        e: &Emitter,
        run: &Run,
        time: Value,
    ) -> Outcome<(SanitizerSite, Value)> {
        let (allocation, touch) = (self.allocation(run.number), run.region.touch);
        let other = allocation.argument.map_or("work-item", |_| "workgroup");
        let message = format!(
            "this {} of {} races with another {other}: it takes {} bytes from byte {{}}",
            touch.access(),
            allocation.name,
            run.cells as i64 * run.granule,
        );
        let site = self.run_site(run, SanitizerCheck::DataRace, message);
        let number = self.site_number(&site);
        let recorded = &mut self.sanitizer_mut().made.recorded;
        let index = recorded
            .iter()
            .rposition(|it| *it == number)
            .unwrap_or_else(|| {
                recorded.push(number);
                recorded.len() - 1
            });
        if index >= cell::MAX_SITES {
            let message = format!(
                "races are checked among at most {} accesses",
                cell::MAX_SITES
            );
            return Err(run.region.op.error(message));
        }
        let kind = i64::from(touch.writes) * cell::WRITES + i64::from(touch.atomic) * cell::ATOMIC;
        let own = e.ori(time, e.i64((index as i64 + 1) << cell::SITE | kind));
        if run.cells == 1 {
            return Ok((site, own));
        }
        let parts = (0..run.cells as i64).map(|part| part << cell::PART);
        let parts = constants(e, parts);
        Ok((site, e.ori(e.splat(own, run.cells), parts)))
    }

    /// `found` has the cells of each plane, and which of them conflict.
    fn check_race(
        &mut self,
        e: &Emitter,
        run: &Run,
        site: &SanitizerSite,
        found: &[(Value, Value)],
    ) {
        let raced = found.iter().map(|it| it.1).reduce(|a, b| e.ori(a, b));
        let raced = raced.expect("there is a plane");
        self.check(e, e.not(raced), site, |walk, e| {
            let priors = found.iter().rev();
            let prior = priors.fold(found[0].0, |later, it| e.select(it.1, it.0, later));
            let buffer = walk.allocation(run.number).buffer.clone();
            let mut operands = vec![
                walk.integers.wide(e, &run.offset),
                lane_numbers(e, raced),
                prior,
                walk.address_of(e, &buffer, &buffer.offset),
            ];
            if let Some((_, first)) = walk.sanitizer().clocks.global {
                operands.extend([first, walk.coordinate_pair(e, Coordinate::WorkgroupCount)]);
            }
            operands.into_iter().map(Operand::from).collect()
        });
    }

    fn record_global(&mut self, e: &Emitter, run: &Run, shadow: Value) -> Outcome {
        let (time, first) = self.sanitizer().clocks.global.expect("it is followed");
        let touch = run.region.touch;
        let plane = self.plane(e, run, (shadow, 0));
        let (site, own) = self.describe_run(e, run, time)?;

        let (old, shift) = (plane.load(), e.i64(cell::TIME.into()));
        let [start, now] = [e.shli(first, shift), e.andi(time, e.i64(-1 << cell::TIME))];
        let age = e.subi(old, e.splat_like(start, old));
        let mut earlier = e.subi(now, start);
        if self.sanitizer().survey.synchronizes {
            let acquirer = e.load(
                self.acquirer(e),
                e.ty(Scalar::I64),
                &AccessOptions::aligned(8),
            );
            let has_acquired = e.cmpi(Eq, acquirer, e.shrui(time, shift));
            earlier = e.select(has_acquired, e.i64(0), earlier);
        }
        let raced = conflicts(e, old, touch, e.cmpi(Ult, age, e.splat_like(earlier, old)));
        let is_current = e.cmpi(Uge, old, e.splat_like(start, old));
        let keeps = match (touch.writes, touch.atomic) {
            (false, _) => is_current,
            (true, false) => raced,
            (true, true) => {
                let wrote = has_bits(e, old, cell::WRITES, cell::WRITES);
                e.ori(raced, e.andi(is_current, wrote))
            }
        };
        plane.replace(old, keeps, own);
        self.check_race(e, run, &site, &[(old, raced)]);
        let is_unordered = self.kernel.crossings.is_unordered(run.region.op);
        if is_unordered && !touch.writes && !self.sanitizer().survey.synchronizes {
            self.check_crossing(e, run, old, time);
        }
        Ok(())
    }

    /// Reports a load whose `cells` another invocation of its workgroup has stored.
    fn check_crossing(&mut self, e: &Emitter, run: &Run, cells: Value, time: Value) {
        let touch = run.region.touch;
        let message = format!(
            "this {} of {} races with another work-item, since a barrier on workgroup memory does not \
             order global memory: it takes {} bytes from byte {{}}",
            touch.access(),
            self.allocation(run.number).name,
            run.cells as i64 * run.granule,
        );
        let site = self.run_site(run, SanitizerCheck::DataRace, message);
        let difference = e.xori(cells, e.splat_like(time, cells));
        let raced = conflicts(
            e,
            cells,
            touch,
            differs_only_below(e, difference, cell::TIME),
        );
        self.check_race(e, run, &site, &[(cells, raced)]);
    }

    /// Which of `cells` no barrier orders before `time`, and which of those are of another subgroup.
    fn unordered(&self, e: &Emitter, cells: Value, time: Value) -> (Value, Option<Value>) {
        let difference = e.xori(cells, e.splat_like(time, cells));
        let differs_below = |end| differs_only_below(e, difference, end);
        if !self.sanitizer().survey.has_subgroup_barriers {
            return (differs_below(cell::TIME), None);
        }
        let subgroup = cell::ITEM + self.kernel.subgroup_size().ilog2();
        let is_foreign = e.andi(
            is_below(e, difference, 1 << cell::WORKGROUP_TIME),
            e.not(has_bits(e, difference, cell::mask(subgroup, cell::TIME), 0)),
        );
        (e.ori(is_foreign, differs_below(subgroup)), Some(is_foreign))
    }

    fn record_local(&mut self, e: &Emitter, run: &Run) -> Outcome {
        let shadow = self.sanitizer().clocks.shadow.expect("there is a clock");
        let allocation = self.allocation(run.number);
        let ((start, size), usage, touch) = (allocation.planes, allocation.usage, run.region.touch);
        let stores = self.plane(e, run, (shadow, start));
        let op = run.region.op;
        if !touch.writes && (self.sanitizer().survey.is_quiet(op) || is_overwritten(op)) {
            self.check_written(e, run, stores.load());
            return Ok(());
        }
        let time = self.read_clock(e).expect("there is a clock");
        let (site, own) = self.describe_run(e, run, e.andi(time, e.i64(!ACQUIRED)))?;
        let is_store = touch.writes && !(touch.atomic && touch.reads);
        let readers = (usage.has_readers)
            .then(|| [1, 2].map(|plane| self.plane(e, run, (shadow, start + plane * size))));

        // Each side makes itself known before it looks, so one of two that race sees the other.
        let last = (readers.as_ref().filter(|_| !is_store)).map(|it| it[0].claim(own));
        let stored = if is_store {
            stores.claim(own)
        } else {
            stores.load()
        };
        let read =
            (readers.as_ref()).map(|it| [last.unwrap_or_else(|| it[0].load()), it[1].load()]);
        let rivals = read.filter(|_| touch.writes || usage.has_atomics);
        let is_free =
            (self.sanitizer().survey.synchronizes).then(|| has_bits(e, time, ACQUIRED, 0));
        let judge = |cells: Value| {
            let raced = conflicts(e, cells, touch, self.unordered(e, cells, time).0);
            let raced = is_free.map_or(raced, |it| e.andi(raced, e.splat_like(it, raced)));
            (cells, raced)
        };
        let found = [stored].into_iter().chain(rivals.into_iter().flatten());
        let found: Vec<_> = found.map(judge).collect();
        let raced = (found.iter().skip(1)).fold(found[0].1, |any, it| e.ori(any, it.1));
        match readers.zip(read).filter(|_| !is_store) {
            Some(([latest, other], [last, second])) => {
                let (is_rival, is_foreign) = self.unordered(e, last, time);
                let mut keeps = e.ori(raced, e.not(is_rival));
                // A reader of another subgroup still counts after a subgroup barrier.
                if let Some((new, old)) = is_foreign.zip(self.unordered(e, second, time).1) {
                    keeps = e.ori(keeps, e.andi(old, e.not(new)));
                }
                other.replace(second, keeps, last);
                latest.settle(last, raced, own);
            }
            None if is_store => stores.settle(stored, raced, own),
            None => {}
        }
        self.check_race(e, run, &site, &found);
        if touch.reads {
            self.check_written(e, run, stored);
        }
        Ok(())
    }

    fn check_written(&mut self, e: &Emitter, run: &Run, stored: Value) {
        let allocation = self.allocation(run.number).clone();
        if allocation.usage.is_filled {
            return;
        }
        let (access, name) = (run.region.touch.access(), &allocation.name);
        let message = format!(
            "this {access} of {name} finds workgroup memory that nothing has written: at byte {{}}"
        );
        let site = self.run_site(run, SanitizerCheck::UninitializedRead, message);
        let holds = e.cmpi(Ne, stored, e.int_like(stored, 0));
        self.check(e, holds, &site, |walk, e| {
            let start = run.offset.plus(&allocation.buffer.offset);
            let address = walk.address_of(e, &allocation.buffer, &start);
            let steps = e.muli(lane_numbers(e, stored), e.int_like(stored, run.granule));
            let byte = e.addi(
                e.splat_like(walk.integers.wide(e, &run.offset), steps),
                steps,
            );
            let bytes = e.i64(run.cells as i64 * run.granule);
            [address, bytes, byte].map(Operand::from).into()
        });
    }
}

//! Checks an access against its allocation, and guards it.

use super::{
    allocation::{Candidate, lies_within, uneven_part},
    failure::{Operand, newest},
    is_around,
    region::Region,
};
use crate::{
    check_part::Part,
    emit::{Emitter, machine::AddressSpace},
    walk::{Outcome, Walk, index::Linear, number_type},
};
use loom_dialects::{Dialect, Field, Kind, Literal, Op, Trait, Value, words::IntPredicate::Eq};

/// How far the arithmetic behind the start of a view is followed.
const MOST_TRACED_VALUES: usize = 64;

impl Walk<'_> {
    pub(super) fn checked_access(&mut self, e: &Emitter, op: Op) -> Outcome {
        let regions = self.regions(e, op)?;
        for region in &regions {
            if self.checks().access || region.is_asserted() {
                self.check_allocation(e, region);
                self.check_alignment(e, region);
            }
        }
        for region in regions.iter().filter(|it| !it.is_asserted()) {
            if self.checks().race {
                self.observe(e, region)?;
            }
        }
        if op.is_in(Dialect::Sanitizer) {
            return Ok(());
        }
        regions.iter().for_each(|it| self.follow_transient(e, it));
        self.guarded_access(e, op, &regions)
    }

    /// Whether `bytes` from `start` lie in the allocation.
    pub(super) fn fits(
        &mut self,
        e: &Emitter,
        candidate: &Candidate,
        (start, bytes): (&Linear, &Linear),
    ) -> Value {
        let allocation = self.allocation(candidate.number).clone();
        let offset = start.plus(&candidate.shift).plus(&allocation.before);
        let [offset, width, size] =
            [&offset, bytes, &allocation.size].map(|it| self.integers.wide(e, it));
        let holds = lies_within(e, offset, width, size);
        match bytes.range().low > 0 {
            true => holds,
            false => e.ori(holds, e.cmpi(Eq, width, e.i64(0))),
        }
    }

    pub(super) fn surely_fits(
        &self,
        candidate: &Candidate,
        start: &Linear,
        bytes: &Linear,
    ) -> bool {
        let allocation = self.allocation(candidate.number);
        let offset = start.plus(&candidate.shift).plus(&allocation.before);
        self.is_natural(&offset) && self.is_natural(&allocation.size.minus(&offset).minus(bytes))
    }

    /// The offset of each element of a region from the start of an allocation.
    fn lane_offsets_in(&mut self, e: &Emitter, region: &Region, candidate: &Candidate) -> Value {
        let shift = (candidate.shift).plus(&self.allocation(candidate.number).before);
        let starts = region.elements.iter().flatten().map(|it| it.plus(&shift));
        self.lane_vector(e, &starts.collect::<Vec<_>>())
    }

    fn check_allocation(&mut self, e: &Emitter, region: &Region) {
        let (candidates, is_complete) = self.candidates(e, &region.buffer);
        let element = Linear::from(region.element_bytes);
        let elements = region.elements.as_deref().unwrap_or_default();
        let is_proven = |candidate: &Candidate| match &region.hull {
            Some((start, bytes)) => self.surely_fits(candidate, start, bytes),
            None => (elements.iter()).all(|it| self.surely_fits(candidate, it, &element)),
        };
        if !is_complete || candidates.iter().any(is_proven) {
            return;
        }
        let tests = candidates.iter().map(|candidate| match &region.hull {
            Some((start, bytes)) => self.fits(e, candidate, (start, bytes)),
            None => {
                let size = self.allocation(candidate.number).size.clone();
                let offsets = self.lane_offsets_in(e, region, candidate);
                let size = self.integers.wide(e, &size);
                lies_within(e, offsets, e.i64(region.element_bytes), size)
            }
        });
        let Some(holds) = tests.reduce(|a, b| e.ori(a, b)) else {
            return;
        };
        let own = candidates
            .first()
            .filter(|_| region.buffer.allocation.is_some());
        let what = match own {
            Some(own) => format!(
                "lies outside the allocation of {}: it takes {{}} bytes from byte {{}}, and there are {{}}",
                self.allocation(own.number).name
            ),
            None => "lies in no allocation: it takes {} bytes from the address {x}".into(),
        };
        let site = self.access_site(region, &what);
        self.check(e, region.unless_masked(e, holds), &site, |walk, e| {
            let (address, bytes) = match &region.hull {
                Some((start, bytes)) => (walk.address_of(e, &region.buffer, start), bytes),
                None => (walk.lane_addresses(e, &region.buffer, elements), &element),
            };
            let bytes = walk.integers.wide(e, bytes);
            let mut operands = vec![address, bytes, bytes, address];
            if let Some(own) = own {
                let allocation = walk.allocation(own.number).clone();
                let first = allocation.buffer.offset.minus(&allocation.before);
                let first = walk.address_of(e, &allocation.buffer, &first);
                operands[3] = e.subi(address, e.splat_like(first, address));
                operands.push(walk.integers.wide(e, &allocation.size));
            }
            operands.into_iter().map(Operand::from).collect()
        });
    }

    /// Whether a view starts at a whole number of records whose size breaks its alignment. Quantized
    /// weights come in blocks of 34 or 210 bytes, and global accesses are compiled to allow for that.
    fn is_in_packed_record(&self, view: Value, alignment: u64) -> bool {
        let mut pending = vec![view];
        for _ in 0..MOST_TRACED_VALUES {
            let Some(value) = pending.pop() else {
                break;
            };
            let divisor = self.facts.divisor(value);
            if divisor.is_multiple_of(alignment) || value.constant().is_some() {
                continue;
            }
            let op = value
                .defining_op()
                .filter(|it| it.has(Trait::NoMemoryEffect));
            // Of what a loop carries, only the divisor is known.
            if divisor > op.map_or(1, |_| alignment) {
                return true;
            }
            // A product that may wrap has lost its divisor.
            let product = op.filter(|it| it.is(Kind::IndexScale) || it.is(Kind::IndexMul));
            let mut factors = product.into_iter().flat_map(Op::declared_operands);
            if factors.any(|it| self.facts.divisor(it) > alignment) {
                return true;
            }
            pending.extend(op.into_iter().flat_map(Op::declared_operands));
        }
        false
    }

    fn check_alignment(&mut self, e: &Emitter, region: &Region) {
        let buffer = &region.buffer;
        // Elements are a whole number of their sizes apart, so one stands for all.
        let (start, alignment) = match (&region.hull, region.elements.iter().flatten().next()) {
            (Some((start, _)), _) => (start, region.alignment),
            (None, Some(first)) => (first, region.alignment.min(region.element_bytes as u64)),
            (None, None) => return,
        };
        let view = region
            .op
            .optional(Field::View)
            .filter(|_| !region.touch.atomic);
        let is_global = matches!(buffer.space, AddressSpace::Global | AddressSpace::Constant);
        if is_global && view.is_some_and(|it| self.is_in_packed_record(it, alignment)) {
            return;
        }
        let rest = uneven_part(start, alignment);
        let is_checked =
            self.sanitizer().aligned.iter().any(|it| {
                (it.0, &it.1, it.2) == (buffer.base, &rest, alignment) && is_around(it.3, e)
            });
        let excess = (!is_checked).then(|| self.misalignment(e, buffer, start, alignment));
        let Some(excess) = excess.flatten() else {
            return;
        };
        let what = format!(
            "of {} is misaligned: it starts {{}} bytes past a multiple of {alignment}",
            region.name
        );
        let holds = region.unless_masked(e, e.cmpi(Eq, excess, e.i64(0)));
        self.check(e, holds, &self.access_site(region, &what), |walk, e| {
            let lanes = region.elements.as_ref().map_or(1, Vec::len);
            let bytes = e.i64(region.element_bytes * lanes as i64);
            let address = walk.address_of(e, buffer, start);
            [address, bytes, excess].map(Operand::from).into()
        });
        if region.mask.is_none() {
            let checked = (buffer.base, rest, alignment, e.builder().block());
            self.sanitizer_mut().aligned.push(checked);
        }
    }

    /// Whether a read that the lanes share is safe. Those that have failed make it too, so that the
    /// value stays shared, and with it every barrier and collective that it steers.
    fn shared_guard(&mut self, e: &Emitter, region: &Region) -> Option<Value> {
        let (start, bytes) = region.hull.as_ref()?;
        let allocation = self.allocation(region.buffer.allocation?);
        let is_bounded = allocation.argument.is_none() || self.sanitizer().state.is_some();
        let is_shared = start.is_uniform() && region.buffer.space != AddressSpace::Private;
        (is_bounded && is_shared && !region.touch.writes).then(|| {
            let (candidates, _) = self.candidates(e, &region.buffer);
            self.fits(e, &candidates[0], (start, bytes))
        })
    }

    fn guarded_access(&mut self, e: &Emitter, op: Op, regions: &[Region]) -> Outcome {
        let (Some(last), Some(_)) = (regions.last(), self.sanitizer().status) else {
            return self.op(e, op);
        };
        let memory = last.buffer.allocation.filter(|_| regions.len() == 1);
        let is_argument = memory.is_none_or(|it| self.allocation(it).argument.is_some());
        // What a CPU works out ahead of the stores rests on arguments that do not overlap.
        if let Some(overlaps) = self.sanitizer().overlaps
            && last.touch.writes
            && is_argument
            && e.machine().runs_in_turn()
        {
            e.when(overlaps, |_| {});
            Part::Check.mark(newest(e));
        }
        let shared = memory.and_then(|_| self.shared_guard(e, last));
        let guard = shared.or_else(|| self.is_sound(e));
        let results: Vec<_> = op
            .results()
            .filter(|it| it.ty().element().is_some())
            .collect();
        let types: Vec<_> = results.iter().map(|it| number_type(e, &it.ty())).collect();
        let (branch, blocks) = e.open_if(guard.expect("there is a status"), &types);
        let [made, skipped] = blocks.map(|block| e.at_end(block));
        self.op(&made, op)?;
        let numbers: Vec<_> = results.iter().map(|it| self.number(&made, *it)).collect();
        made.yield_values(&numbers);
        let zeros = types.iter().map(|ty| e.constant(*ty, Literal::Int(0)));
        skipped.yield_values(&zeros.collect::<Vec<_>>());
        for (result, number) in results.into_iter().zip(branch.results()) {
            self.define(e, result, number);
        }
        match last.touch.writes {
            true => Part::Write(memory).mark(branch),
            false => Part::Read(memory).mark(branch),
        }
        Ok(())
    }
}

//! Plays copies of the sampled workgroups on the busiest processor, one instruction at a time in the
//! order of their issue.

mod cycles;
mod simd;
mod wave;

pub use cycles::Cycles;

use crate::{
    code::{Counter, Kind, Op},
    memory::{Footprint, Memory, Server},
    sample::Sampled,
    workgroup::{TAKEN, Workgroup},
};
use cycles::Cause;
use loom_processors::timing::Timing;
use loom_report::isa::Unit;
use simd::{Candidate, Simd};
use std::cmp::Reverse;
use wave::Wave;

pub const SIMDS: usize = 4;
/// Beyond the first round and the last, workgroups are played until their steps add up to this.
const PLAYED_STEPS: u64 = 1_000_000;

/// A resident workgroup.
#[derive(Default)]
struct Slot {
    sample: usize,
    footprint: Footprint,
    running: usize,
    /// The waves at a barrier.
    arrived: Vec<usize>,
}

/// What the processor did in the whole launch.
pub struct Replayed {
    pub cycles: f64,
    /// For each op. They add up to no more than `cycles`.
    pub ops: Vec<Cycles>,
    /// For each op, how often one SIMD issued it.
    pub issues: Vec<f64>,
    /// The busy cycles of the busiest part of each.
    pub lds: f64,
    pub caches: f64,
    pub dram: f64,
}

struct Processor<'a> {
    launch: &'a Sampled<'a>,
    ops: &'a [Op],
    timing: &'a Timing,
    simds: [Simd; SIMDS],
    /// Those of the first slot, then those of the second, and so on.
    waves: Vec<Option<Box<Wave<'a>>>>,
    slots: Vec<Slot>,
    /// For each compute unit.
    banks: Vec<Server>,
    first_caches: Vec<Server>,
    memory: Memory<'a>,
    lds_factor: f64,
    /// Counts of workgroups.
    started: u64,
    played: u64,
    steps: u64,
    /// The steps in a cycle, until the processor was no longer full.
    pace: Option<f64>,
    end: f64,
    spent: Vec<Cycles>,
    issues: Vec<f64>,
}

fn mean_steps(samples: &[Workgroup]) -> f64 {
    samples.iter().map(|it| it.steps).sum::<u64>() as f64 / samples.len() as f64
}

impl<'a> Processor<'a> {
    fn new(launch: &'a Sampled, ops: &'a [Op], timing: &'a Timing) -> Self {
        let (placement, has_pairs) = (launch.placement, launch.kernel.gpu.processor.has_wgp_mode);
        let (resident, units) = (placement.resident as u64, 1 + usize::from(has_pairs));
        // Whole rounds are left out, so that the last is as full as the launch's.
        let wanted = resident.max(PLAYED_STEPS / mean_steps(&launch.samples) as u64);
        let played = placement.own - placement.own.saturating_sub(wanted) / resident * resident;
        let share = placement.own as f64 / placement.all as f64;
        let waves = placement.resident * launch.samples[0].waves.len();
        Self {
            launch,
            ops,
            timing,
            simds: <_>::default(),
            waves: (0..waves).map(|_| None).collect(),
            slots: (0..resident).map(|_| Slot::default()).collect(),
            banks: vec![Server::default(); units],
            first_caches: vec![Server::default(); units],
            memory: Memory::new(timing, &launch.reuse, share, units + 1),
            lds_factor: match has_pairs && placement.simds == SIMDS {
                true => timing.wgp_lds_factor.0,
                false => 1.0,
            },
            started: 0,
            played,
            steps: 0,
            pace: None,
            end: 0.0,
            spent: vec![Cycles::default(); ops.len()],
            issues: vec![0.0; ops.len()],
        }
    }

    fn wave(&mut self, index: usize) -> &mut Wave<'a> {
        self.waves[index].as_mut().expect("it is running")
    }

    fn unit_of(&self, op: usize) -> Unit {
        match self.ops[op].cost.unit {
            Unit::Matrix if !self.timing.has_matrix_pipe => Unit::Vector,
            unit => unit,
        }
    }

    /// The wave as a candidate for its next instruction.
    fn prepare(&mut self, index: usize) -> Candidate {
        let wave = self.waves[index].as_mut().expect("it is running");
        self.steps += wave.prepare(self.ops);
        let (ready, op) = (wave.ready, wave.op());
        Candidate {
            wave: index,
            ready,
            unit: self.unit_of(op),
        }
    }

    /// Gives a wave its place among those of its SIMD.
    fn enter(&mut self, index: usize) {
        let candidate = self.prepare(index);
        let simd = self.wave(index).simd;
        let (simd, waves) = (&mut self.simds[simd], &self.waves);
        let rank = |it: usize| waves[it].as_ref().map(|it| (Reverse(it.priority), it.age));
        simd.candidates.retain(|it| it.wave != index);
        let position = (simd.candidates).partition_point(|it| rank(it.wave) <= rank(index));
        simd.candidates.insert(position, candidate);
        simd.choose();
    }

    fn start_workgroup(&mut self, slot: usize, now: f64) {
        let (launch, number) = (self.launch, self.started);
        let count = launch.samples.len() as u64;
        // Fewer workgroups than samples take evenly spaced ones.
        let sample = (number * count / self.played.min(count) % count) as usize;
        let (workgroup, place) = (&launch.samples[sample], &mut self.slots[slot]);
        let position = number * self.timing.processors.0 as u64;
        (place.sample, place.running) = (sample, workgroup.waves.len());
        place.footprint.start(workgroup, position, &launch.reuse);
        let width = launch.placement.simds;
        let first = slot % (SIMDS / width) * width;
        for (index, steps) in (slot * workgroup.waves.len()..).zip(&workgroup.waves) {
            let mut wave = Wave::new(steps, now + self.timing.workgroup_start.0);
            let emptiest = (first..first + width).min_by_key(|it| self.simds[*it].candidates.len());
            (wave.slot, wave.simd, wave.age) = (slot, emptiest.unwrap_or(first), number);
            self.waves[index] = Some(Box::new(wave));
            self.enter(index);
        }
        self.started += 1;
    }

    fn release_if_all_arrived(&mut self, slot: usize, now: f64) {
        if self.slots[slot].arrived.len() < self.slots[slot].running {
            return;
        }
        let release = now + self.timing.barrier.0;
        while let Some(index) = self.slots[slot].arrived.pop() {
            let wave = self.wave(index);
            (wave.ready, wave.delay.0) = (release, Cause::Barrier);
            self.enter(index);
        }
    }

    fn end_wave(&mut self, index: usize, now: f64) {
        let wave = self.waves[index].take().expect("it is running");
        let simd = &mut self.simds[wave.simd];
        simd.candidates.retain(|it| it.wave != index);
        simd.choose();
        self.end = self.end.max(now);
        self.slots[wave.slot].running -= 1;
        match self.slots[wave.slot].running {
            1.. => self.release_if_all_arrived(wave.slot, now),
            0 if self.started < self.played => self.start_workgroup(wave.slot, now),
            0 => _ = self.pace.get_or_insert(self.steps as f64 / now),
        }
    }

    /// Returns when the access is done.
    fn access_lds(&mut self, index: usize, op: &Op, now: f64) -> f64 {
        let (timing, wave_size) = (self.timing, self.launch.kernel.usage.wave_size);
        let wave = self.waves[index].as_mut().expect("it is running");
        // An exchange between lanes has no addresses.
        let rounds = f64::from(wave.steps[0].max(wave_size / 32));
        wave.steps = &wave.steps[1..];
        let (simd, units) = (&mut self.simds[wave.simd], self.banks.len());
        // A workgroup's memory lies in the banks of one compute unit, also in WGP mode.
        let banks = &mut self.banks[wave.slot % units];
        let taken = now.max(banks.free);
        let served = banks.serve(now, rounds * timing.lds_round.0 * self.lds_factor);
        // The path is held until the banks answer, since accesses return in their order.
        let start = now.max(simd.lds_path.free);
        let done = served.max(start.max(taken) + op.cost.busy * self.lds_factor);
        simd.lds_path.serve(start, done - start);
        simd.enqueue(Unit::Lds, done, timing.queue_length.0 as usize);
        done + timing.lds_latency.0
    }

    fn access_memory(&mut self, index: usize, op: &Op, now: f64) -> f64 {
        let (timing, units) = (self.timing, self.first_caches.len());
        let wave = self.waves[index].as_mut().expect("it is running");
        let (lines, rest) = wave.steps[1..].split_at(wave.steps[0] as usize);
        wave.steps = rest;
        let (cache, taken, latency) = match op.cost.unit {
            Unit::Memory => {
                let cache = wave.simd * units / SIMDS;
                let cycles = op.cost.busy.max(lines.len() as f64 * timing.l0_line.0);
                let taken = self.first_caches[cache].serve(now, cycles);
                self.simds[wave.simd].enqueue(Unit::Memory, taken, timing.queue_length.0 as usize);
                (cache, taken, timing.l0_latency.0)
            }
            _ => (units, now, timing.scalar_cache_latency.0),
        };
        let slot = &mut self.slots[wave.slot];
        let (sample, mut done) = (&self.launch.samples[slot.sample], taken + latency);
        for line in lines.iter().map(|it| *it as usize) {
            let workgroup = (sample, &mut slot.footprint);
            let mut arrival = self.memory.access((cache, taken), workgroup, line);
            if sample.lines[line].stream.is_store() {
                wave.stored = wave.stored.max(arrival);
                arrival += timing.store_latency.0;
            }
            done = done.max(arrival);
        }
        self.end = self.end.max(done);
        done
    }

    /// Takes the unit, and lays the SIMD's cycles up to the end of the instruction to their causes.
    fn occupy(&mut self, simd: usize, candidate: Candidate, now: f64) {
        let wave = self.waves[candidate.wave].as_ref().expect("it is running");
        let (index, issue, simd) = (wave.op(), self.timing.issue.0, &mut self.simds[simd]);
        let (cause, blamed) = match candidate.unit {
            Unit::Lds if now > candidate.ready => (Cause::Lds, index),
            Unit::Memory if now > candidate.ready => (Cause::Memory, index),
            _ => wave.delay,
        };
        *self.spent[blamed].lost_to(cause) += (now - simd.active).max(0.0);
        let busy = match candidate.unit {
            Unit::Lds | Unit::Memory | Unit::None => issue,
            _ => self.ops[index].cost.busy,
        };
        self.spent[index].executing += (now + busy - simd.active.max(now)).max(0.0);
        simd.active = simd.active.max(now + busy);
        if candidate.unit != Unit::None {
            simd.free[candidate.unit as usize] = now + busy;
        }
        if matches!(candidate.unit, Unit::Matrix | Unit::Transcendental) {
            let vector = &mut simd.free[Unit::Vector as usize];
            *vector = vector.max(now) + issue;
        }
        self.issues[index] += 1.0;
        self.steps += 1;
    }

    fn issue(&mut self, simd: usize) {
        let (now, position) = self.simds[simd].next;
        let candidate = self.simds[simd].candidates[position];
        self.occupy(simd, candidate, now);
        let (index, timing, ops) = (candidate.wave, self.timing, self.ops);
        let wave = self.wave(index);
        let (number, is_taken) = (wave.op(), wave.steps[0] & TAKEN != 0);
        let op = &ops[number];
        wave.steps = &wave.steps[1..];
        (wave.ready, wave.delay) = (now + timing.issue.0, (Cause::Dependence, number));
        match op.kind {
            Kind::Branch if is_taken => wave.ready = now + timing.taken_branch.0,
            Kind::Branch => wave.ready = now + timing.branch.0,
            Kind::Access(counter) => {
                let done = match counter {
                    Counter::Lds => self.access_lds(index, op, now),
                    _ => self.access_memory(index, op, now),
                };
                self.wave(index).count(counter, done, number);
            }
            Kind::Priority(priority) => {
                wave.priority = priority;
                return self.enter(index);
            }
            Kind::Barrier => {
                let slot = wave.slot;
                self.simds[simd].candidates[position].ready = f64::INFINITY;
                self.simds[simd].choose();
                self.slots[slot].arrived.push(index);
                return self.release_if_all_arrived(slot, now);
            }
            Kind::End => return self.end_wave(index, now),
            _ if op.cost.unit == Unit::None => wave.ready = now + op.cost.busy,
            _ => wave.write(op, now + op.cost.latency),
        }
        self.simds[simd].candidates[position] = self.prepare(index);
        self.simds[simd].choose();
    }

    /// Adds the rounds that were left out, at the pace of those that were played.
    fn conclude(self) -> Replayed {
        let own = self.launch.placement.own;
        let steps = match own > self.played {
            true => own as f64 * mean_steps(&self.launch.samples),
            false => self.steps as f64,
        };
        let scale = steps / self.steps as f64;
        let most =
            |servers: &[Server]| servers.iter().map(|it| it.busy).fold(0.0, f64::max) * scale;
        let paths = Vec::from_iter(self.simds.iter().map(|it| it.lds_path));
        let lds = most(&self.banks).max(most(&paths));
        let caches = most(&self.first_caches).max(most(&self.memory.servers[..2]));
        let bytes_per_cycle = self.timing.dram_gb_s.0 / self.timing.clock_ghz.0;
        let dram =
            (self.launch.reuse.dram_bytes / bytes_per_cycle).max(most(&self.memory.servers[2..]));
        let left_out = (steps - self.steps as f64) / self.pace.unwrap_or(1.0);
        let cycles = (self.end + left_out).max(dram).max(caches).max(lds);
        let mut all = Cycles::default();
        self.spent.iter().for_each(|it| all += *it);
        // The lost cycles fill what the others leave, but for those after a SIMD's last instruction.
        // A SIMD that never has a wave says nothing of where the time goes.
        let used = self.simds.iter().filter(|it| it.active > 0.0).count() as f64;
        let per_simd = scale / used;
        let idle = self.end * used - all.total();
        let room = (cycles - all.executing * per_simd - idle.max(0.0) / used).max(0.0);
        let spent = self.spent.iter().map(|it| Cycles {
            executing: it.executing * per_simd,
            ..it.times(room / all.lost())
        });
        Replayed {
            cycles,
            ops: spent.collect(),
            issues: Vec::from_iter(self.issues.iter().map(|it| it * (scale / SIMDS as f64))),
            lds,
            caches,
            dram,
        }
    }
}

/// A launch takes at least as long as its straggler does alone.
pub fn replay(launch: &Sampled, ops: &[Op], timing: &Timing) -> Replayed {
    let mut all = play(launch, ops, timing);
    let alone = launch.straggler.as_ref().map(|it| play(it, ops, timing));
    if let Some(alone) = alone.filter(|it| it.cycles > all.cycles) {
        (all.cycles, all.ops) = (alone.cycles, alone.ops);
    }
    all
}

fn play(launch: &Sampled, ops: &[Op], timing: &Timing) -> Replayed {
    let mut processor = Processor::new(launch, ops, timing);
    for slot in 0..processor.slots.len().min(processor.played as usize) {
        processor.start_workgroup(slot, 0.0);
    }
    processor.simds.iter_mut().for_each(Simd::choose);
    loop {
        let time = |simd: usize| processor.simds[simd].next.0;
        let first = (1..SIMDS).fold(0, |a, b| if time(b) < time(a) { b } else { a });
        if time(first).is_infinite() {
            return processor.conclude();
        }
        processor.issue(first);
    }
}

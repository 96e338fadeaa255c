//! The first caches of one processor, and its share of what lies behind them.

use crate::{
    records::LINE_BYTES,
    reuse::{Level, Reuse},
    workgroup::{Workgroup, mix},
};
use loom_processors::timing::Timing;

const WAYS: usize = 8;
const LINE: f64 = LINE_BYTES as f64;

/// Something that serves requests in their order.
#[derive(Clone, Copy, Default)]
pub struct Server {
    pub free: f64,
    /// All the cycles that it has worked.
    pub busy: f64,
}

impl Server {
    /// Returns when the request is done.
    pub fn serve(&mut self, now: f64, cycles: f64) -> f64 {
        self.free = self.free.max(now) + cycles;
        self.busy += cycles;
        self.free
    }
}

#[derive(Clone, Copy, Default)]
struct Way {
    tag: u64,
    arrival: f64,
}

/// Each set has its newest line first. A hash chooses the set, since the real choice is not known.
struct Cache(Vec<[Way; WAYS]>);

impl Cache {
    /// Makes the line the newest of its set, and tells whether it was there.
    fn touch(&mut self, tag: u64) -> (&mut Way, bool) {
        let index = ((tag >> 32) * self.0.len() as u64) >> 32;
        let set = &mut self.0[index as usize];
        let found = set.iter().position(|it| it.tag == tag);
        set[..=found.unwrap_or(WAYS - 1)].rotate_right(1);
        set[0].tag = tag;
        (&mut set[0], found.is_some())
    }
}

#[derive(Clone, Copy)]
struct Visit {
    /// [`Memory::fetched`] at that time.
    fetched: f64,
    arrival: f64,
}

/// What a resident workgroup has touched.
#[derive(Default)]
pub struct Footprint {
    /// For each stream.
    salts: Vec<u64>,
    /// For each line.
    visits: Vec<Option<Visit>>,
}

impl Footprint {
    /// That of the workgroup at `position` in the order of dispatch, which behaves as `sample` did.
    pub fn start(&mut self, sample: &Workgroup, position: u64, reuse: &Reuse) {
        self.salts.clear();
        (self.salts).extend(reuse.supplies.iter().map(|it| it.salt(position)));
        self.visits.clear();
        self.visits.resize(sample.lines.len(), None);
    }
}

pub struct Memory<'a> {
    timing: &'a Timing,
    reuse: &'a Reuse,
    /// The processor's part of the launch, and so of all that processors share.
    share: f64,
    /// For each compute unit, and then for scalar loads.
    caches: Vec<Cache>,
    /// For each [`Level`].
    pub servers: [Server; 3],
    line_cycles: [f64; 3],
    latencies: [f64; 3],
    /// The bytes that this processor has brought into L2.
    fetched: f64,
}

impl<'a> Memory<'a> {
    pub fn new(timing: &'a Timing, reuse: &'a Reuse, share: f64, caches: usize) -> Self {
        let sets = (timing.l0_bytes.0 / LINE) as usize / WAYS;
        let shared = |gb_s: f64| LINE * timing.clock_ghz.0 / (gb_s * share);
        let latencies = [
            timing.l2_latency,
            timing.last_cache_latency,
            timing.dram_latency,
        ];
        Self {
            timing,
            reuse,
            share,
            caches: Vec::from_iter((0..caches).map(|_| Cache(vec![<_>::default(); sets]))),
            servers: <_>::default(),
            line_cycles: [
                LINE / timing.l2_bytes_per_cycle.0,
                shared(timing.last_cache_gb_s.0),
                shared(timing.dram_gb_s.0),
            ],
            latencies: latencies.map(|it| it.0),
            fetched: 0.0,
        }
    }

    /// When a line has been through the queues, and its latency after that: both are means over the
    /// levels that it may come from.
    fn fetch(&mut self, now: f64, waits: [f64; 3], traffic: [f64; 3]) -> (f64, f64) {
        let near = self.servers[0].serve(now, self.line_cycles[0]);
        let (mut queued, mut latency) = (0.0, 0.0);
        for level in (0..3).filter(|it| waits[*it] > 0.0) {
            let cycles = traffic[level] * self.line_cycles[level];
            let served = match level {
                0 => near,
                _ => self.servers[level].serve(now, cycles).max(near),
            };
            queued += waits[level] * (served - now);
            latency += waits[level] * self.latencies[level];
        }
        self.fetched += LINE * (traffic[1] + traffic[2]);
        (now + queued, latency)
    }

    /// When the line is in the cache, if it is loaded, or when L2 has taken it, if it is stored.
    pub fn access(
        &mut self,
        (cache, now): (usize, f64),
        (sample, footprint): (&Workgroup, &mut Footprint),
        number: usize,
    ) -> f64 {
        let line = &sample.lines[number];
        let tag = mix(line.key, footprint.salts[line.stream.0]);
        let is_store = line.stream.is_store();
        if !is_store && let (way, true) = self.caches[cache].touch(tag) {
            return way.arrival;
        }
        let (supply, visit) = (
            &self.reuse.supplies[line.stream.0],
            footprint.visits[number],
        );
        let (queued, latency) = match visit {
            None => self.fetch(now, supply.waits, supply.traffic),
            Some(visit) => {
                let level = Level::after((self.fetched - visit.fetched) / self.share, self.timing);
                let mut waits = [0.0; 3];
                waits[level as usize] = 1.0;
                let together: f64 = supply.traffic.iter().sum();
                self.fetch(now, waits, waits.map(|it| it * together))
            }
        };
        let arrival = match is_store {
            true => queued,
            false => (queued + latency).max(visit.map_or(0.0, |it| it.arrival)),
        };
        let fetched = self.fetched;
        footprint.visits[number] = Some(Visit { fetched, arrival });
        if !is_store {
            self.caches[cache].touch(tag).0.arrival = arrival;
        }
        arrival
    }
}

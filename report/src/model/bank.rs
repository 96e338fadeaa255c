//! How the banks of workgroup memory serve the lanes of one instruction.

use super::lanes::{Active, Lanes, Proof};
use loom_processors::amd::{Banks, Gpu};

pub const BANKS: usize = 32;
pub const WORD_BYTES: i64 = 4;

const CALIBRATED: &str = "silicon-calibrated-vendor-model";
const DOCUMENTED: &str = "public-vendor-documentation";
pub const UNVALIDATED: &str = "vendor-software-model-unvalidated";
/// Why a processor has no model at all.
pub const NO_MODEL: &str = "target-model-unavailable";

/// Which requests for one word are served together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    CoalesceReads,
    CombineDisjointWrites,
    CountEach,
}

impl Policy {
    pub fn name(self) -> &'static str {
        match self {
            Self::CoalesceReads => "coalesce-identical-reads",
            Self::CombineDisjointWrites => "combine-disjoint-writes",
            Self::CountEach => "count-each",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Model {
    pub key: String,
    pub revision: &'static str,
    pub evidence: &'static str,
    pub policy: Policy,
    pub wave_size: u32,
    pub packet_bytes: i64,
    /// The groups of lanes that are served together.
    pub phases: Vec<Vec<usize>>,
}

/// The rounds of one instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Service {
    pub phase_rounds: Vec<u64>,
    /// How many positions of the base within a word were evaluated.
    pub residues: usize,
}

impl Service {
    pub fn required(&self) -> u64 {
        self.phase_rounds.iter().sum()
    }

    pub fn uncontended(&self) -> u64 {
        self.phase_rounds.iter().filter(|it| **it > 0).count() as u64
    }

    pub fn extra(&self) -> u64 {
        self.required() - self.uncontended()
    }

    pub fn multiplicity(&self) -> u64 {
        self.phase_rounds.iter().copied().max().unwrap_or(0)
    }
}

fn phases(wave_size: u32, lanes: usize, is_wide_read: bool) -> Vec<Vec<usize>> {
    let wave = 0..wave_size as usize;
    if !is_wide_read {
        return wave
            .step_by(lanes)
            .map(|first| (first..first + lanes).collect())
            .collect();
    }
    let pairs = wave.step_by(32).flat_map(|half| {
        [[0, 20], [4, 16], [8, 28], [12, 24]].map(|pair| pair.map(|it| it + half))
    });
    pairs
        .map(|pair| {
            pair.into_iter()
                .flat_map(|first| first..first + 4)
                .collect()
        })
        .collect()
}

impl Model {
    /// The model of an instruction, such as `ds_read_b128`, or else why there is none.
    pub fn of(processor: &str, wave_size: u32, packet: &str) -> Proof<Self> {
        let known =
            Gpu::find(processor).and_then(|gpu| Some((gpu.banks?, gpu.processor.subgroup_sizes)));
        let (banks, wave_sizes) = known.ok_or(NO_MODEL)?;
        let (name, evidence) = match banks {
            Banks::Calibrated => (processor, CALIBRATED),
            Banks::Documented => ("cdna3", DOCUMENTED),
            Banks::Unvalidated => (processor, UNVALIDATED),
        };
        let lacking = Err("packet-wave-model-unavailable");
        let (packet_bytes, direction) = match packet {
            "ds_read_u16" => (2, "read"),
            "ds_load_u16_d16" if wave_sizes.len() > 1 => (2, "d16-low.read"),
            "ds_load_u16_d16_hi" if wave_sizes.len() > 1 => (2, "d16-high.read"),
            "ds_read_b32" => (4, "read"),
            "ds_read_b64" => (8, "read"),
            "ds_read_b128" => (16, "read"),
            "ds_write_b16" => (2, "write"),
            "ds_write_b32" => (4, "write"),
            "ds_write_b64" => (8, "write"),
            "ds_write_b128" => (16, "write"),
            _ => return lacking,
        };
        if !wave_sizes.contains(&wave_size) || (evidence != CALIBRATED && packet_bytes != 16) {
            return lacking;
        }
        if evidence == UNVALIDATED {
            return Ok(Self {
                key: format!("amdgpu.lds.wave32.b128.quad-phases.{direction}.count-each"),
                revision: "rocm-libraries LDSModel.cpp at a7e3879c8847",
                evidence,
                policy: Policy::CountEach,
                wave_size,
                packet_bytes,
                phases: phases(wave_size, 4, false),
            });
        }
        let policy = match (direction, packet_bytes) {
            ("write", 2) => Policy::CombineDisjointWrites,
            ("write", _) => Policy::CountEach,
            _ => Policy::CoalesceReads,
        };
        let is_wide_read = packet_bytes == 16 && policy == Policy::CoalesceReads;
        Ok(Self {
            key: format!(
                "amdgpu.lds.{name}.wave{wave_size}.b{}.{direction}.{}",
                8 * packet_bytes,
                policy.name()
            ),
            revision: match packet_bytes {
                16 => "AMD LDS bank-conflict article, 2025-07-25",
                _ => "ROCm programming guide 7.2.3, section 6.3.3",
            },
            evidence,
            policy,
            wave_size,
            packet_bytes,
            phases: phases(
                wave_size,
                (128 / packet_bytes).min(32) as usize,
                is_wide_read,
            ),
        })
    }

    /// The model of a plain access of 1 to 16 bytes, on a processor that may have none of its own.
    pub fn plain(wave_size: u32, bytes: i64, is_write: bool) -> Self {
        let packet_bytes = (bytes as u64).next_power_of_two() as i64;
        let lanes = (128 / packet_bytes).min(32) as usize;
        Self {
            key: String::new(),
            revision: "",
            evidence: UNVALIDATED,
            policy: match (is_write, bytes < WORD_BYTES) {
                (false, _) => Policy::CoalesceReads,
                (true, true) => Policy::CombineDisjointWrites,
                (true, false) => Policy::CountEach,
            },
            wave_size,
            packet_bytes: bytes,
            phases: phases(wave_size, lanes, packet_bytes == 16 && !is_write),
        }
    }

    /// The rounds of each phase, for the byte addresses of one wave.
    pub fn rounds(&self, addresses: &[i64], active: Active) -> Vec<u64> {
        let phase_rounds = |lanes: &Vec<usize>| {
            let starts = lanes
                .iter()
                .filter(|lane| active.has(**lane))
                .map(|lane| addresses[*lane]);
            let parts = starts.flat_map(|start| {
                (0..self.packet_bytes)
                    .step_by(WORD_BYTES as usize)
                    .map(move |byte| start.wrapping_add(byte))
            });
            let mut requests: Vec<_> = parts.collect();
            requests.sort_unstable();
            let word = |address: &i64| address.div_euclid(WORD_BYTES);
            let mut banks = [0; BANKS];
            for same_word in requests.chunk_by(|a, b| word(a) == word(b)) {
                banks[word(&same_word[0]).rem_euclid(BANKS as i64) as usize] += match self.policy {
                    Policy::CoalesceReads => 1,
                    Policy::CountEach => same_word.len(),
                    Policy::CombineDisjointWrites => same_word
                        .chunk_by(|a, b| a == b)
                        .map(<[_]>::len)
                        .max()
                        .unwrap_or(0),
                }
                    as u64;
            }
            banks.into_iter().max().unwrap_or(0)
        };
        self.phases.iter().map(phase_rounds).collect()
    }

    /// The service that holds in every wave, whatever the shared part of the address is, and
    /// whichever of `starts` the instruction adds to it.
    pub fn prove(&self, address: &Lanes, starts: &[i64], active: Active) -> Proof<Service> {
        let waves = || address.known.chunks(self.wave_size as usize);
        let is_aligned = |start: &i64| {
            let mut all = waves().flat_map(|wave| active.lanes().map(|lane| wave[lane]));
            all.all(|it| it.wrapping_add(*start) % self.packet_bytes == 0)
        };
        if !address.multiple.is_multiple_of(self.packet_bytes as u64)
            || !starts.iter().all(is_aligned)
        {
            return Err("address-packet-alignment-unproven");
        }
        // A move by whole words only rotates the banks.
        let shifts: &[i64] = if address.multiple.is_multiple_of(WORD_BYTES as u64) {
            &[0]
        } else {
            &[0, 2]
        };
        let residues = starts.iter().flat_map(|start| {
            shifts
                .iter()
                .map(move |shift| (start % WORD_BYTES + shift).rem_euclid(WORD_BYTES))
        });
        let mut residues: Vec<_> = residues.collect();
        residues.sort_unstable();
        residues.dedup();

        let at_residue = |residue: &i64| {
            let moved = address.shifted(*residue);
            let profiles = moved
                .known
                .chunks(self.wave_size as usize)
                .map(|wave| Ok(self.rounds(wave, active)));
            unanimous(profiles, "address-wave-profiles-differ")
        };
        Ok(Service {
            phase_rounds: unanimous(
                residues.iter().map(at_residue),
                "address-base-residue-unproven",
            )?,
            residues: residues.len(),
        })
    }
}

/// The one value of all `items`.
pub(crate) fn unanimous<T: PartialEq>(
    mut items: impl Iterator<Item = Proof<T>>,
    disagreement: &'static str,
) -> Proof<T> {
    let first = items.next().unwrap_or(Err(disagreement))?;
    for item in items {
        if item? != first {
            return Err(disagreement);
        }
    }
    Ok(first)
}

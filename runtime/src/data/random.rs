//! The random numbers of checks. The language fixes every bit of them.

/// The finalizer of SplitMix64.
fn mix(z: u64) -> u64 {
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

/// xoroshiro128**, seeded through SplitMix64.
pub(crate) struct Stream(u64, u64);

impl Stream {
    pub fn new(seed: u64) -> Self {
        const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
        let word = |n: u64| mix(seed.wrapping_add(GOLDEN.wrapping_mul(n)));
        match (word(1), word(2)) {
            (0, 0) => Self(1, 0),
            (a, b) => Self(a, b),
        }
    }

    #[inline]
    pub fn word(&mut self) -> u64 {
        let Self(a, b) = *self;
        let t = a ^ b;
        *self = Self(a.rotate_left(24) ^ t ^ (t << 16), t.rotate_left(37));
        a.wrapping_mul(5).rotate_left(7).wrapping_mul(9)
    }

    /// A number from 0 up to but not including 1.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        (self.word() >> 11) as f64 / (1u64 << 53) as f64
    }
}

/// The value of a `check.entropy`: a node in a tree of independent streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entropy {
    pub low: u64,
    pub high: u64,
}

/// Separates one use of `mix` from the others.
fn tag(word: &[u8; 8]) -> u64 {
    u64::from_be_bytes(*word)
}

impl Entropy {
    pub fn root(seed: u64) -> Self {
        Self {
            low: mix(seed ^ tag(b"ROOTLOOM")),
            high: mix(seed ^ tag(b"moolTOOR")),
        }
    }

    fn keys(self) -> (u64, u64) {
        let Self { low, high } = self;
        (low ^ high.rotate_left(17), high ^ low.rotate_left(41))
    }

    pub fn fork(self, name: &str) -> Self {
        let hash = |key: u64| {
            let start = key ^ mix(name.len() as u64 ^ tag(b"NAMEDLOO"));
            let step = |state: u64, byte| (state ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
            mix(name.bytes().fold(start, step))
        };
        let (p, q) = self.keys();
        Self {
            low: hash(p ^ tag(b"FORKLOOM")),
            high: hash(q ^ tag(b"moolKROF")),
        }
    }

    pub fn at(self, ordinal: u64) -> Self {
        let (p, q) = self.keys();
        Self {
            low: mix(p ^ mix(ordinal ^ tag(b"ORDINAL0"))),
            high: mix(q ^ mix(ordinal ^ tag(b"1LANIDRO"))),
        }
    }

    pub fn read(self, ordinal: u64) -> u64 {
        let Self { low, high } = self.at(ordinal);
        mix(low ^ high.rotate_left(23) ^ tag(b"READLOOM"))
    }
}

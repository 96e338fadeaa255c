//! A small seeded generator (SplitMix64).

pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        z ^ (z >> 31)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// A signed number of this width: mostly small or round, and often near a limit.
    pub fn integer(&mut self, bits: u32) -> i64 {
        let value = match self.below(8) {
            0 => (i64::MAX >> (64 - bits)).wrapping_add(self.below(7) as i64 - 3),
            1 => self.next() as i64,
            2 => 1 << self.below(8),
            3 => -(self.below(9) as i64),
            _ => self.below(40) as i64,
        };
        value << (64 - bits) >> (64 - bits)
    }
}

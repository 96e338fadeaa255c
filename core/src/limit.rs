//! A limit of `docs/limits.md`, and its message.

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// What messages and the manual call it.
    pub name: &'static str,
    pub most: u64,
    unit: &'static str,
}

pub const fn limit(name: &'static str, most: u64, unit: &'static str) -> Limit {
    Limit { name, most, unit }
}

impl Limit {
    /// The message of a refusal. `excess` says what is too large.
    pub fn exceeded(self, excess: impl std::fmt::Display) -> String {
        let Self { name, most, unit } = self;
        format!("{excess}; the limit on {name} is {most} {unit}")
    }
}

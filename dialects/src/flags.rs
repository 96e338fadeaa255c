//! The flags that follow an op's name, as in `scalar.mulf<nnan|nsz>`.

use std::{fmt, ops::BitOr};

/// A set of flags. `fast` is read as the seven that it stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u32);

/// In canonical order, which is also the order of the bits.
const NAMES: [&str; 17] = [
    "reassoc",
    "nnan",
    "ninf",
    "nsz",
    "arcp",
    "contract",
    "afn",
    "preserve",
    "nsw",
    "nuw",
    "daz",
    "ftz",
    "volatile",
    "root_in_bounds",
    "saturate",
    "noftz",
    "type_disjoint",
];

impl Flags {
    pub const NONE: Self = Self(0);
    pub const REASSOC: Self = Self(1);
    pub const NNAN: Self = Self(1 << 1);
    pub const NINF: Self = Self(1 << 2);
    pub const NSZ: Self = Self(1 << 3);
    pub const ARCP: Self = Self(1 << 4);
    pub const CONTRACT: Self = Self(1 << 5);
    pub const AFN: Self = Self(1 << 6);
    pub const FAST: Self = Self((1 << 7) - 1);
    pub const PRESERVE: Self = Self(1 << 7);
    pub const NSW: Self = Self(1 << 8);
    pub const NUW: Self = Self(1 << 9);
    pub const DAZ: Self = Self(1 << 10);
    pub const FTZ: Self = Self(1 << 11);
    pub const VOLATILE: Self = Self(1 << 12);
    pub const ROOT_IN_BOUNDS: Self = Self(1 << 13);
    pub const SATURATE: Self = Self(1 << 14);
    pub const NOFTZ: Self = Self(1 << 15);

    /// Reads words joined by `|`. `None` if one is not a flag.
    pub fn parse(text: &str) -> Option<Self> {
        text.split('|').try_fold(Self::NONE, |flags, word| {
            let bit = || Some(Self(1 << NAMES.iter().position(|name| *name == word)?));
            Some(flags | if word == "fast" { Self::FAST } else { bit()? })
        })
    }

    /// Whether all of `wanted` are set.
    pub fn has(self, wanted: Self) -> bool {
        self.0 & wanted.0 == wanted.0
    }

    pub fn only(self, kept: Self) -> Self {
        Self(self.0 & kept.0)
    }

    pub fn without(self, dropped: Self) -> Self {
        Self(self.0 & !dropped.0)
    }

    pub fn words(self) -> impl Iterator<Item = &'static str> {
        (NAMES.into_iter().enumerate())
            .filter_map(move |(bit, name)| self.has(Self(1 << bit)).then_some(name))
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Display for Flags {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.words().collect::<Vec<_>>().join("|"))
    }
}

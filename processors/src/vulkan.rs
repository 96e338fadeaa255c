//! Vulkan devices. There are too many for a table, so a processor is [`BASE`] and a set of facts, as in
//! `vulkan1.3+bda+subgroup32+fma32`. Code relies on the facts that its target names, and on no others.

use crate::{MatrixUnit, Processor};
use std::{
    collections::HashMap,
    fmt,
    sync::{LazyLock, Mutex, PoisonError},
};

/// What `spirv.target` records call every such processor.
pub const RECORD: &str = "vulkan1_3";

/// What a fact's name starts with where a program asks for it, as in `target.def<vulkan-dot>`.
const PREFIX: &str = "vulkan-";

/// The amounts of workgroup memory that devices have.
pub const WORKGROUP_TIERS: [u64; 4] = [16 << 10, 32 << 10, 48 << 10, 64 << 10];

/// Vulkan 1.3 with buffer device addresses, of which nothing else is known.
pub static BASE: Processor = Processor {
    name: "vulkan1.3+bda",
    satisfies: &[RECORD],
    subgroup_sizes: &[32, 64, 16, 8],
    workgroup_bytes: 64 << 10,
    matrix: Some(MatrixUnit::Cooperative),
    borrows_layouts: true,
    has_wgp_mode: false,
};

/// The elements of the factors and the sums of a cooperative matrix product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Elements {
    HalvesToSingles,
    Halves,
    SignedBytes,
}

/// Something that a device may have. Floats go by their widths in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// A kernel can have full subgroups of this size, with ballots and shuffles.
    Subgroup(u32),
    /// `VK_KHR_shader_maximal_reconvergence`
    Reconvergence,
    /// At least this much workgroup memory.
    Shared(u64),
    /// `VK_KHR_workgroup_memory_explicit_layout`, with accesses of 8 and 16 bits.
    Layout,
    /// `Fma` rounds once.
    Fma(u32),
    /// It can be told to keep subnormals.
    Denorm(u32),
    /// Arithmetic in `f64`.
    Doubles,
    /// Dot products of packed bytes.
    Dot,
    /// Atomic sums of `f32` in buffers.
    AtomicAdd,
    /// Cooperative matrices of m, n and k.
    Matrix([i64; 3], Elements),
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Subgroup(lanes) => write!(f, "subgroup{lanes}"),
            Self::Reconvergence => f.write_str("reconvergence"),
            Self::Shared(bytes) => write!(f, "shared{}k", bytes >> 10),
            Self::Layout => f.write_str("layout"),
            Self::Fma(bits) => write!(f, "fma{bits}"),
            Self::Denorm(bits) => write!(f, "denorm{bits}"),
            Self::Doubles => f.write_str("f64"),
            Self::Dot => f.write_str("dot"),
            Self::AtomicAdd => f.write_str("atomicadd"),
            Self::Matrix([m, n, k], elements) => {
                let types = ["f16-f32", "f16-f16", "i8-i32"][elements as usize];
                write!(f, "mma{m}x{n}x{k}-{types}")
            }
        }
    }
}

/// Every fact, in the order in which a target spells them, with the name by which a program asks for it.
static FACTS: LazyLock<Vec<(Fact, String)>> = LazyLock::new(|| {
    use {Elements::*, Fact::*};
    let mut facts = Vec::from([8, 16, 32, 64].map(Subgroup));
    facts.push(Reconvergence);
    facts.extend(WORKGROUP_TIERS.map(Shared));
    facts.push(Layout);
    facts.extend([16, 32, 64].map(Fma));
    facts.extend([16, 32, 64].map(Denorm));
    facts.extend([Doubles, Dot, AtomicAdd]);
    for shape in [[8, 8, 8], [8, 8, 16], [16, 8, 16], [16, 16, 16]] {
        facts.extend([HalvesToSingles, Halves].map(|it| Matrix(shape, it)));
    }
    let deep = [[8, 8, 32], [16, 8, 32], [16, 16, 32]];
    let shapes = [[8, 8, 8], [16, 16, 16]].into_iter().chain(deep);
    facts.extend(shapes.map(|it| Matrix(it, SignedBytes)));
    Vec::from_iter(facts.into_iter().map(|it| (it, format!("{PREFIX}{it}"))))
});

/// The names by which programs ask for these processors and their facts.
pub fn names() -> impl Iterator<Item = &'static str> {
    std::iter::once(RECORD).chain(FACTS.iter().map(|it| it.1.as_str()))
}

/// The spelling of each fact in a target.
pub fn spellings() -> impl Iterator<Item = &'static str> {
    FACTS.iter().map(|it| &it.1[PREFIX.len()..])
}

/// What is known of a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Facts(u64);

impl Facts {
    fn bit(fact: Fact) -> u64 {
        (FACTS.iter().position(|it| it.0 == fact)).map_or(0, |it| 1 << it)
    }

    /// Those for which `holds` does.
    pub fn matching(mut holds: impl FnMut(Fact) -> bool) -> Self {
        let all = FACTS.iter().map(|it| it.0);
        all.filter(|it| holds(*it)).fold(Self(0), Self::with)
    }

    fn with(self, fact: Fact) -> Self {
        let implied = WORKGROUP_TIERS.into_iter().filter(|tier| match fact {
            Fact::Shared(bytes) => *tier < bytes,
            _ => false,
        });
        let bits = implied.map(Fact::Shared).chain([fact]).map(Self::bit);
        Self(bits.fold(self.0, |all, bit| all | bit))
    }

    pub fn has(self, fact: Fact) -> bool {
        self.0 & Self::bit(fact) != 0
    }

    fn rows(self) -> impl Iterator<Item = &'static (Fact, String)> {
        FACTS.iter().filter(move |it| self.has(it.0))
    }

    /// Those that `device` lacks. Workgroup memory is not among them, since a kernel says what it uses.
    pub fn missing_in(self, device: Self) -> Vec<Fact> {
        let facts = self.rows().map(|it| it.0);
        Vec::from_iter(facts.filter(|it| !device.has(*it) && !matches!(it, Fact::Shared(_))))
    }

    /// `None` if nothing says how much there is.
    pub fn workgroup_bytes(self) -> Option<u64> {
        (WORKGROUP_TIERS.into_iter()).rfind(|it| self.has(Fact::Shared(*it)))
    }

    /// Reads the name of a processor. `None` if it is no Vulkan device's, and an error has the word that
    /// is no fact.
    pub fn parse(name: &str) -> Option<Result<Self, &str>> {
        let mut words = name.strip_prefix(BASE.name)?.split('+');
        words.next().filter(|it| it.is_empty())?;
        Some(words.try_fold(Self(0), |facts, word| {
            let row = FACTS.iter().zip(spellings()).find(|it| it.1 == word);
            row.map(|it| facts.with(it.0.0)).ok_or(word)
        }))
    }

    /// Another family's processor has none.
    pub fn of(processor: &Processor) -> Self {
        (Self::parse(processor.name).and_then(Result::ok)).unwrap_or_default()
    }

    /// Each set of facts has one, which lasts as long as the process.
    pub fn processor(self) -> &'static Processor {
        static MADE: LazyLock<Mutex<HashMap<Facts, &Processor>>> =
            LazyLock::new(|| HashMap::from([(Facts(0), &BASE)]).into());
        let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
        made.entry(self).or_insert_with(|| {
            let names = self.rows().map(|it| it.1.as_str());
            Box::leak(Box::new(Processor {
                name: self.to_string().leak(),
                satisfies: Vec::from_iter([BASE.name, RECORD].into_iter().chain(names)).leak(),
                workgroup_bytes: self.workgroup_bytes().unwrap_or(BASE.workgroup_bytes),
                ..BASE
            }))
        })
    }
}

/// The name of the processor.
impl fmt::Display for Facts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(BASE.name)?;
        self.rows().try_for_each(|(fact, _)| match fact {
            Fact::Shared(bytes) if Some(*bytes) != self.workgroup_bytes() => Ok(()),
            _ => write!(f, "+{fact}"),
        })
    }
}

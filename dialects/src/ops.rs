//! The table of ops, generated from `ods/`.

include!(concat!(env!("OUT_DIR"), "/tables.rs"));

/// An op's ODS record.
#[derive(Debug)]
pub struct OpDef {
    /// The name in Loom text. MLIR's is the same after `loom_`.
    pub name: &'static str,
    pub dialect: Dialect,
    pub aliases: &'static [&'static str],
    pub summary: &'static str,
    /// What the summary leaves out. Many ops have none.
    pub description: &'static str,
    /// What follows the name in Loom text, in the notation of `Spelled` in `ods/Base.td`.
    pub spelling: &'static str,
    pub traits: Traits,
    pub lanewise: Option<Lanewise>,
    pub operands: &'static [Group],
    pub results: &'static [Group],
    pub attributes: &'static [AttrDef],
    pub regions: &'static [Field],
    /// Whether the last of `regions` stands for one or more.
    pub variadic_regions: bool,
    /// `None` for any number.
    pub successors: Option<usize>,
}

/// A named run of operands or results.
#[derive(Debug)]
pub struct Group {
    pub field: Field,
    /// For a lane-wise op of the `vector` dialect, this constrains the element type.
    pub constraint: Constraint,
    pub arity: Arity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    One,
    Optional,
    Variadic,
    /// A list of values and literals: see [`crate::Op::terms`].
    Terms,
}

#[derive(Debug)]
pub struct AttrDef {
    pub field: Field,
    pub shape: AttrShape,
    /// The cases of an enum, or the flags that are allowed.
    pub words: &'static [&'static str],
    pub optional: bool,
}

/// What an attribute holds. Enums, flags and words are stored as strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttrShape {
    Unit,
    Integer,
    /// An array of integers.
    Integers,
    Real,
    Literal,
    String,
    Word,
    Enum,
    Flags,
    Symbol,
    Bytes,
    Array,
    Dict,
    Family,
    Predicates,
    Any,
}

/// The traits of `ods/Base.td` and of MLIR that the ops use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trait {
    Pure,
    NoMemoryEffect,
    RecursiveMemoryEffects,
    Reads,
    Writes,
    Updates,
    Allocates,
    Convergent,
    Synchronizes,
    Terminator,
    NoTerminator,
    IsolatedFromAbove,
    ConstantLike,
    Symbol,
    Declaration,
    Root,
    Callable,
    Call,
    Exits,
    Renames,
    Launches,
    WorkgroupCollective,
    Asynchronous,
    TargetRecord,
    ForeignTarget,
    Expects,
    SameOperandsAndResultType,
    SameTypeOperands,
    AttrSizedOperandSegments,
}

#[derive(Clone, Copy, Debug)]
pub struct Traits(u32);

impl Traits {
    /// The listed traits and those that they imply.
    const fn of(traits: &[Trait]) -> Self {
        const fn bit(one: Trait) -> u32 {
            1 << one as u32
        }
        let mut bits = 0;
        let mut rest = traits;
        while let [first, later @ ..] = rest {
            bits |= bit(*first);
            bits |= match first {
                Trait::Pure => bit(Trait::NoMemoryEffect),
                Trait::Updates => bit(Trait::Reads) | bit(Trait::Writes),
                Trait::Synchronizes => {
                    bit(Trait::Reads) | bit(Trait::Writes) | bit(Trait::Convergent)
                }
                _ => 0,
            };
            rest = later;
        }
        Self(bits)
    }
}

impl Kind {
    pub fn def(self) -> &'static OpDef {
        &OPS[self as usize]
    }

    /// The op with this name, or alias, in Loom text.
    pub fn from_name(name: &str) -> Option<Self> {
        let by_alias = || OPS.iter().position(|def| def.aliases.contains(&name));
        let position = OPS.binary_search_by_key(&name, |def| def.name).ok();
        position.or_else(by_alias).map(|index| Self::ALL[index])
    }

    pub fn dialect(self) -> Dialect {
        self.def().dialect
    }

    pub fn has(self, wanted: Trait) -> bool {
        self.def().traits.0 & (1 << wanted as u32) != 0
    }

    /// Whether the op stands directly in a module.
    pub fn is_top_level(self) -> bool {
        self.has(Trait::Symbol) || self == Self::MetadataModule
    }

    /// Whether the traits say all that the op itself does. A call, for one, may do anything.
    pub fn has_known_effects(self) -> bool {
        use Trait::{Allocates, Convergent, NoMemoryEffect, Reads, Writes};
        [NoMemoryEffect, Reads, Writes, Allocates, Convergent]
            .into_iter()
            .any(|effect| self.has(effect))
    }
}

impl OpDef {
    /// With more than one group of no fixed length, an attribute says where each group ends.
    pub fn has_segments(&self) -> bool {
        self.traits.0 & (1 << Trait::AttrSizedOperandSegments as u32) != 0
    }
}

/// The attributes that hold an op's structure, which ODS does not list.
pub mod structural {
    /// The length of each operand group, when [`super::OpDef::has_segments`].
    pub const SEGMENTS: &str = "operandSegmentSizes";
    /// How many operands, after the declared ones, only serve types and predicates.
    pub const MENTIONS: &str = "mentions";
    /// What each dynamic slot in the types of the op's own values is bound to.
    pub const SLOTS: &str = "slots";

    /// The attribute that holds the literals of a group of terms.
    pub fn literals_of(field: super::Field) -> &'static str {
        super::LITERALS[field as usize]
    }
}

/// The attributes that passes leave on ops, apart from those of their records.
pub mod marks {
    /// On a module: `loom-specialize` has run, for the target that it names.
    pub const SPECIALIZED: &str = "loom.specialized";
    /// On a function with handles: a pass has changed it since its ownership was verified.
    pub const REWRITTEN: &str = "loom.rewritten";
    /// On a `gpu.func`: the symbol of the `kernel.def` that `loom-raise` made of it.
    pub const RAISED: &str = "loom.raised";
    /// On such a function: the configuration value that is the size of its dynamic shared memory.
    pub const SHARED_BYTES: &str = "loom.shared_bytes";
}

//! Reads the `spelling` of each op, whose notation `Spelled` in `ods/Base.td` describes.

use crate::{
    Field, Kind,
    ops::{AttrDef, Group, OpDef},
};
use std::sync::OnceLock;

pub struct Spelling {
    /// One list of elements for each way to write the op.
    pub variants: Vec<Vec<Element>>,
    /// The attributes that go in the op's dictionary, sorted by name.
    pub dictionary: Vec<&'static AttrDef>,
}

pub struct Element {
    pub space_before: bool,
    pub part: Part,
}

pub enum Part {
    Literal(&'static str),
    Operands(&'static Group),
    Attribute(&'static AttrDef),
    /// `type(...)`, or with `is_list`, `types(...)`. Results are given by their groups' positions.
    Types {
        operands: Vec<Field>,
        results: Vec<usize>,
        is_list: bool,
    },
    /// The position of a region.
    Params(usize),
    Region(usize),
    Piece(Piece),
    Optional(Vec<Element>),
}

/// The syntax that is written by hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece {
    /// `{ ... }` of machine instructions.
    Assembly,
    /// `{key = attribute, ...}`
    Attrs,
    /// `%x = %init : T, ...`
    Carried,
    /// `^a, ^b`: all successors but the last.
    CaseSuccessors,
    /// `{ case 0 {...} default {...} }`
    Cases,
    /// `()` or `[actual(%x: T), expected(%y: T)]`
    Compared,
    /// `T` or `%v: T`, the type of a configuration value or a global.
    Declared,
    /// `(%p: T {key = attribute, ...}, ...)`
    DescribedParams,
    /// The type of the first result, whose dynamic parts are the other results.
    FirstType,
    /// `%i`
    Induction,
    /// `{key = %value : T, ...}`
    Named,
    /// `%value: T, ...`, the arguments of a successor.
    Passed,
    /// `key = attribute, ...`
    Properties,
    /// `align(N) %bytes, ...`
    Ranges,
    /// `T, %r: T, %a as T`, the results of a signature.
    Returns,
    /// `{ 0 = (%a, ...), ... } default(%z, ...)`
    Rows,
    /// `^label`
    Successor,
    /// `unroll` or `unroll(%factor)`
    Unroll,
    /// `(%s: T, ...)`, the parameters of a command program before `launch`.
    Workload,
}

impl Piece {
    fn named(name: &str) -> Self {
        match name {
            "assembly" => Self::Assembly,
            "attrs" => Self::Attrs,
            "carried" => Self::Carried,
            "case_successors" => Self::CaseSuccessors,
            "cases" => Self::Cases,
            "compared" => Self::Compared,
            "declared" => Self::Declared,
            "described_params" => Self::DescribedParams,
            "first_type" => Self::FirstType,
            "induction" => Self::Induction,
            "named" => Self::Named,
            "passed" => Self::Passed,
            "properties" => Self::Properties,
            "ranges" => Self::Ranges,
            "returns" => Self::Returns,
            "rows" => Self::Rows,
            "successor" => Self::Successor,
            "unroll" => Self::Unroll,
            "workload" => Self::Workload,
            _ => panic!("no piece is called `{name}`"),
        }
    }
}

impl Spelling {
    pub fn of(kind: Kind) -> &'static Self {
        static ALL: [OnceLock<Spelling>; Kind::ALL.len()] =
            [const { OnceLock::new() }; Kind::ALL.len()];
        ALL[kind as usize].get_or_init(|| Self::read(kind.def(), kind.def().spelling))
    }

    /// The same as [`Self::of`], but that the lines of an `asm` body are ops like any other.
    pub(crate) fn in_mlir(kind: Kind) -> &'static Self {
        static INSTRUCTION: OnceLock<Spelling> = OnceLock::new();
        static RETURN: OnceLock<Spelling> = OnceLock::new();
        let (cell, text) = match kind {
            Kind::LowInstruction => (
                &INSTRUCTION,
                " $mnemonic($arguments) !attrs ?(: types(results))?",
            ),
            Kind::LowReturn => (&RETURN, Kind::FuncReturn.def().spelling),
            _ => return Self::of(kind),
        };
        cell.get_or_init(|| Self::read(kind.def(), text))
    }

    /// What `low.kernel.def` has before its sizes.
    pub fn of_low_kernel() -> &'static Self {
        static HEADER: OnceLock<Spelling> = OnceLock::new();
        let text = " $retain ?(schedule($schedule))? target<$isa>?(($target))? \
            ?(abi_layout($abi_layout))? ?(export($export))? ?(linkage($linkage))?";
        HEADER.get_or_init(|| Self::read(Kind::KernelDef.def(), text))
    }

    fn read(def: &'static OpDef, text: &'static str) -> Self {
        let mut reader = Reader {
            def,
            rest: "",
            unspelled: def.attributes.iter().collect(),
        };
        let variants = (text.split("||"))
            .map(|text| {
                reader.rest = text;
                reader.elements()
            })
            .collect();
        let mut dictionary = reader.unspelled;
        dictionary.retain(|it| it.field != Field::Names);
        dictionary.sort_by_key(|it| it.field.name());
        Self {
            variants,
            dictionary,
        }
    }
}

/// Panics on a faulty spelling, which a test rules out.
struct Reader {
    def: &'static OpDef,
    rest: &'static str,
    unspelled: Vec<&'static AttrDef>,
}

impl Reader {
    fn eat(&mut self, prefix: &str) -> bool {
        let rest = self.rest.strip_prefix(prefix);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn take(&mut self, length: usize) -> &'static str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    fn word(&mut self) -> &'static str {
        let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        self.take(self.rest.bytes().take_while(is_part).count())
    }

    /// The names up to a closing parenthesis.
    fn names(&mut self) -> Vec<&'static str> {
        let (names, rest) = self.rest.split_once(')').expect("the list is closed");
        self.rest = rest;
        names.split(' ').collect()
    }

    fn elements(&mut self) -> Vec<Element> {
        let mut elements = Vec::new();
        while !self.rest.is_empty() && !self.eat(")?") {
            let space_before = !self.eat("~") && self.eat(" ");
            let part = self.part();
            elements.push(Element { space_before, part });
        }
        elements
    }

    fn part(&mut self) -> Part {
        if self.eat("?(") {
            Part::Optional(self.elements())
        } else if self.eat("$") {
            self.field()
        } else if self.eat("!") {
            Part::Piece(Piece::named(self.word()))
        } else if self.eat("type(") {
            self.types(false)
        } else if self.eat("types(") {
            self.types(true)
        } else if self.eat("params(") {
            Part::Params(self.region())
        } else if self.eat("region(") {
            Part::Region(self.region())
        } else if self.eat("->") {
            Part::Literal("->")
        } else {
            Part::Literal(match self.word() {
                "" => self.take(1),
                word => word,
            })
        }
    }

    fn operands(&self, name: &str) -> Option<&'static Group> {
        self.def.operands.iter().find(|it| it.field.name() == name)
    }

    fn field(&mut self) -> Part {
        let name = self.word();
        self.unspelled.retain(|it| it.field.name() != name);
        let mut attributes = self.def.attributes.iter();
        let attribute = attributes.find(|it| it.field.name() == name);
        (self.operands(name).map(Part::Operands))
            .or(attribute.map(Part::Attribute))
            .unwrap_or_else(|| self.lacks(name))
    }

    fn types(&mut self, is_list: bool) -> Part {
        let (mut operands, mut results) = (Vec::new(), Vec::new());
        for name in self.names() {
            let result = (self.def.results.iter()).position(|it| it.field.name() == name);
            match self.operands(name) {
                Some(group) => operands.push(group.field),
                None => results.push(result.unwrap_or_else(|| self.lacks(name))),
            }
        }
        Part::Types {
            operands,
            results,
            is_list,
        }
    }

    fn region(&mut self) -> usize {
        let name = self.names()[0];
        let position = self.def.regions.iter().position(|it| it.name() == name);
        position.unwrap_or_else(|| self.lacks(name))
    }

    fn lacks(&self, name: &str) -> ! {
        panic!("`{}` spells `{name}`, which it lacks", self.def.name)
    }
}

/// The terminator that the regions of an op may leave out.
pub fn implicit_terminator(parent: Kind) -> Option<Kind> {
    match parent {
        Kind::ScfFor | Kind::ScfIf | Kind::ScfSwitch => Some(Kind::ScfYield),
        Kind::CommandSerial | Kind::CommandConcurrent => Some(Kind::CommandYield),
        Kind::KernelLaunchSerial | Kind::KernelLaunchConcurrent => Some(Kind::KernelLaunchYield),
        Kind::KernelExit => Some(Kind::KernelReturn),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An attribute that nothing spells would be lost in printing.
    #[test]
    fn every_attribute_is_spelled() {
        let by_pieces = [
            Field::Alignments,
            Field::Cases,
            Field::Options,
            Field::ParameterOptions,
            Field::Unroll,
            Field::WorkloadCount,
        ];
        for &kind in Kind::ALL.iter().filter(|it| **it != Kind::LowInstruction) {
            let text = kind.def().spelling;
            for left in &Spelling::of(kind).dictionary {
                let low = &Spelling::of_low_kernel().dictionary;
                if kind == Kind::KernelDef && low.iter().all(|it| it.field != left.field) {
                    continue;
                }
                let by_piece = by_pieces.contains(&left.field) && text.contains('!');
                assert!(by_piece || text.contains("!attrs"), "{kind:?}: {left:?}");
            }
        }
    }
}

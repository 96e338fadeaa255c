//! What a SPIR-V module says of one of its entries: how it is launched, and what it needs of a device.

use crate::{Error, Result};
use loom_core::spirv;
use rspirv::{
    binary::{Consumer, ParseAction, parse_words},
    dr::{Instruction, ModuleHeader, Operand},
    spirv::{Capability, ExecutionMode, Op, Word},
};

#[derive(Default)]
pub(crate) struct Shader {
    pub words: Vec<u32>,
    pub capabilities: Vec<Capability>,
    /// The entry's, with their numbers.
    pub modes: Vec<(ExecutionMode, Vec<u32>)>,
    pub constant_bytes: usize,
    pub bindings: usize,
    /// That of the device, if the code relies on it.
    pub subgroup_size: Option<u32>,
    pub has_shared_wide_atomics: bool,
}

/// Reads up to the first declaration.
#[derive(Default)]
struct Head {
    name: String,
    entry: Option<Word>,
    capabilities: Vec<Capability>,
    modes: Vec<(ExecutionMode, Vec<u32>)>,
    notes: Vec<String>,
}

impl Consumer for Head {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        use Operand::*;
        match (instruction.class.opcode, &instruction.operands[..]) {
            (Op::Capability, [Capability(capability)]) => self.capabilities.push(*capability),
            (Op::EntryPoint, [_, IdRef(id), LiteralString(name), ..]) if *name == self.name => {
                self.entry = Some(*id);
            }
            (_, [IdRef(id), ExecutionMode(mode), rest @ ..]) if Some(*id) == self.entry => {
                let numbers = rest.iter().filter_map(|it| match it {
                    LiteralBit32(number) => Some(*number),
                    _ => None,
                });
                self.modes.push((*mode, numbers.collect()));
            }
            (Op::ModuleProcessed, [LiteralString(note)]) => self.notes.push(note.clone()),
            (Op::Decorate | Op::MemberDecorate | Op::Function, _) => return ParseAction::Stop,
            _ => {}
        }
        ParseAction::Continue
    }
}

impl Shader {
    pub fn read(code: &[u8], name: &str) -> Result<Self> {
        let words = Vec::from_iter(code.as_chunks().0.iter().map(|it| u32::from_le_bytes(*it)));
        let mut head = Head {
            name: name.into(),
            ..Head::default()
        };
        // It ends in an error where the head has heard enough. What it has missed shows below.
        let _ = parse_words(&words, &mut head);
        let number = |key: &str| {
            let start = spirv::note(name, key);
            head.notes
                .iter()
                .find_map(|it| it.strip_prefix(&start)?.parse::<u32>().ok())
        };
        let (Some(_), Some(constant_bytes), Some(bindings)) = (
            head.entry,
            number(spirv::CONSTANT_LENGTH),
            number(spirv::BINDINGS),
        ) else {
            return Err(Error::Input(format!(
                "the code is no SPIR-V module that describes `{name}`"
            )));
        };
        Ok(Self {
            constant_bytes: constant_bytes as usize,
            bindings: bindings as usize,
            subgroup_size: number(spirv::SUBGROUP_SIZE),
            has_shared_wide_atomics: head.notes.iter().any(|it| it == spirv::SHARED_WIDE_ATOMICS),
            words,
            capabilities: head.capabilities,
            modes: head.modes,
        })
    }

    /// The invocations that the device starts, unless the launch decides them.
    pub fn local_size(&self) -> Option<&[u32]> {
        let mode = self
            .modes
            .iter()
            .find(|it| it.0 == ExecutionMode::LocalSize);
        mode.map(|it| &it.1[..])
    }
}

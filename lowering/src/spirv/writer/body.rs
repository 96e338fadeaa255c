//! The instructions of one function.

use super::assembly::{Assembly, Id, bare};
use loom_dialects::Scalar;
use rspirv::{
    dr::{Instruction, Operand},
    spirv::{GlslStd450Op, Op as Code, Word},
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::BTreeSet;

type Key = (Code, Word, SmallVec<[Word; 3]>);

pub struct Body<'a> {
    pub assembly: &'a mut Assembly,
    /// With the label of each block but the first.
    pub instructions: Vec<Instruction>,
    pub variables: Vec<Instruction>,
    /// That of the current block.
    pub label: Word,
    /// The module's variables that the function uses.
    pub interface: BTreeSet<Word>,
    /// Those of the floats that it computes with.
    pub float_widths: BTreeSet<u32>,
    /// A word that is zero, though no driver can tell. See [`Body::get`].
    pub opaque_zero: Word,
    /// What is computed from constants alone, and so is one to a driver.
    pub foldable: BTreeSet<Word>,
    /// What pure instructions have given on the way here, and the same in order.
    computed: FxHashMap<Key, Word>,
    history: Vec<Key>,
}

pub fn ids(words: &[Word]) -> Vec<Operand> {
    Vec::from_iter(words.iter().copied().map(Id))
}

impl<'a> Body<'a> {
    pub fn new(assembly: &'a mut Assembly) -> Self {
        Self {
            label: assembly.id(),
            assembly,
            instructions: Vec::new(),
            variables: Vec::new(),
            interface: BTreeSet::new(),
            float_widths: BTreeSet::new(),
            opaque_zero: 0,
            foldable: BTreeSet::new(),
            computed: FxHashMap::default(),
            history: Vec::new(),
        }
    }

    pub fn ty(&mut self, scalar: Scalar) -> Word {
        self.float_widths
            .extend(scalar.is_float().then_some(scalar.bits()));
        self.assembly.scalar(scalar)
    }

    pub fn perform(&mut self, code: Code, operands: Vec<Operand>) {
        self.instructions.push(bare(code, operands));
    }

    pub fn produce(&mut self, code: Code, ty: Word, operands: Vec<Operand>) -> Word {
        let id = self.assembly.id();
        (self.instructions).push(Instruction::new(code, Some(ty), Some(id), operands));
        id
    }

    /// An instruction whose result depends on nothing but its operands. It is made once.
    pub fn pure(&mut self, code: Code, ty: Word, operands: &[Word]) -> Word {
        let key = (code, ty, operands.into());
        self.computed.get(&key).copied().unwrap_or_else(|| {
            let id = self.produce(code, ty, ids(operands));
            let is_known =
                |it: &Word| self.foldable.contains(it) || self.assembly.bits_of(*it).is_some();
            if operands.iter().all(is_known) {
                self.foldable.insert(id);
            }
            self.history.push(key.clone());
            self.computed.insert(key, id);
            id
        })
    }

    pub fn compute(&mut self, code: Code, result: Scalar, operands: &[Word]) -> Word {
        let ty = self.ty(result);
        self.pure(code, ty, operands)
    }

    /// An op on an integer and a constant of its type.
    pub fn with_constant(&mut self, code: Code, ty: Scalar, value: Word, constant: u64) -> Word {
        let is_neutral = match code {
            Code::BitwiseAnd => constant == u64::MAX >> (64 - ty.bits()),
            Code::IMul => constant == 1,
            _ => constant == 0,
        };
        if is_neutral {
            return value;
        }
        let constant = self.assembly.constant(ty, constant);
        self.compute(code, ty, &[value, constant])
    }

    pub fn extended(&mut self, function: GlslStd450Op, result: Scalar, operands: &[Word]) -> Word {
        let (ty, library) = (self.ty(result), self.assembly.library());
        let head = vec![Id(library), Operand::LiteralExtInstInteger(function as u32)];
        self.produce(Code::ExtInst, ty, [head, ids(operands)].concat())
    }

    pub fn component(&mut self, vector: Word, element: Scalar, index: u32) -> Word {
        let ty = self.ty(element);
        self.produce(
            Code::CompositeExtract,
            ty,
            vec![Id(vector), Operand::LiteralBit32(index)],
        )
    }

    pub fn start_block(&mut self, label: Word) {
        (self.instructions).push(Instruction::new(Code::Label, None, Some(label), Vec::new()));
        self.label = label;
    }

    /// Ends the current block, and returns its label.
    pub fn jump(&mut self, target: Word) -> Word {
        self.perform(Code::Branch, vec![Id(target)]);
        self.label
    }

    /// For [`Body::forget`].
    pub fn mark(&self) -> usize {
        self.history.len()
    }

    /// Follows a region: what it has computed since `mark` is not there for other paths.
    pub fn forget(&mut self, mark: usize) {
        for key in self.history.drain(mark..) {
            self.computed.remove(&key);
        }
    }
}

//! The parts of a SPIR-V module that its functions share: capabilities, types, constants and variables.

use loom_dialects::Scalar;
use rspirv::{
    dr::{Instruction, Module, ModuleHeader, Operand},
    spirv::{
        AddressingModel, BuiltIn, Capability, Decoration, MemoryModel, Op as Code, StorageClass,
        Word,
    },
};
use rustc_hash::FxHashMap;

pub use Operand::{IdRef as Id, LiteralBit32 as Number};

/// The extension that a capability comes with, unless SPIR-V 1.6 has it.
fn extension_of(capability: Capability) -> Option<&'static str> {
    use Capability::*;
    Some(match capability {
        CooperativeMatrixKHR => "SPV_KHR_cooperative_matrix",
        AtomicFloat32AddEXT => "SPV_EXT_shader_atomic_float_add",
        WorkgroupMemoryExplicitLayoutKHR => "SPV_KHR_workgroup_memory_explicit_layout",
        _ => return None,
    })
}

#[derive(Default)]
pub struct Assembly {
    pub module: Module,
    last_id: Word,
    declared: FxHashMap<(Code, Option<Word>, Vec<Operand>), Word>,
    /// The bits of each scalar constant.
    constants: FxHashMap<Word, u64>,
    scalars: FxHashMap<Scalar, Word>,
    inputs: FxHashMap<BuiltIn, Word>,
    files: FxHashMap<String, Word>,
    library: Option<Word>,
}

pub fn bare(code: Code, operands: Vec<Operand>) -> Instruction {
    Instruction::new(code, None, None, operands)
}

fn add_once(section: &mut Vec<Instruction>, code: Code, operand: Operand) {
    if section.iter().all(|it| it.operands[0] != operand) {
        section.push(bare(code, vec![operand]));
    }
}

impl Assembly {
    pub fn new() -> Self {
        let mut assembly = Self::default();
        assembly.require(Capability::Shader);
        assembly.require(Capability::PhysicalStorageBufferAddresses);
        assembly.require(Capability::VulkanMemoryModel);
        let models = vec![
            AddressingModel::PhysicalStorageBuffer64.into(),
            MemoryModel::Vulkan.into(),
        ];
        assembly.module.memory_model = Some(bare(Code::MemoryModel, models));
        assembly
    }

    pub fn finish(mut self) -> Module {
        let mut header = ModuleHeader::new(self.last_id + 1);
        header.set_version(1, 6);
        self.module.header = Some(header);
        self.module
    }

    pub fn id(&mut self) -> Word {
        self.last_id += 1;
        self.last_id
    }

    pub fn last_id(&self) -> Word {
        self.last_id
    }

    pub fn require(&mut self, capability: Capability) {
        add_once(
            &mut self.module.capabilities,
            Code::Capability,
            capability.into(),
        );
        extension_of(capability)
            .into_iter()
            .for_each(|it| self.extend_with(it));
    }

    pub fn extend_with(&mut self, extension: &str) {
        add_once(
            &mut self.module.extensions,
            Code::Extension,
            extension.into(),
        );
    }

    pub fn note(&mut self, text: String) {
        let notes = &mut self.module.debug_module_processed;
        add_once(notes, Code::ModuleProcessed, text.into());
    }

    /// GLSL's extended instructions.
    pub fn library(&mut self) -> Word {
        self.library.unwrap_or_else(|| {
            let (id, name) = (self.id(), vec!["GLSL.std.450".into()]);
            let import = Instruction::new(Code::ExtInstImport, None, Some(id), name);
            self.module.ext_inst_imports.push(import);
            *self.library.insert(id)
        })
    }

    pub fn file(&mut self, name: &str) -> Word {
        self.files.get(name).copied().unwrap_or_else(|| {
            let id = self.id();
            let string = Instruction::new(Code::String, None, Some(id), vec![name.into()]);
            self.module.debug_string_source.push(string);
            self.files.insert(name.into(), id);
            id
        })
    }

    /// A type, a constant or a variable that is shared with nothing, and so may be decorated.
    pub fn fresh(&mut self, code: Code, ty: Option<Word>, operands: Vec<Operand>) -> Word {
        let id = self.id();
        (self.module.types_global_values).push(Instruction::new(code, ty, Some(id), operands));
        id
    }

    pub fn declare(&mut self, code: Code, ty: Option<Word>, operands: Vec<Operand>) -> Word {
        let key = (code, ty, operands);
        self.declared.get(&key).copied().unwrap_or_else(|| {
            let id = self.fresh(code, ty, key.2.clone());
            self.declared.insert(key, id);
            id
        })
    }

    pub fn decorate(&mut self, id: Word, decoration: Decoration, value: Option<Operand>) {
        let operands = [Id(id), decoration.into()].into_iter().chain(value);
        (self.module.annotations).push(bare(Code::Decorate, operands.collect()));
    }

    /// Integers have no sign, and ops say how they read them.
    pub fn scalar(&mut self, scalar: Scalar) -> Word {
        if let Some(known) = self.scalars.get(&scalar) {
            return *known;
        }
        let width = Number(scalar.bits());
        let id = match scalar {
            Scalar::I1 => self.declare(Code::TypeBool, None, Vec::new()),
            _ if scalar.is_float() => self.declare(Code::TypeFloat, None, vec![width]),
            _ => self.declare(Code::TypeInt, None, vec![width, Number(0)]),
        };
        match scalar {
            Scalar::I8 => self.require(Capability::Int8),
            Scalar::I16 => self.require(Capability::Int16),
            Scalar::I64 => self.require(Capability::Int64),
            Scalar::F16 => self.require(Capability::Float16),
            Scalar::F64 => self.require(Capability::Float64),
            _ => {}
        }
        self.scalars.insert(scalar, id);
        id
    }

    /// The scalar itself for a count of 1.
    pub fn vector(&mut self, scalar: Scalar, count: u32) -> Word {
        match (self.scalar(scalar), count) {
            (only, 1) => only,
            (element, _) => self.declare(Code::TypeVector, None, vec![Id(element), Number(count)]),
        }
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Word) -> Word {
        self.declare(Code::TypePointer, None, vec![class.into(), Id(pointee)])
    }

    /// With a stride it has an explicit layout.
    pub fn array(&mut self, element: Word, length: u64, stride: Option<u32>) -> Word {
        let operands = vec![Id(element), Id(self.word(length.max(1) as u32))];
        let Some(stride) = stride else {
            return self.declare(Code::TypeArray, None, operands);
        };
        let array = self.fresh(Code::TypeArray, None, operands);
        self.decorate(array, Decoration::ArrayStride, Some(Number(stride)));
        array
    }

    /// A variable whose type is a block of these members, each at its offset.
    pub fn block(&mut self, class: StorageClass, members: &[(Word, u32)]) -> Word {
        let block = self.fresh(
            Code::TypeStruct,
            None,
            members.iter().map(|it| Id(it.0)).collect(),
        );
        self.decorate(block, Decoration::Block, None);
        for (index, (_, offset)) in (0..).zip(members) {
            let operands = vec![
                Id(block),
                Number(index),
                Decoration::Offset.into(),
                Number(*offset),
            ];
            (self.module.annotations).push(bare(Code::MemberDecorate, operands));
        }
        self.variable(class, block)
    }

    pub fn variable(&mut self, class: StorageClass, ty: Word) -> Word {
        let pointer = self.pointer(class, ty);
        self.fresh(Code::Variable, Some(pointer), vec![class.into()])
    }

    pub fn input(&mut self, input: BuiltIn, ty: Word) -> Word {
        self.inputs.get(&input).copied().unwrap_or_else(|| {
            let variable = self.variable(StorageClass::Input, ty);
            self.decorate(variable, Decoration::BuiltIn, Some(input.into()));
            self.inputs.insert(input, variable);
            variable
        })
    }

    /// The constant that has the low bits of `bits`.
    pub fn constant(&mut self, scalar: Scalar, bits: u64) -> Word {
        let (ty, bits) = (
            Some(self.scalar(scalar)),
            bits & u64::MAX >> (64 - scalar.bits()),
        );
        let id = match (scalar.bits(), bits) {
            (1, 0) => self.declare(Code::ConstantFalse, ty, Vec::new()),
            (1, _) => self.declare(Code::ConstantTrue, ty, Vec::new()),
            (64, _) => self.declare(Code::Constant, ty, vec![Operand::LiteralBit64(bits)]),
            _ => self.declare(Code::Constant, ty, vec![Number(bits as u32)]),
        };
        self.constants.insert(id, bits);
        id
    }

    pub fn word(&mut self, value: u32) -> Word {
        self.constant(Scalar::I32, value.into())
    }

    /// `None` for what is no constant.
    pub fn bits_of(&self, id: Word) -> Option<u64> {
        self.constants.get(&id).copied()
    }
}

//! An entry point, with upstream's ABI: see [`loom_core::spirv`].

use super::{
    Outcome, Writer,
    assembly::{Assembly, Id, Number, bare},
    lanes::Lane,
};
use loom_core::spirv::{self, ROOT_BYTES, Root, SIZE_CONSTANTS};
use loom_dialects::{Op, Scalar};
use loom_processors::vulkan::Fact;
use rspirv::{
    dr::{Block, Function, Instruction, Operand},
    spirv::{
        Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl, Op as Code,
        StorageClass, Word,
    },
};

/// The longest name that fits the instructions which hold one.
const MOST_NAME_BYTES: usize = 60_000;

pub fn root_type(field: Root) -> Scalar {
    if field.is_address() {
        Scalar::I64
    } else {
        Scalar::I32
    }
}

pub fn declare_root(assembly: &mut Assembly, constant_bytes: u32) -> Word {
    let mut members = Vec::from(Root::ALL.map(|it| (assembly.scalar(root_type(it)), it.offset())));
    if constant_bytes > 0 {
        let word = assembly.scalar(Scalar::I32);
        members.push((
            assembly.array(word, (constant_bytes / 4).into(), Some(4)),
            ROOT_BYTES,
        ));
    }
    assembly.block(StorageClass::PushConstant, &members)
}

pub fn declare_sizes(assembly: &mut Assembly) -> [Word; 3] {
    let word = Some(assembly.scalar(Scalar::I32));
    SIZE_CONSTANTS.map(|number| {
        let size = assembly.fresh(Code::SpecConstant, word, vec![Number(1)]);
        assembly.decorate(size, Decoration::SpecId, Some(Number(number)));
        size
    })
}

impl Writer<'_> {
    pub(super) fn entry_point(&mut self, function: Op) -> Outcome {
        let name = function.symbol_name().unwrap_or_default();
        if name.len() > MOST_NAME_BYTES || name.contains(['[', ']']) {
            let cause = format!("it has at most {MOST_NAME_BYTES} bytes, and no square bracket");
            return Err(function.error(format!(
                "this cannot be the name of a SPIR-V entry: {cause}"
            )));
        }
        let first = self.body.label;
        // The table is aligned.
        let table = Lane::whole(self.pushed(Scalar::I64, &[Root::Table as u32]), Scalar::I64);
        self.body.opaque_zero = self.body.extend(table, 1, Scalar::I32, false);
        self.lay_out_private(function)?;
        self.block(function.region(0).entry().expect("the kernel has a body"))?;
        self.body.perform(Code::Return, Vec::new());

        let (id, body) = (self.body.assembly.id(), &mut self.body);
        let void = body.assembly.declare(Code::TypeVoid, None, Vec::new());
        let ty = body
            .assembly
            .declare(Code::TypeFunction, None, vec![Id(void)]);
        let signature = vec![FunctionControl::NONE.into(), Id(ty)];
        // The labels of the other blocks are among the instructions.
        let block = Block {
            label: Some(Instruction::new(Code::Label, None, Some(first), Vec::new())),
            instructions: body
                .variables
                .drain(..)
                .chain(body.instructions.drain(..))
                .collect(),
        };
        body.assembly.module.functions.push(Function {
            def: Some(Instruction::new(
                Code::Function,
                Some(void),
                Some(id),
                signature,
            )),
            end: Some(bare(Code::FunctionEnd, Vec::new())),
            parameters: Vec::new(),
            blocks: vec![block],
        });
        let head = [
            ExecutionModel::GLCompute.into(),
            Id(id),
            name.as_str().into(),
        ];
        let operands = head
            .into_iter()
            .chain(body.interface.iter().copied().map(Id));
        (body.assembly.module.entry_points).push(bare(Code::EntryPoint, operands.collect()));
        self.set_modes(id);
        self.describe(&name);
        Ok(())
    }

    fn set_mode(&mut self, entry: Word, mode: ExecutionMode, operands: &[Operand]) {
        let code = match mode {
            ExecutionMode::LocalSizeId => Code::ExecutionModeId,
            _ => Code::ExecutionMode,
        };
        let operands = [&[Id(entry), mode.into()], operands].concat();
        self.body
            .assembly
            .module
            .execution_modes
            .push(bare(code, operands));
    }

    /// The invocations that a launch of a size starts.
    fn started(&mut self, [x, y, z]: [Word; 3]) -> Word {
        let (assembly, multiple) = (&mut *self.body.assembly, self.interface.multiple);
        let word = Some(assembly.scalar(Scalar::I32));
        let [spare, kept] = [multiple - 1, multiple.wrapping_neg()].map(|it| assembly.word(it));
        let steps = [
            (Code::IMul, y),
            (Code::IMul, z),
            (Code::IAdd, spare),
            (Code::BitwiseAnd, kept),
        ];
        steps.into_iter().fold(x, |so_far, (code, other)| {
            let operands = vec![
                Operand::LiteralSpecConstantOpInteger(code),
                Id(so_far),
                Id(other),
            ];
            assembly.declare(Code::SpecConstantOp, word, operands)
        })
    }

    fn set_modes(&mut self, entry: Word) {
        match (self.interface.local_size, self.shared.sizes) {
            (Some(size), _) => self.set_mode(entry, ExecutionMode::LocalSize, &size.map(Number)),
            (None, sizes) => {
                let (count, one) = (
                    self.started(sizes.expect("they are declared")),
                    self.body.assembly.word(1),
                );
                self.set_mode(
                    entry,
                    ExecutionMode::LocalSizeId,
                    &[count, one, one].map(Id),
                );
            }
        }
        if self.interface.reconverges {
            self.body
                .assembly
                .extend_with("SPV_KHR_maximal_reconvergence");
            self.set_mode(entry, ExecutionMode::MaximallyReconvergesKHR, &[]);
        }
        let modes = [
            (Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE),
            (
                Capability::SignedZeroInfNanPreserve,
                ExecutionMode::SignedZeroInfNanPreserve,
            ),
            (Capability::DenormPreserve, ExecutionMode::DenormPreserve),
        ];
        for width in self.body.float_widths.clone() {
            let count = 2 + usize::from(self.shared.facts.has(Fact::Denorm(width)));
            for (capability, mode) in &modes[..count] {
                self.body.assembly.require(*capability);
                self.set_mode(entry, *mode, &[Number(width)]);
            }
        }
    }

    /// What upstream's loader reads.
    fn describe(&mut self, name: &str) {
        let interface = self.interface;
        let mut notes = vec![
            ("root", format!("0,{ROOT_BYTES}")),
            ("constant_offset", ROOT_BYTES.to_string()),
            (spirv::CONSTANT_LENGTH, interface.constant_bytes.to_string()),
            (spirv::BINDINGS, interface.bindings.to_string()),
        ];
        notes.extend(
            interface
                .subgroup_size
                .map(|it| (spirv::SUBGROUP_SIZE, it.to_string())),
        );
        for (key, value) in notes {
            self.body.assembly.note(spirv::note(name, key) + &value);
        }
        if !interface.parameters.is_empty() {
            self.body
                .assembly
                .note(spirv::parameters_note(name) + &interface.parameters);
        }
    }
}

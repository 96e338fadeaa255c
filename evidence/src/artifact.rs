//! Reads a code object: its metadata, and its instructions through LLVM's disassembler.

use crate::foreign::Disassembler;
use loom_lowering::{KernelInfo, Target};
use loom_processors::amd::{self, Gpu};
use loom_report::evidence::{Code, Instruction};
use object::{
    LittleEndian as LE, Object, ObjectSection, ObjectSymbol,
    read::elf::{ElfFile64, SectionHeader},
};

pub struct CodeObject<'a> {
    file: ElfFile64<'a, LE>,
    metadata: rmpv::Value,
}

impl<'a> CodeObject<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let file = ElfFile64::<LE>::parse(bytes).ok()?;
        let mut notes = file
            .section_by_name(".note")?
            .elf_section_header()
            .notes(LE, bytes)
            .ok()??;
        let metadata = rmpv::decode::read_value(&mut notes.next().ok()??.desc()).ok()?;
        Some(Self { file, metadata })
    }

    pub fn code(&self, target: &Target, kernel: &KernelInfo) -> Option<Code> {
        let mut entries = self.metadata["amdhsa.kernels"].as_array()?.iter();
        let entry = entries.find(|it| it[".name"].as_str() == Some(&kernel.name))?;
        let symbol = self.file.symbol_by_name(&kernel.name)?;
        let section = self.file.section_by_index(symbol.section_index()?).ok()?;
        let bytes = section.data_range(symbol.address(), symbol.size()).ok()??;
        let later = self.file.symbols().filter(|it| {
            it.section_index() == symbol.section_index() && it.address() > symbol.address()
        });
        let end = later
            .map(|it| it.address())
            .fold(section.address() + section.size(), u64::min);

        let mut disassembler =
            Disassembler::for_amdgpu(Gpu::of(target.processor).llvm_name(), kernel.subgroup_size)?;
        let mut later_ones = (Gpu::of(target.processor).has_moved_medians)
            .then(|| Disassembler::for_amdgpu(amd::HOME_OF_MEDIANS, kernel.subgroup_size))
            .flatten();
        let (mut instructions, mut offset) = (Vec::new(), 0);
        while offset < bytes.len() {
            let (text, size) = disassembler
                .decode(&bytes[offset..])
                .or_else(|| later_ones.as_mut()?.decode(&bytes[offset..]))
                .unwrap_or_else(|| ("unknown".into(), 4));
            instructions.push(Instruction {
                offset: offset as u64,
                text,
                source: None,
                is_spill: false,
            });
            offset += size;
        }
        let number = |key: &str| entry[key].as_u64();
        Some(Code {
            instructions,
            is_traced: false,
            bytes: symbol.size(),
            storage_bytes: end - symbol.address(),
            vector_registers: number(".vgpr_count"),
            accumulator_registers: number(".agpr_count"),
            scalar_registers: number(".sgpr_count"),
            vector_spills: number(".vgpr_spill_count"),
            scalar_spills: number(".sgpr_spill_count"),
            local_bytes: number(".group_segment_fixed_size")?,
            private_bytes: number(".private_segment_fixed_size")?,
        })
    }
}

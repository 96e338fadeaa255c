//! Reads a code object: its metadata, and its instructions through LLVM's disassembler.

use crate::foreign::Disassembler;
use loom_lowering::{KernelInfo, Target};
use loom_processors::amd::{self, Gpu};
use loom_report::{
    evidence::{Code, Instruction},
    model::residency::Usage,
};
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

    fn entry(&self, name: &str) -> Option<&rmpv::Value> {
        let mut entries = self.metadata["amdhsa.kernels"].as_array()?.iter();
        entries.find(|it| it[".name"].as_str() == Some(name))
    }

    pub fn code(&self, target: &Target, kernel: &KernelInfo) -> Option<Code> {
        let entry = self.entry(&kernel.name)?;
        let symbol = self.file.symbol_by_name(&kernel.name)?;
        let section = self.file.section_by_index(symbol.section_index()?).ok()?;
        let bytes = section.data_range(symbol.address(), symbol.size()).ok()??;
        let later = self.file.symbols().filter(|it| {
            it.section_index() == symbol.section_index() && it.address() > symbol.address()
        });
        let end = later
            .map(|it| it.address())
            .fold(section.address() + section.size(), u64::min);

        let number = |key: &str| entry[key].as_u64();
        Some(Code {
            instructions: disassemble(bytes, 0, Gpu::of(target.processor), kernel.subgroup_size)?,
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

/// The first instruction has the offset `start`.
fn disassemble(bytes: &[u8], start: u64, gpu: &Gpu, wave_size: u32) -> Option<Vec<Instruction>> {
    let mut disassembler = Disassembler::for_amdgpu(gpu.llvm_name(), wave_size)?;
    let mut later_ones = (gpu.has_moved_medians)
        .then(|| Disassembler::for_amdgpu(amd::HOME_OF_MEDIANS, wave_size))
        .flatten();
    let (mut instructions, mut offset) = (Vec::new(), 0);
    while offset < bytes.len() {
        let (text, size) = disassembler
            .decode(&bytes[offset..])
            .or_else(|| later_ones.as_mut()?.decode(&bytes[offset..]))
            .unwrap_or_else(|| ("unknown".into(), 4));
        instructions.push(Instruction {
            offset: start + offset as u64,
            text,
            source: None,
            is_spill: false,
        });
        offset += size;
    }
    Some(instructions)
}

/// A kernel of any compiler's code object.
pub struct Listing {
    pub gpu: &'static Gpu,
    /// All the code of the object, by its addresses.
    pub instructions: Vec<Instruction>,
    /// What its descriptor asks for.
    pub usage: Usage,
    /// The size of each argument that a host passes.
    pub argument_bytes: Vec<usize>,
}

pub fn listing(bytes: &[u8], name: &str) -> Option<Listing> {
    loom_lowering::initialize_llvm();
    let object = CodeObject::parse(bytes)?;
    let (file, entry) = (&object.file, object.entry(name)?);
    let target = object.metadata["amdhsa.target"].as_str()?;
    let gpu = Gpu::find(target[target.find("gfx")?..].split(':').next()?)?;
    let mut symbols = file.dynamic_symbols();
    let symbol = symbols.find(|it| it.name().ok() == entry[".symbol"].as_str())?;
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    let descriptor = section
        .data_range(symbol.address(), 64)
        .ok()??
        .as_chunks()
        .0;
    let word = |offset: usize| u32::from_le_bytes(descriptor[offset / 4]);
    let (resources, is_narrow) = (word(48), word(56) >> 10 & 1 == 1);
    let wave_size = if is_narrow { 32 } else { 64 };
    let granule = if is_narrow || gpu.occupancy.has_accumulators {
        8
    } else {
        4
    };
    let arguments = entry[".args"].as_array().into_iter().flatten();
    let is_hidden = |it: &rmpv::Value| {
        it[".value_kind"]
            .as_str()
            .is_some_and(|it| it.starts_with("hidden_"))
    };
    let sizes =
        (arguments.filter(|it| !is_hidden(it))).map(|it| Some(it[".size"].as_u64()? as usize));
    let text = file.section_by_name(".text")?;
    Some(Listing {
        gpu,
        instructions: disassemble(text.data().ok()?, text.address(), gpu, wave_size)?,
        usage: Usage {
            wave_size,
            cu_mode: resources >> 29 & 1 == 0,
            workitems: None,
            // With the accumulator registers.
            vector_registers: Some(u64::from((resources & 63) + 1) * granule),
            accumulator_registers: Some(0),
            scalar_registers: entry[".sgpr_count"].as_u64(),
            local_bytes: word(0).into(),
        },
        argument_bytes: sizes.collect::<Option<_>>()?,
    })
}

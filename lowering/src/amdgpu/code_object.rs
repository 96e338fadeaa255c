//! Makes an object's kernel metadata say what upstream's says.
//!
//! LLVM names no argument, gives no alignment, and rounds the argument segment to 4 bytes, where
//! hosts written for upstream expect names, alignments and a multiple of 8. It also repeats the
//! processor mode, which upstream states in the kernel descriptor alone. An instrumented kernel
//! also names its checks, so that a file can be told from a plain one without its manifest.

use super::kin;
use crate::{
    KernelInfo, Resources,
    foreign::{self, LlvmError},
};
use loom_dialects::{Attr, Block, Diagnostic, Op, Text};
use loom_processors::amd::Gpu;
use object::{
    LittleEndian as LE, Object, ObjectSection, ObjectSymbol,
    elf::SectionHeader64,
    read::elf::{ElfFile64, FileHeader, SectionHeader},
};
use rmpv::Value;
use std::mem::{offset_of, size_of};

type Section = SectionHeader64<LE>;

const NT_AMDGPU_METADATA: u32 = 32;

/// Where a kernel descriptor holds the size of the argument segment.
const DESCRIPTOR_ARGUMENT_BYTES: usize = 8;

/// The attribute of a lowered kernel that holds its [`Description`].
pub const DESCRIPTION: &str = "loom.metadata";

/// What the metadata says of a kernel beyond what LLVM knows.
pub struct Description {
    name: Text,
    argument_bytes: i64,
    /// The name and the alignment of each.
    arguments: Vec<(Text, i64)>,
    /// The checks, and how they report.
    pub sanitizer: Option<(Text, Text)>,
}

/// `kernels` are in the order of their functions in `lowered`.
pub fn attach_descriptions(lowered: Block, kernels: &[KernelInfo]) {
    let functions = lowered.ops().filter(|op| foreign::is_amdgpu_kernel(*op));
    for (function, kernel) in functions.zip(kernels) {
        let ctx = function.ctx();
        let arguments = (kernel.arguments.iter())
            .map(|it| ctx.array(&[ctx.string(&it.name), ctx.int(it.alignment().into())]));
        let mut entries = vec![
            ("argument_bytes", ctx.int(kernel.argument_bytes.into())),
            ("arguments", ctx.array(&arguments.collect::<Vec<_>>())),
        ];
        entries.extend(kernel.sanitizer.map(|it| {
            let words = [it.to_string(), it.reporting.to_string()];
            ("sanitizer", ctx.array(&words.map(|word| ctx.string(&word))))
        }));
        function.set_named_attr(DESCRIPTION, Some(ctx.dict(&entries)));
    }
}

impl Description {
    fn of(function: Op) -> Option<Self> {
        let stored = function.named_attr(DESCRIPTION)?;
        let entry = |key| Some(stored.entries()?.find(|it| it.0 == key)?.1);
        let pair = |list: Attr| list.elements().and_then(|mut it| it.next().zip(it.next()));
        let argument = |list| pair(list).and_then(|(name, align)| name.text().zip(align.int()));
        Some(Self {
            name: function.symbol_name()?,
            argument_bytes: entry("argument_bytes")?.int()?,
            arguments: entry("arguments")?
                .elements()?
                .map(argument)
                .collect::<Option<_>>()?,
            sanitizer: (entry("sanitizer").and_then(pair))
                .and_then(|it| it.0.text().zip(it.1.text())),
        })
    }

    pub fn of_each_kernel(lowered: Op) -> Result<Vec<(Op, Self)>, Diagnostic> {
        let functions = lowered
            .body()
            .ops()
            .filter(|op| foreign::is_amdgpu_kernel(*op));
        let described = functions.map(|function| match Self::of(function) {
            Some(description) => Ok((function, description)),
            None => Err(function.error(format!("this kernel has no valid `{DESCRIPTION}`"))),
        });
        described.collect()
    }
}

/// Amends the metadata of a relocatable object, and reads each kernel's resources from it.
pub fn describe_kernels<'a>(
    gpu: &Gpu,
    object: &mut Vec<u8>,
    kernels: impl Iterator<Item = &'a Description>,
) -> Result<Vec<Resources>, LlvmError> {
    amend(gpu, object, kernels).ok_or_else(|| LlvmError("the object has no kernel metadata".into()))
}

fn amend<'a>(
    gpu: &Gpu,
    object: &mut Vec<u8>,
    kernels: impl Iterator<Item = &'a Description>,
) -> Option<Vec<Resources>> {
    let file = ElfFile64::<LE>::parse(&object[..]).ok()?;
    let section = file.section_by_name(".note")?;
    let mut notes = section.elf_section_header().notes(LE, &object[..]).ok()??;
    let mut metadata = rmpv::decode::read_value(&mut notes.next().ok()??.desc()).ok()?;
    let header = file.elf_header().e_shoff(LE) as usize + section.index().0 * size_of::<Section>();

    let target = kin::target_name(gpu.processor.name);
    set(&mut metadata, "amdhsa.target", target.into());
    let (mut edits, mut used) = (Vec::new(), Vec::new());
    for (entry, kernel) in items(field(&mut metadata, "amdhsa.kernels")?)?
        .iter_mut()
        .zip(kernels)
    {
        used.push(resources(entry)?);
        describe_arguments(entry, kernel)?;
        remove(entry, ".workgroup_processor_mode");
        if let Some((checks, reporting)) = &kernel.sanitizer {
            set(entry, "loom.sanitizer", checks.as_str().into());
            set(entry, "loom.sanitizer_reporting", reporting.as_str().into());
        }
        let descriptor = file.symbol_by_name(&format!("{}.kd", kernel.name))?;
        let start = file
            .section_by_index(descriptor.section_index()?)
            .ok()?
            .file_range()?
            .0;
        let at = (start + descriptor.address()) as usize;
        let mut bytes = object.get(at..at + descriptor.size() as usize)?.to_vec();
        let argument_bytes = u32::try_from(kernel.argument_bytes).ok()?.to_le_bytes();
        bytes[DESCRIPTOR_ARGUMENT_BYTES..][..4].copy_from_slice(&argument_bytes);
        kin::label_descriptor(gpu, &mut bytes);
        edits.push((at, bytes));
    }

    // The new note is longer, so it goes to the end of the file and its section follows it.
    let (note, start) = (encode_note(&metadata)?, object.len().next_multiple_of(8));
    for (member, value) in [
        (offset_of!(Section, sh_offset), start),
        (offset_of!(Section, sh_size), note.len()),
    ] {
        edits.push((header + member, (value as u64).to_le_bytes().to_vec()));
    }
    for (at, bytes) in edits {
        object[at..at + bytes.len()].copy_from_slice(&bytes);
    }
    kin::label_header(gpu, object);
    object.resize(start, 0);
    object.extend(note);
    Some(used)
}

fn resources(entry: &mut Value) -> Option<Resources> {
    let mut number = |key| field(entry, key)?.as_u64();
    Some(Resources {
        vector_registers: number(".vgpr_count")?,
        scalar_registers: number(".sgpr_count")?,
        vector_spills: number(".vgpr_spill_count")?,
        scalar_spills: number(".sgpr_spill_count")?,
        private_bytes: number(".private_segment_fixed_size")?,
    })
}

fn describe_arguments(entry: &mut Value, kernel: &Description) -> Option<()> {
    set(entry, ".kernarg_segment_size", kernel.argument_bytes.into());
    set(entry, ".kernarg_segment_align", 8.into());
    for (stored, &(ref name, alignment)) in items(field(entry, ".args")?)?
        .iter_mut()
        .zip(&kernel.arguments)
    {
        set(stored, ".name", name.as_str().into());
        set(stored, ".align", alignment.into());
    }
    Some(())
}

fn encode_note(metadata: &Value) -> Option<Vec<u8>> {
    const OWNER: &[u8] = b"AMDGPU\0";
    let mut body = Vec::new();
    rmpv::encode::write_value(&mut body, metadata).ok()?;
    let header = [OWNER.len() as u32, body.len() as u32, NT_AMDGPU_METADATA];
    let mut note = header.map(u32::to_le_bytes).concat();
    for part in [OWNER, &body] {
        note.extend(part);
        note.resize(note.len().next_multiple_of(4), 0);
    }
    Some(note)
}

fn field<'a>(map: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    let Value::Map(entries) = map else {
        return None;
    };
    entries
        .iter_mut()
        .find(|it| it.0.as_str() == Some(key))
        .map(|it| &mut it.1)
}

fn remove(map: &mut Value, key: &str) {
    if let Value::Map(entries) = map {
        entries.retain(|it| it.0.as_str() != Some(key));
    }
}

fn set(map: &mut Value, key: &str, value: Value) {
    remove(map, key);
    if let Value::Map(entries) = map {
        let later = entries.partition_point(|it| it.0.as_str() < Some(key));
        entries.insert(later, (key.into(), value));
    }
}

fn items(array: &mut Value) -> Option<&mut Vec<Value>> {
    match array {
        Value::Array(items) => Some(items),
        _ => None,
    }
}

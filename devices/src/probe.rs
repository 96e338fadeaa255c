//! A shader that finds out whether a Vulkan device rounds `Fma` once. Vulkan lets it round twice, and has no
//! query for that.
//!
//! For each width of float, the launch's table has a number a little above 1, and its rounded square. The
//! shader replaces the square by the error of that rounding, which is zero unless `Fma` is fused.

use crate::shader::Shader;
use rspirv::{
    binary::Assemble,
    dr::{self, Builder, Operand},
    spirv::{
        AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl,
        GlslStd450Op, MemoryAccess, MemoryModel, StorageClass,
    },
};

pub(crate) const NAME: &str = "probe";

/// The words of the table for floats of a width, and what the second becomes if `Fma` is fused.
pub(crate) fn trial(bits: u32) -> ([u64; 2], u64) {
    let (fraction, bias) = match bits {
        16 => (10, 15),
        32 => (23, 127),
        _ => (52, 1023),
    };
    // (1 + 2^-n)² is 1 + 2^(1 - n) + 2^-2n, of which the last term is rounded away.
    let (n, one) = (fraction / 2 + 1, bias << fraction);
    let above_one = |exponent: u64| one | 1 << (fraction - exponent);
    ([above_one(n), above_one(n - 1)], (bias - 2 * n) << fraction)
}

pub(crate) fn shader(widths: &[u32]) -> Shader {
    Shader {
        words: build(widths)
            .expect("each instruction has its block")
            .assemble(),
        modes: vec![(ExecutionMode::LocalSize, vec![1; 3])],
        bindings: 2 * widths.len(),
        ..Shader::default()
    }
}

fn build(widths: &[u32]) -> Result<dr::Module, dr::Error> {
    let mut b = Builder::new();
    b.set_version(1, 6);
    for capability in [
        Capability::Shader,
        Capability::Int64,
        Capability::PhysicalStorageBufferAddresses,
    ] {
        b.capability(capability);
    }
    b.memory_model(
        AddressingModel::PhysicalStorageBuffer64,
        MemoryModel::GLSL450,
    );
    let (library, void, long) = (
        b.ext_inst_import("GLSL.std.450"),
        b.type_void(),
        b.type_int(64, 0),
    );
    let block = b.type_struct([long]);
    b.decorate(block, Decoration::Block, []);
    b.member_decorate(block, 0, Decoration::Offset, [Operand::LiteralBit32(0)]);
    let [to_block, to_address] =
        [block, long].map(|it| b.type_pointer(None, StorageClass::PushConstant, it));
    let to_word = b.type_pointer(None, StorageClass::PhysicalStorageBuffer, long);
    let (root, signature) = (
        b.variable(to_block, None, StorageClass::PushConstant, None),
        b.type_function(void, []),
    );

    let entry = b.begin_function(void, None, FunctionControl::NONE, signature)?;
    b.begin_block(None)?;
    let int = b.type_int(32, 0);
    let zero = b.constant_bit32(int, 0);
    let member = b.access_chain(to_address, None, root, [zero])?;
    let table = b.load(long, None, member, None, [])?;
    let (aligned, eight) = (Some(MemoryAccess::ALIGNED), || [Operand::LiteralBit32(8)]);
    for (index, &bits) in (0..).zip(widths) {
        let (float, integer) = (b.type_float(bits, None), b.type_int(bits, 0));
        match bits {
            16 => [Capability::Float16, Capability::Int16]
                .into_iter()
                .for_each(|it| b.capability(it)),
            64 => b.capability(Capability::Float64),
            _ => {}
        }
        let resize = |b: &mut Builder, ty, value| {
            if bits == 64 {
                Ok(value)
            } else {
                b.u_convert(ty, None, value)
            }
        };
        let mut read = |word: u64| {
            let offset = b.constant_bit64(long, 16 * index + 8 * word);
            let address = b.i_add(long, None, table, offset)?;
            let pointer = b.convert_u_to_ptr(to_word, None, address)?;
            let word = b.load(long, None, pointer, aligned, eight())?;
            let narrow = resize(&mut b, integer, word)?;
            Ok::<_, dr::Error>((pointer, b.bitcast(float, None, narrow)?))
        };
        let ((_, number), (place, square)) = (read(0)?, read(1)?);
        let operands = [number, number, b.f_negate(float, None, square)?].map(Operand::IdRef);
        let error = b.ext_inst(float, None, library, GlslStd450Op::Fma as u32, operands)?;
        b.decorate(error, Decoration::NoContraction, []);
        let narrow = b.bitcast(integer, None, error)?;
        let word = resize(&mut b, long, narrow)?;
        b.store(place, word, aligned, eight())?;
    }
    b.ret()?;
    b.end_function()?;
    b.entry_point(ExecutionModel::GLCompute, entry, NAME, [root]);
    b.execution_mode(entry, ExecutionMode::LocalSize, [1; 3]);
    Ok(b.module())
}

//! LLVM keeps a small private array in registers, as a vector of the array's elements. Ours are arrays of
//! bytes, so a word at a run-time index would be put together from four lookups among up to 128 bytes,
//! and a few such loads keep the register allocator busy for minutes. This pass gives such an array the
//! widest elements that all its accesses allow.

use crate::foreign::ir::{Function, Value};
use inkwell::values::{InstructionOpcode::*, InstructionValue};

/// The most that LLVM keeps in registers.
const MOST_BYTES: u64 = 128;

struct Access<'a> {
    instruction: InstructionValue<'a>,
    /// Which operand the pointer is.
    operand: u32,
    /// What is added to the array's address.
    offsets: Vec<Value<'a>>,
    /// A power of two that divides its size and its address.
    unit: u64,
}

/// `None` if the address goes anywhere but to loads and stores.
fn accesses<'a>(array: Value<'a>) -> Option<(Vec<Access<'a>>, Vec<Value<'a>>)> {
    let (mut accesses, mut pointers, mut next) = (Vec::new(), vec![(array, Vec::new())], 0);
    while let Some((pointer, offsets)) = pointers.get(next).cloned() {
        next += 1;
        for instruction in pointer.reading_instructions() {
            let (operand, data) = match instruction.get_opcode() {
                Load => (0, Value::result_of(instruction)?),
                Store => (1, Value::operand_of(instruction, 0)?),
                _ => {
                    let sum = Value::result_of(instruction)?;
                    let [_, offset] = sum.pointer_and_offset()?;
                    pointers.push((sum, [&offsets[..], &[offset]].concat()));
                    continue;
                }
            };
            let bits = data.int_width().or(data.float_width())? * data.lanes().unwrap_or(1);
            let alignment = instruction.get_alignment().ok()?;
            accesses.push(Access {
                instruction,
                operand,
                offsets: offsets.clone(),
                unit: (1 << (bits.trailing_zeros().saturating_sub(3)).min(alignment.ilog2())),
            });
        }
    }
    Some((accesses, pointers.into_iter().map(|it| it.0).collect()))
}

pub fn widen(function: Function) {
    for array in function.values() {
        let Some(bytes) = array
            .allocated_bytes()
            .filter(|it| (1..=MOST_BYTES).contains(it))
        else {
            continue;
        };
        let Some((accesses, pointers)) = accesses(array) else {
            continue;
        };
        let alignment = array
            .instruction()
            .and_then(|it| it.get_alignment().ok())
            .unwrap_or(1);
        let units = accesses.iter().map(|it| it.unit);
        let unit = units
            .chain([4, alignment.into(), 1 << bytes.trailing_zeros()])
            .min()
            .unwrap_or(1);
        if unit == 1 {
            continue;
        }
        let b = function.before(array);
        let element = b.int_type(8 * unit as u32);
        let wide = b.array(element, (bytes / unit) as u32, alignment);
        for access in accesses {
            let b = function.at(access.instruction);
            let offsets = access.offsets.iter().map(|it| b.resize(SExt, *it, 32));
            let offset = offsets
                .reduce(|all, it| b.binary(Add, all, it))
                .unwrap_or(b.int(32, 0));
            let index = b.binary(LShr, offset, b.int(32, unit.ilog2().into()));
            access
                .instruction
                .set_operand(access.operand, b.element_at(wide, element, index).0);
        }
        let old = pointers.into_iter().rev().filter_map(Value::instruction);
        old.for_each(|it| it.erase_from_basic_block());
    }
}

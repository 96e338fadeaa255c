//! Calls from host code of other dialects into a CPU's object, through the ABI that C uses.

use super::host_code::{Emitted, HostCode};
use crate::{KernelInfo, c_abi::names, cpu::SCRATCH_ALIGNMENT};
use loom_dialects::{Op, Scalar, Value};
use loom_passes::HostPart;

/// The function that frees the blocks of a `loom_storage`, given the first.
const RELEASE: &str = "loom.release";
const WORD: u32 = 8;
const GRID_BYTES: u32 = 24;

/// Memory on the heap, since a call may stand in a loop. The caller frees it.
fn allocate(code: &HostCode, bytes: Value) -> Emitted<Value> {
    let alignment = code.int(Scalar::I64, SCRATCH_ALIGNMENT as i64);
    let pointer = Some(code.pointer_ty());
    let block = (code.call("aligned_alloc", &[alignment, bytes], pointer)?).result(0);
    code.require(code.is_set(block), "there is no memory for this call")?;
    Ok(block)
}

fn padded(code: &HostCode, bytes: u32) -> Value {
    let bytes = u64::from(bytes).next_multiple_of(SCRATCH_ALIGNMENT);
    code.int(Scalar::I64, bytes as i64)
}

/// Runs a whole grid on the calling thread. `grid` has the counts and the size, as `i64`.
pub fn launch(
    code: &HostCode,
    kernel: &KernelInfo,
    grid: [Value; 6],
    arguments: &[Value],
) -> Emitted {
    let head = padded(code, GRID_BYTES + kernel.argument_bytes);
    let scratch_bytes = code.global(&names::scratch(&kernel.name))?;
    let block = allocate(code, code.binary("arith.addi", head, scratch_bytes))?;
    for (number, offset) in grid.into_iter().zip((0..).step_by(4)) {
        let number = code.cast("arith.trunci", number, code.ty(Scalar::I32));
        code.store(number, block, offset);
    }
    for (argument, slot) in arguments.iter().zip(&kernel.arguments) {
        let bits = [Scalar::I32, Scalar::I64][usize::from(slot.size == WORD)];
        code.store(
            code.to_bits(*argument, bits),
            block,
            GRID_BYTES + slot.offset,
        );
    }
    // With a null channel the kernel prints by itself.
    for slot in kernel.arguments.iter().filter(|it| it.is_print_channel()) {
        code.store(code.null(), block, GRID_BYTES + slot.offset);
    }
    let rows = code.binary("arith.muli", grid[1], grid[2]);
    let operands = [
        code.offset(block, code.int(Scalar::I64, GRID_BYTES.into())),
        block,
        code.int(Scalar::I64, 0),
        code.binary("arith.muli", grid[0], rows),
        code.offset(block, head),
    ];
    let entry = names::kernel(&kernel.name);
    let outcome = code.call(&entry, &operands, Some(code.pointer_ty()))?;
    code.check(outcome.result(0))?;
    code.call("free", &[block], None).map(drop)
}

/// Replaces the stand-in for a part of a host function by a call of that part.
pub fn call_part(module: Op, part: &HostPart) -> Emitted {
    let (call, code) = (part.call, HostCode::before(part.call, module));
    let first_result = WORD * (1 + call.operand_count() as u32);
    let bytes = first_result + WORD * call.result_count() as u32;
    // The block starts with the call's `loom_storage`.
    let block = allocate(&code, padded(&code, bytes))?;
    code.store(code.null(), block, 0);
    for (argument, word) in call.operands().zip(1..) {
        code.store(code.to_bits(argument, Scalar::I64), block, WORD * word);
    }
    let operands =
        [0, WORD, first_result].map(|it| code.offset(block, code.int(Scalar::I64, it.into())));
    let entry = names::words(&part.symbol);
    let outcome = code.call(&entry, &operands, Some(code.pointer_ty()))?;
    code.check(outcome.result(0))?;
    let results = call.results().zip(0..).map(|(result, word)| {
        let bits = code.load(code.ty(Scalar::I64), block, first_result + WORD * word);
        code.scalar_in(bits, result.mlir_type().scalar().expect("it is a scalar"))
    });
    let results = Vec::from_iter(results);
    release(&code, block)?;
    call.replace_with(&results);
    Ok(())
}

/// Frees a list of blocks, each of which starts with the address of the next.
fn release(code: &HostCode, first: Value) -> Emitted {
    code.call_helper(RELEASE, first, |code, entry| {
        let [test, body, end] = [(); 3].map(|()| entry.region().add_empty_block());
        let block = test.add_argument(code.pointer_ty(), code.at.loc);
        (code.at).foreign_branch("llvm.br", &[entry.argument(0)], &[], &[test]);
        let code = code.at_end(test);
        code.branch(code.is_set(block), [body, end]);
        code.at_end(end).effect("llvm.return", &[]);

        let code = code.at_end(body);
        let next = code.load(code.pointer_ty(), block, 0);
        code.call("free", &[block], None)?;
        code.at.foreign_branch("llvm.br", &[next], &[], &[test]);
        Ok(())
    })
}

//! The executable for IREE's local devices. Each export is a function with the ABI of IREE's
//! `executable_library.h`, which runs one workgroup through the kernel's entry point.

use super::interface::Interface;
use loom_core::cpu_symbols;
use loom_lowering::cpu::SCRATCH_ALIGNMENT;

/// `iree_hal_executable_dispatch_state_v0_t` and `iree_hal_executable_workgroup_state_v0_t`.
const DISPATCH: &str = "!llvm.struct<(i32, i32, i16, i16, i32, i32, i16, i8, i8, ptr, ptr, ptr)>";
const WORKGROUP: &str = "!llvm.struct<(i32, i32, i16, i16, i32, ptr, i32)>";
const ENTRY: &str = "(!llvm.ptr, !llvm.ptr, i64, i64, !llvm.ptr) -> !llvm.ptr";

/// IREE's threads flush subnormal numbers to zero, and a kernel must not. The first text turns that off,
/// and the second restores the mode. All operands and results pass through memory, so the clobber keeps
/// the arithmetic between the two.
fn exact_floats(architecture: &str) -> [String; 2] {
    const ASM: &str = "llvm.inline_asm has_side_effects";
    // The mode is in a word of memory on one, and in a register on the other.
    let (read, write, flushing): (_, fn(&str) -> String, u64) = match architecture {
        "x86_64" => (
            format!(
                r#"%cell = llvm.alloca %one x i64 : (i64) -> !llvm.ptr
      llvm.store %zero, %cell : i64, !llvm.ptr
      {ASM} "stmxcsr ($0)", "r,~{{memory}}" %cell : (!llvm.ptr) -> ()
      %mode = llvm.load %cell : !llvm.ptr -> i64"#
            ),
            |mode| {
                format!(
                    r#"llvm.store {mode}, %cell : i64, !llvm.ptr
      {ASM} "ldmxcsr ($0)", "r,~{{memory}}" %cell : (!llvm.ptr) -> ()"#
                )
            },
            1 << 15 | 1 << 6,
        ),
        "arm_64" => (
            format!(r#"%mode = {ASM} "mrs $0, fpcr", "=r" : () -> i64"#),
            |mode| format!(r#"{ASM} "msr fpcr, $0", "r,~{{memory}}" {mode} : (i64) -> ()"#),
            1 << 24 | 1 << 19,
        ),
        // RISC-V has no such mode.
        _ => return Default::default(),
    };
    let (kept, enter) = (!flushing as i64, write("%exact"));
    let enter = format!(
        "{read}
      %kept = llvm.mlir.constant({kept} : i64) : i64
      %exact = llvm.and %mode, %kept : i64
      {enter}"
    );
    [enter, write("%mode")]
}

/// It names no variant of its own, so that IREE links it with the rest of the program.
pub fn executable(name: &str, triple: &str, object: &str, kernels: &[Interface]) -> String {
    let architecture = match triple.split('-').next().unwrap_or_default() {
        "aarch64" => "arm_64",
        "riscv64" => "riscv_64",
        other => other,
    };
    let exports = kernels.iter().enumerate().map(|(ordinal, kernel)| {
        let bytes = kernel.info.scratch_bytes.expect("the code is for a CPU") + SCRATCH_ALIGNMENT;
        kernel.export(ordinal, &format!("workgroup_local_memory = {bytes}"))
    });
    let exports = String::from_iter(exports);
    let functions = String::from_iter(kernels.iter().map(|it| function(it, architecture)));
    format!(
        r#"hal.executable.source private {name} <objects = #hal.executable.objects<{{
    #hal.executable.target<"llvm-cpu", "embedded-elf-{architecture}"> = [{object}]}}>> {{
{exports}  builtin.module {{
{functions}  }}
}}
"#
    )
}

/// Copies the bindings and the constants to their places in `%arguments`.
fn copies(kernel: &Interface) -> String {
    let (mut bindings, mut constants, mut text) = (0.., 0.., String::new());
    for slot in kernel.parameters.iter().map(|it| it.slot) {
        let (array, ty, step, next) = match slot.ty {
            None => ("%bindings", "!llvm.ptr", 8, &mut bindings),
            Some(_) => ("%constants", "i32", 4, &mut constants),
        };
        for (at, index) in (slot.offset..slot.offset + slot.size)
            .step_by(step)
            .zip(next)
        {
            text += &format!(
                "      %from{at} = llvm.getelementptr {array}[{index}] : (!llvm.ptr) -> !llvm.ptr, {ty}
      %value{at} = llvm.load %from{at} : !llvm.ptr -> {ty}
      %to{at} = llvm.getelementptr %arguments[{at}] : (!llvm.ptr) -> !llvm.ptr, i8
      llvm.store %value{at}, %to{at} : {ty}, !llvm.ptr
"
            );
        }
    }
    text
}

fn function(kernel: &Interface, architecture: &str) -> String {
    let [enter, leave] = exact_floats(architecture);
    let entry = cpu_symbols::kernel(&kernel.info.name);
    let (entry, name) = (kernel.op.ctx().symbol(&entry), kernel.export_symbol());
    let (words, copies) = (kernel.info.argument_bytes / 8, copies(kernel));
    let ([x, y, z], slack) = (kernel.workgroup_size, SCRATCH_ALIGNMENT - 1);
    format!(
        r#"    llvm.func {entry}{ENTRY} attributes {{hal.import.static}}
    llvm.func {name}(%environment: !llvm.ptr, %dispatch_state: !llvm.ptr, %workgroup_state: !llvm.ptr) -> i32 {{
      %zero = llvm.mlir.constant(0 : i64) : i64
      %one = llvm.mlir.constant(1 : i64) : i64
      {enter}
      %dispatch = llvm.load %dispatch_state : !llvm.ptr -> {DISPATCH}
      %workgroup = llvm.load %workgroup_state : !llvm.ptr -> {WORKGROUP}

      %arguments = llvm.alloca %one x !llvm.array<{words} x i64> : (i64) -> !llvm.ptr
      %constants = llvm.extractvalue %dispatch[9] : {DISPATCH}
      %bindings = llvm.extractvalue %dispatch[10] : {DISPATCH}
{copies}
      %columns = llvm.extractvalue %dispatch[4] : {DISPATCH}
      %rows = llvm.extractvalue %dispatch[5] : {DISPATCH}
      %short_layers = llvm.extractvalue %dispatch[6] : {DISPATCH}
      %layers = llvm.zext %short_layers : i16 to i32
      %grid0 = llvm.mlir.constant(dense<[0, 0, 0, {x}, {y}, {z}]> : tensor<6xi32>) : !llvm.array<6 x i32>
      %grid1 = llvm.insertvalue %columns, %grid0[0] : !llvm.array<6 x i32>
      %grid2 = llvm.insertvalue %rows, %grid1[1] : !llvm.array<6 x i32>
      %grid3 = llvm.insertvalue %layers, %grid2[2] : !llvm.array<6 x i32>
      %grid = llvm.alloca %one x !llvm.array<6 x i32> : (i64) -> !llvm.ptr
      llvm.store %grid3, %grid : !llvm.array<6 x i32>, !llvm.ptr

      %column = llvm.extractvalue %workgroup[0] : {WORKGROUP}
      %row = llvm.extractvalue %workgroup[1] : {WORKGROUP}
      %layer = llvm.extractvalue %workgroup[2] : {WORKGROUP}
      %x = llvm.zext %column : i32 to i64
      %y = llvm.zext %row : i32 to i64
      %z = llvm.zext %layer : i16 to i64
      %width = llvm.zext %columns : i32 to i64
      %height = llvm.zext %rows : i32 to i64
      %rows_below = llvm.mul %z, %height : i64
      %rows_before = llvm.add %rows_below, %y : i64
      %row_start = llvm.mul %rows_before, %width : i64
      %first = llvm.add %row_start, %x : i64
      %end = llvm.add %first, %one : i64

      %memory = llvm.extractvalue %workgroup[5] : {WORKGROUP}
      %address = llvm.ptrtoint %memory : !llvm.ptr to i64
      %negated = llvm.sub %zero, %address : i64
      %slack = llvm.mlir.constant({slack} : i64) : i64
      %padding = llvm.and %negated, %slack : i64
      %scratch = llvm.getelementptr %memory[%padding] : (!llvm.ptr, i64) -> !llvm.ptr, i8

      %failure = llvm.call {entry}(%arguments, %grid, %first, %end, %scratch) : {ENTRY}
      {leave}
      %none = llvm.mlir.zero : !llvm.ptr
      %has_failed = llvm.icmp "ne" %failure, %none : !llvm.ptr
      %status = llvm.zext %has_failed : i1 to i32
      llvm.return %status : i32
    }}
"#
    )
}

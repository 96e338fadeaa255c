//! A kernel's entry point, which runs a range of workgroups:
//!
//! ```c
//! const char *entry(const void *arguments, const uint32_t grid[6], uint64_t first, uint64_t end,
//!                   void *scratch);
//! ```
//!
//! The scratch memory holds the number of the current workgroup, the workgroup memory, the private
//! memory and the arrays of lanes, in that order.

use super::{Input, Kernel};
use crate::{
    c_abi::{
        names,
        symbols::{self, Linkage},
    },
    cpu::wave::{self, Invocation, Workgroup},
    emit::{AccessOptions, Emitter, Function, machine::Machine},
    foreign,
};
use loom_dialects::{Block, Builder, Op, Scalar, Value, words::IntPredicate::Eq};

pub const SCRATCH_ALIGNMENT: u64 = 256;

/// The most invocations of a workgroup whose size the launch decides.
pub const MAX_WORKGROUP_SIZE: u32 = 1024;

struct Grid {
    counts: [Value; 3],
    size: [Value; 3],
}

impl Grid {
    fn read(e: &Emitter, grid: Value) -> Self {
        let word = |index: usize| {
            e.load(
                e.offset(grid, e.i64(4 * index as i64)),
                e.ty(Scalar::I32),
                &AccessOptions::aligned(4),
            )
        };
        let fixed = e.machine().signature().workgroup_size;
        Self {
            counts: [0, 1, 2].map(word),
            size: [0, 1, 2]
                .map(|axis| fixed.map_or_else(|| word(3 + axis), |size| e.i32(size[axis].into()))),
        }
    }

    fn position(&self, e: &Emitter, flat: Value) -> [Value; 3] {
        // An empty grid has no workgroup to run, and must not divide by zero on the way.
        let [x, y, _] = self
            .counts
            .map(|count| e.extui(e.maxui(count, e.i32(1)), Scalar::I64));
        let rows = e.divui(flat, x);
        [e.remui(flat, x), e.remui(rows, y), e.divui(rows, y)].map(|id| e.trunci(id, Scalar::I32))
    }

    fn next(&self, e: &Emitter, position: &[Value]) -> Vec<Value> {
        let mut carry = e.bool(true);
        let step = |(&id, count)| {
            let id = e.addi(id, e.extui(carry, Scalar::I32));
            carry = e.cmpi(Eq, id, count);
            e.select(carry, e.i32(0), id)
        };
        position.iter().zip(self.counts).map(step).collect()
    }
}

/// The start of each private allocation, and the end of the last.
fn place_private(
    e: &Emitter,
    kernel: &Kernel,
    scratch: Value,
    mut end: u64,
    capacity: u32,
) -> (Vec<Value>, u64) {
    let mut starts = Vec::new();
    for private in kernel.private.borrow().iter() {
        end = end.next_multiple_of(SCRATCH_ALIGNMENT);
        let mut start = e.offset(scratch, e.i64(end as i64));
        if private.alignment > SCRATCH_ALIGNMENT {
            start = symbols::align_up(e, start, private.alignment);
            end += private.alignment;
        }
        starts.push(start);
        end += private.stride * u64::from(capacity);
    }
    (starts, end)
}

/// Emits a workgroup at `position`, and returns the size of the scratch memory.
fn emit_workgroup(
    e: &Emitter,
    kernel: &Kernel,
    draft: Block,
    grid: &Grid,
    position: &[Value],
    memory: u64,
) -> u64 {
    let (signature, [arguments, scratch]) =
        (kernel.signature(), [0, 4].map(|it| e.entry().argument(it)));
    let fixed = signature
        .workgroup_size
        .map(|size| size.iter().product::<u32>());
    let [x, y, z] = grid.size;
    let size = fixed.map_or_else(|| e.muli(e.muli(x, y), z), |size| e.i32(size.into()));
    let capacity = fixed.unwrap_or(MAX_WORKGROUP_SIZE);
    let (private, reserved) =
        place_private(e, kernel, scratch, SCRATCH_ALIGNMENT + memory, capacity);

    let inputs = |first: Input| draft.arguments().skip(first as usize);
    let pointers = [
        arguments,
        e.offset(scratch, e.i64(SCRATCH_ALIGNMENT as i64)),
    ];
    let launch = [position, &grid.counts, &grid.size, &private].concat();
    let shared = (inputs(Input::Arguments).zip(pointers))
        .chain(inputs(Input::Workgroup).zip(launch))
        .collect();
    let workgroup = Workgroup {
        isa: kernel.isa,
        size,
        capacity,
        width: kernel.width(),
        wave_size: signature.subgroup_size,
        shared,
        scratch,
        reserved,
    };

    let [flat, column, row, lane, wave] = [
        Input::Flat,
        Input::Column,
        Input::Row,
        Input::Lane,
        Input::Wave,
    ]
    .map(|it| draft.argument(it as usize));
    let invocation = Invocation {
        body: draft,
        markers: &kernel.markers.borrow(),
        flat,
        column,
        row,
        lane,
        wave,
    };
    wave::emit_workgroup(e, &invocation, &workgroup)
}

/// The size of the scratch memory of a kernel in a lowered module.
pub fn scratch_bytes(lowered: Op, name: &str) -> Option<u64> {
    let value = (lowered.find_symbol(&names::scratch(name))?).named_attr("value")?;
    Some(u64::from_le_bytes(
        foreign::string_bytes(value)?.try_into().ok()?,
    ))
}

/// Defines the entry point and the size of its scratch memory, from the code of one invocation.
pub fn define_entry(kernel: &Kernel, draft: Op, workgroup_bytes: u64) {
    let (module, ctx, name) = (
        Builder::before(draft),
        draft.ctx(),
        &kernel.signature().name,
    );
    let (pointer, number) = (foreign::pointer_type(ctx, 0), ctx.scalar_type(Scalar::I64));
    let parameters = [pointer, pointer, number, number, pointer];
    let (entry, block) = symbols::define(
        module,
        &names::kernel(name),
        Linkage::External,
        &parameters,
        Some(pointer),
    );
    symbols::mark_noalias(entry, parameters.iter().map(|ty| *ty == pointer));

    let function = Function::new(kernel, block);
    let e = function.emitter(Builder::at_end(block, draft.loc()));
    let [grid, first, end, scratch] = [1, 2, 3, 4].map(|it| block.argument(it));
    let (grid, draft) = (
        Grid::read(&e, grid),
        draft.region(0).entry().expect("the draft has a body"),
    );
    let mut scratch_bytes = 0;
    e.count(
        [first, end, e.i64(1)],
        &grid.position(&e, first),
        |e, flat, position| {
            e.store(flat, scratch, &AccessOptions::aligned(8));
            scratch_bytes = emit_workgroup(e, kernel, draft, &grid, position, workgroup_bytes);
            grid.next(e, position)
        },
    );
    e.op(
        "llvm.return",
        &[e.value("llvm.mlir.zero", &[], &[], pointer)],
        &[],
        &[],
    );
    let bytes = scratch_bytes
        .next_multiple_of(SCRATCH_ALIGNMENT)
        .to_le_bytes();
    symbols::define_bytes(module, &names::scratch(name), Linkage::External, &bytes, 8);
}

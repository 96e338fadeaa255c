//! The records that a mix of instructions fills.

use crate::{
    isa::{Count::*, Mix},
    schema::{
        Accesses, Economics, InstructionMix, IssuedMemory, MemoryEconomics, OperationEconomics,
        Operations, new,
    },
};

fn operations(mix: &Mix) -> Operations {
    new!(Operations {
        scalar_alu_count: mix.get(ScalarAlu),
        vector_alu_count: mix.get(VectorAlu),
        matrix_count: mix.get(Matrix),
        mfma_count: mix.get(Mfma),
        smfmac_count: mix.get(Smfmac),
        wmma_count: mix.get(Wmma),
        swmmac_count: mix.get(Swmmac),
        dot_count: mix.get(Dot),
        branch_count: mix.get(Branch),
        execution_barrier_count: mix.get(ExecutionBarrier),
        barrier_count: mix.get(Barrier),
        control_count: mix.get(Control),
        conversion_count: mix.get(Conversion),
        cache_count: mix.get(Cache),
        register_move_count: mix.get(Move),
        unknown_count: mix.get(Unknown),
    })
}

pub fn instruction_mix(mix: &Mix) -> InstructionMix {
    new!(InstructionMix {
        operations: operations(mix),
        global_load_count: mix.get(GlobalLoad),
        global_store_count: mix.get(GlobalStore),
        buffer_load_count: mix.get(BufferLoad),
        buffer_store_count: mix.get(BufferStore),
        flat_memory_count: mix.get(Flat),
        local_memory_count: mix.get(Local),
        scalar_memory_count: mix.get(ScalarMemory),
        private_memory_count: mix.get(Private),
        atomic_count: mix.get(Atomic),
        memory_read_byte_count: mix.get(ReadBytes),
        memory_write_byte_count: mix.get(WriteBytes),
        memory_read_unknown_width_count: mix.get(ReadUnknown),
        memory_write_unknown_width_count: mix.get(WriteUnknown),
    })
}

fn issued_memory(mix: &Mix) -> IssuedMemory {
    new!(IssuedMemory {
        read_bytes: mix.get(ReadBytes),
        write_bytes: mix.get(WriteBytes),
        total_bytes: mix.get(ReadBytes).saturating_add(mix.get(WriteBytes)),
        read_unknown_width_count: mix.get(ReadUnknown),
        write_unknown_width_count: mix.get(WriteUnknown),
        accesses: new!(Accesses {
            global_load_count: mix.get(GlobalLoad),
            global_store_count: mix.get(GlobalStore),
            buffer_load_count: mix.get(BufferLoad),
            buffer_store_count: mix.get(BufferStore),
            flat_memory_count: mix.get(Flat),
            local_memory_count: mix.get(Local),
            scalar_memory_count: mix.get(ScalarMemory),
            private_memory_count: mix.get(Private),
            atomic_count: mix.get(Atomic),
        }),
        global_load_byte_count: mix.get(GlobalRead),
        global_store_byte_count: mix.get(GlobalWrite),
        buffer_load_byte_count: mix.get(BufferRead),
        buffer_store_byte_count: mix.get(BufferWrite),
        flat_read_byte_count: mix.get(FlatRead),
        flat_write_byte_count: mix.get(FlatWrite),
        local_read_byte_count: mix.get(LocalRead),
        local_write_byte_count: mix.get(LocalWrite),
        scalar_read_byte_count: mix.get(ScalarRead),
        scalar_write_byte_count: mix.get(ScalarWrite),
        private_read_byte_count: mix.get(PrivateRead),
        private_write_byte_count: mix.get(PrivateWrite),
    })
}

/// From the dynamic mix of one workitem, and the number of workitems in a dispatch.
pub fn economics(mix: &Mix, workitems: Option<u64>) -> Economics {
    let dispatch = workitems.and_then(|workitems| mix.times(workitems));
    new!(Economics {
        operations: new!(OperationEconomics {
            per_workitem: operations(mix),
            dispatch: dispatch.as_ref().map(operations)
        }),
        memory: new!(MemoryEconomics {
            per_workitem_issued: issued_memory(mix),
            dispatch_issued: dispatch.as_ref().map(issued_memory)
        }),
    })
}

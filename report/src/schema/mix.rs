//! Counts of instructions and of the bytes that they name.

use super::record::records;

records! {
    pub struct Operations {
        scalar_alu_count: u64,
        vector_alu_count: u64,
        matrix_count: u64,
        mfma_count: u64,
        smfmac_count: u64,
        wmma_count: u64,
        swmmac_count: u64,
        dot_count: u64,
        branch_count: u64,
        execution_barrier_count: u64,
        barrier_count: u64,
        control_count: u64,
        conversion_count: u64,
        cache_count: u64,
        register_move_count: u64,
        unknown_count: u64,
    }

    pub struct InstructionMix {
        operations..Operations,
        global_load_count: u64,
        global_store_count: u64,
        buffer_load_count: u64,
        buffer_store_count: u64,
        flat_memory_count: u64,
        local_memory_count: u64,
        scalar_memory_count: u64,
        private_memory_count: u64,
        atomic_count: u64,
        memory_read_byte_count: u64,
        memory_write_byte_count: u64,
        memory_read_unknown_width_count: u64,
        memory_write_unknown_width_count: u64,
        ..unknown
    }

    pub struct Accesses {
        global_load_count: u64,
        global_store_count: u64,
        buffer_load_count: u64,
        buffer_store_count: u64,
        flat_memory_count: u64,
        local_memory_count: u64,
        scalar_memory_count: u64,
        private_memory_count: u64,
        atomic_count: u64,
    }

    pub struct IssuedMemory {
        read_bytes: u64,
        write_bytes: u64,
        total_bytes: u64,
        read_unknown_width_count: u64,
        write_unknown_width_count: u64,
        accesses..Accesses,
        global_load_byte_count: u64,
        global_store_byte_count: u64,
        buffer_load_byte_count: u64,
        buffer_store_byte_count: u64,
        flat_read_byte_count: u64,
        flat_write_byte_count: u64,
        local_read_byte_count: u64,
        local_write_byte_count: u64,
        scalar_read_byte_count: u64,
        scalar_write_byte_count: u64,
        private_read_byte_count: u64,
        private_write_byte_count: u64,
    }

    pub struct Economics {
        operations: OperationEconomics,
        memory: MemoryEconomics,
    }

    pub struct OperationEconomics {
        per_workitem: Operations,
        dispatch: Operations,
    }

    pub struct MemoryEconomics {
        per_workitem_issued: IssuedMemory,
        dispatch_issued: IssuedMemory,
    }
}

//! What the entry points of a CPU object or a WebAssembly module are called.

/// Runs a range of a kernel's workgroups.
pub fn kernel(name: &str) -> String {
    format!("loom_kernel_{name}")
}

/// The `u64` that is the size of a kernel's scratch memory.
pub fn scratch(name: &str) -> String {
    format!("loom_scratch_{name}")
}

/// A kernel's launch region, as a host function.
pub fn grid(name: &str) -> String {
    format!("loom_grid_{name}")
}

/// These point to the functions that run the initializers and the deinitializers, if there are any.
pub const INITIALIZE: &str = "loom_initialize";
pub const FINALIZE: &str = "loom_finalize";

/// Calls a host function on arrays of words.
pub fn words(name: &str) -> String {
    format!("loom_words_{name}")
}

/// The memory of a WebAssembly module.
pub const MEMORY: &str = "loom_memory";

/// In a WebAssembly module whose functions can fail: gives the address of the last one's message.
pub const FAILURE: &str = "loom_failure";

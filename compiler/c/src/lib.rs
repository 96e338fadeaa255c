//! `libloomc.so`: `loom-compiler` behind upstream's C ABI.
//!
//! The whole crate is a foreign interface. `include/loomc.h` has the contract of every function,
//! and each one's safety rests on its caller keeping to that: a pointer is null or points to what
//! its type says. A handle is a `Box`, and a `*mut *mut` parameter is a [`foreign::Out`].
#![allow(unsafe_code, unsafe_op_in_unsafe_fn)]

mod compile;
mod cxx;
mod describe;
mod edition;
mod emit;
mod foreign;
mod launch;
mod link;
mod memory;
mod outcome;
mod setup;
mod specialization;
mod status;
mod status_calls;
mod steps;

mod abi {
    #![allow(dead_code, non_camel_case_types, non_upper_case_globals)]
    include!(concat!(env!("OUT_DIR"), "/abi.rs"));
}

//! The crate's foreign interfaces: the operating system, generated host code, HIP and CUDA. All of
//! its `unsafe` code is here.
#![allow(unsafe_code)]

pub(crate) mod cuda;
pub(crate) mod hip;
pub(crate) mod host;
mod jit;
mod library;
pub(crate) mod loader;
pub(crate) mod memory;
pub(crate) mod pages;
pub(crate) mod process;

//! The crate's foreign interfaces: the operating system, generated host code, and HIP. All of its
//! `unsafe` code is here.
#![allow(unsafe_code)]

pub(crate) mod hip;
pub(crate) mod host;
pub(crate) mod pages;
pub(crate) mod process;

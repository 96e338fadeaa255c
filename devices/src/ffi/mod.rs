//! The crate's foreign interfaces: the operating system, generated host code, HIP and CUDA. All of
//! its `unsafe` code is here.
#![allow(unsafe_code)]

mod cuda;
mod hip;
pub(crate) mod host;
mod library;
pub(crate) mod loader;
pub(crate) mod pages;
pub(crate) mod printf;
pub(crate) mod process;
pub(crate) mod shared;
mod stopwatch;

use crate::{DeviceKind, Error, Result, driver::Driver};
use std::rc::Rc;

pub(crate) fn open_driver(kind: DeviceKind) -> Result<Rc<dyn Driver>> {
    match kind {
        DeviceKind::Hip => Ok(Rc::new(hip::Hip::open()?)),
        DeviceKind::Cuda => Ok(Rc::new(cuda::Cuda::open()?)),
        _ => Err(Error::Device(format!("the `{kind}` device is no GPU"))),
    }
}

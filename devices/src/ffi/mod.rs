//! The crate's foreign interfaces: the operating system, generated host code, HIP, CUDA and Vulkan.
//! All of its `unsafe` code is here.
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
mod vulkan;

use crate::{DeviceKind, Error, Result, driver::Driver};
use std::rc::Rc;

/// Only Vulkan has a device at an `index` other than 0.
pub(crate) fn open_driver(kind: DeviceKind, index: usize) -> Result<Rc<dyn Driver>> {
    match kind {
        DeviceKind::Vulkan => Ok(Rc::new(vulkan::Vulkan::open(index)?)),
        DeviceKind::Hip => Ok(Rc::new(hip::Hip::open()?)),
        DeviceKind::Cuda => Ok(Rc::new(cuda::Cuda::open()?)),
        _ => Err(Error::Device(format!("the `{kind}` device is no GPU"))),
    }
}

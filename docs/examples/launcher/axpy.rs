// Runs `y = 2 x + y`. The arguments are a device, the kernel's code and its launch file.

use loom_launcher::{Device, Kernel};
use std::{env, error::Error, fs};

#[allow(unsafe_code)]
fn main() -> Result<(), Box<dyn Error>> {
    let [_, device, code, launch_file] = &Vec::from_iter(env::args())[..] else {
        return Err("usage: axpy cpu|hip|cuda CODE LAUNCH_FILE".into());
    };
    let device = Device::open(device.parse()?)?;
    // SAFETY: we compiled this code.
    let kernel =
        unsafe { Kernel::load(&device, &fs::read(code)?, &fs::read(launch_file)?, "axpy")? };

    let x = device.upload([1.0, 2.0, 3.0].map(f32::to_le_bytes).as_flattened())?;
    let y = device.upload([0.5; 3].map(f32::to_le_bytes).as_flattened())?;
    let arguments = [3.into(), 2.0.into(), (&x).into(), (&y).into()];
    let launch = kernel.launch(&[3.into()], &arguments)?;
    // SAFETY: each buffer has the three elements that the kernel accesses.
    unsafe { launch.issue()? };

    let mut result = [[0; 4]; 3];
    y.read(result.as_flattened_mut())?;
    println!("{:?}", result.map(f32::from_le_bytes));
    Ok(())
}

//! `loom-launcher` on the CPU, with the files that `loom-compile` writes.
#![allow(unsafe_code)]

use loom_launcher::{Buffer, Device, DeviceKind, ErrorKind, Kernel, Program, Result, Value};
use std::{fs, path::Path, process::Command};
use tempfile::TempDir;

const AXPY: &str = "ROOT/docs/examples/axpy.loom";
const LIBRARY: &str = "--target=cpu --format=host-library";

/// `ROOT` in a word is the checkout. The folder has the outputs.
fn compile(line: &str) -> TempDir {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let words = line
        .split(' ')
        .map(|it| it.replace("ROOT", root.to_str().unwrap()));
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_loom-compile"));
    assert!(
        command
            .current_dir(&folder)
            .args(words)
            .status()
            .unwrap()
            .success()
    );
    folder
}

/// The code and its launch file.
fn files(source: &str, flags: &str) -> [Vec<u8>; 2] {
    let folder = compile(&format!(
        "{source} {flags} --output=code --launch-output=launch"
    ));
    ["code", "launch"].map(|name| fs::read(folder.path().join(name)).unwrap())
}

fn cpu() -> Device {
    Device::open(DeviceKind::Cpu).unwrap()
}

fn load([code, launch_file]: &[Vec<u8>; 2], name: &str) -> Result<Kernel> {
    unsafe { Kernel::load(&cpu(), code, launch_file, name) }
}

fn words<const N: usize>(buffer: &Buffer) -> [[u8; 4]; N] {
    let mut words = [[0; 4]; N];
    buffer.read(words.as_flattened_mut()).unwrap();
    words
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, cause: &str) {
    let error = result.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(cause),
        "{error:?}"
    );
}

#[test]
fn a_launch_is_validated_once_and_issued_twice() {
    let (device, kernel) = (cpu(), load(&files(AXPY, LIBRARY), "axpy").unwrap());
    let x = device
        .upload([1.0, 2.0, 3.0].map(f32::to_le_bytes).as_flattened())
        .unwrap();
    let y = device.allocate(12).unwrap();
    let launch = |count: Value, factor: Value| {
        kernel.launch(&[count], &[3.into(), factor, (&x).into(), (&y).into()])
    };
    let sound = launch(3.into(), 2.0.into()).unwrap();
    let time = device.time(|| unsafe { sound.issue().and(sound.issue()) });
    assert!(!time.unwrap().is_zero());
    assert_eq!(words(&y).map(f32::from_le_bytes), [4.0, 8.0, 12.0]);
    assert_eq!(
        words(&y.slice(4, 4).unwrap()).map(f32::from_le_bytes),
        [8.0]
    );

    use ErrorKind::Input;
    refused(
        launch(3.into(), 2.into()),
        Input,
        "%a of kernel `@axpy` has the type f32",
    );
    refused(
        launch(3.into(), Value::Bits(1 << 32)),
        Input,
        "cannot be Bits",
    );
    refused(
        launch(i64::MAX.into(), 2.0.into()),
        Input,
        "cannot launch 'axpy'",
    );
    refused(
        kernel.launch(&[3.into()], &[]),
        Input,
        "takes 4 arguments, not 0",
    );
    refused(y.write(&[0; 8]), Input, "has 12 bytes, not 8");
    refused(y.slice(8, 8), Input, "do not fit");
}

#[test]
fn code_must_be_whole_and_for_the_device() {
    use ErrorKind::{Input, Unsupported};
    let [code, launch_file] = files(AXPY, LIBRARY);
    let cut = |bytes: &[u8]| bytes[..bytes.len() - 1].to_vec();
    refused(
        load(&[cut(&code), launch_file.clone()], "axpy"),
        Input,
        "the code is damaged",
    );
    refused(
        load(&[code.clone(), cut(&launch_file)], "axpy"),
        Input,
        "launch file is damaged",
    );
    refused(load(&[code, launch_file], "other"), Input, "among [axpy]");
    for (flags, cause) in [
        ("--target=gfx1151", "not for amdgpu:gfx1151"),
        (
            "--target=cpu",
            "loads the format host-library, and not host-object",
        ),
        (&format!("{LIBRARY} --sanitizer=access"), "is instrumented"),
    ] {
        refused(load(&files(AXPY, flags), "axpy"), Unsupported, cause);
    }
}

#[test]
fn a_command_program_runs_on_its_parameters() {
    let sources =
        "ROOT/test/lit/run/Inputs/program.loom --library=ROOT/test/lit/run/Inputs/kernels.loom";
    let line = format!(
        "{sources} --root=layer --workload=0 --target=cpu --format=loom-command --output=set"
    );
    let (device, bare) = (cpu(), compile(&line));
    let load =
        |folder: &Path| unsafe { Program::load(&device, &folder.join("set"), folder, "layer") };
    refused(
        load(bare.path()),
        ErrorKind::Input,
        "needs a body and --emit-kernels",
    );
    for flags in [
        "--emit-kernels=.",
        "--emit-kernels=. --emit-command-artifacts=.",
    ] {
        let program = load(compile(&format!("{line} {flags}")).path()).unwrap();
        let weights = device
            .allocate(program.bindings()[0].minimum_bytes)
            .unwrap();
        for parameter in program.parameters() {
            let value: i32 = if parameter.key == "layers.0.left" {
                1
            } else {
                2
            };
            let place = weights.slice(parameter.offset, parameter.length).unwrap();
            place.write(&value.to_le_bytes().repeat(8)).unwrap();
        }
        let x = device.upload(&5i32.to_le_bytes().repeat(8)).unwrap();
        refused(program.launch(&[&x]), ErrorKind::Input, "takes 2 bindings");
        unsafe { program.launch(&[&weights, &x]).unwrap().issue().unwrap() };
        // (5 - 1) * 3 + 1 - (5 - 2)
        assert_eq!(words(&x).map(i32::from_le_bytes), [10; 8]);
    }
}

#[test]
fn a_command_program_takes_only_the_kernels_that_it_names() {
    let folder = compile(
        "ROOT/test/lit/run/Inputs/program.loom --library=ROOT/test/lit/run/Inputs/kernels.loom \
         --root=layer --workload=0 --target=cpu --format=loom-command --output=set",
    );
    let set = fs::read(folder.path().join("set")).unwrap();
    let set: serde_json::Value = serde_json::from_slice(&set).unwrap();
    let schedule = &set["programs"][0]["program"];
    let axpy = files(AXPY, LIBRARY);
    let entries = schedule["entries"].as_array().unwrap().iter();
    let kernels = entries.map(|_| load(&axpy, "axpy").unwrap()).collect();
    let program = Program::new(&cpu(), schedule.to_string().as_bytes(), kernels);
    refused(program, ErrorKind::Input, "where it is given `@axpy`");
}

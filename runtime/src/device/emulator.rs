//! The emulator, which is a Python process: `emulator/serve.py` describes the requests. It works in
//! our buffers themselves, which are shared memory.

use loom_core::Trap;
use loom_devices::{
    Argument, Buffer, Device, DeviceKind, Entry, Error, Interface, Result, tie_to_this_thread,
};
use serde::Deserialize;
use serde_json::{Value, json};
use std::{
    cell::RefCell,
    env,
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    rc::Rc,
};

/// Names a home: a folder that has the two files below, as a checkout does.
const HOME_VARIABLE: &str = "LOOM_EMULATOR_HOME";
const PYTHON: &str = ".venv/bin/python";
const SERVER: &str = "emulator/serve.py";

/// Where `loom-setup-emulator` installs the emulator. `None` if the user has no home folder.
pub fn emulator_home() -> Option<PathBuf> {
    let folder = |variable| {
        Some(PathBuf::from(
            env::var_os(variable).filter(|it| !it.is_empty())?,
        ))
    };
    folder(HOME_VARIABLE).or_else(|| {
        let data =
            folder("XDG_DATA_HOME").or_else(|| Some(folder("HOME")?.join(".local/share")))?;
        Some(data.join(concat!("loom/emulator-", env!("CARGO_PKG_VERSION"))))
    })
}

/// The home that the variable names. Or else the first that is set up of a checkout that holds this
/// executable, the user's, and the checkout that the executable was built from.
fn find_home() -> Result<PathBuf> {
    let mut candidates = Vec::from_iter(emulator_home());
    if env::var_os(HOME_VARIABLE).is_none() {
        let executable = env::current_exe().unwrap_or_default();
        candidates.splice(..0, executable.ancestors().map(Path::to_owned));
        candidates.extend(
            Path::new(env!("CARGO_MANIFEST_DIR"))
                .parent()
                .map(Path::to_owned),
        );
    }
    (candidates.into_iter())
        .find(|home| home.join(PYTHON).exists() && home.join(SERVER).exists())
        .ok_or_else(|| {
            Error::Device("the emulator is not set up: run `loom-setup-emulator`".into())
        })
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply {
    Done(u64),
    Fault(String),
    FaultAt {
        message: String,
        address: u64,
    },
    Trap {
        message: String,
        m0: usize,
        workgroup: [u32; 3],
    },
    Refused(String),
}

struct Server {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    /// Where the last request faulted.
    fault_address: Option<u64>,
}

impl Server {
    /// `traps` are those of the kernel that the request launches.
    fn ask(&mut self, request: &Value, traps: &[Trap]) -> Result<u64> {
        let mut exchange = || -> io::Result<Reply> {
            self.requests.write_all(format!("{request}\n").as_bytes())?;
            let mut line = String::new();
            self.replies.read_line(&mut line)?;
            Ok(serde_json::from_str(&line)?)
        };
        let reply = exchange();
        self.fault_address = match reply {
            Ok(Reply::FaultAt { address, .. }) => Some(address),
            _ => None,
        };
        match reply {
            Ok(Reply::Done(value)) => Ok(value),
            Ok(Reply::Fault(message) | Reply::FaultAt { message, .. }) => Err(Error::Fault {
                message,
                location: None,
            }),
            Ok(Reply::Trap {
                message,
                m0,
                workgroup: [x, y, z],
            }) => Err(match traps.get(m0) {
                Some(trap) => Error::Fault {
                    message: format!("{}, in workgroup ({x}, {y}, {z})", trap.message),
                    location: trap.location.clone(),
                },
                None => Error::Fault {
                    message,
                    location: None,
                },
            }),
            Ok(Reply::Refused(message)) => Err(Error::Device(format!("emulator: {message}"))),
            Err(_) => Err(Error::Device(
                "the emulator has ended; `loom-setup-emulator`, or in a checkout \
                 `scripts/setup-emulator`, repairs its environment"
                    .into(),
            )),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub(crate) struct Emulator(Rc<RefCell<Server>>);

impl Emulator {
    /// Returns at once: Python starts while the first kernel compiles.
    pub fn start() -> Result<Self> {
        let home = find_home()?;
        let mut command = Command::new(home.join(PYTHON));
        command.arg(home.join(SERVER));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        tie_to_this_thread(&mut command);
        let mut process = (command.spawn())
            .map_err(|cause| Error::Device(format!("cannot start the emulator: {cause}")))?;
        let server = Server {
            requests: process.stdin.take().expect("it is piped"),
            replies: BufReader::new(process.stdout.take().expect("it is piped")),
            process,
            fault_address: None,
        };
        Ok(Self(Rc::new(RefCell::new(server))))
    }

    /// The number by which requests name a code object.
    pub fn load_code(&self, code: &[u8]) -> Result<u64> {
        let image = self.allocate(code.len())?;
        image.write(code)?;
        self.ask(&json!({"load": locate(&image)?}))
    }

    pub fn ask(&self, request: &Value) -> Result<u64> {
        self.0.borrow_mut().ask(request, &[])
    }
}

/// Arguments as a request has them. Each comes with its size in bytes.
pub(crate) fn spell<'a>(arguments: impl Iterator<Item = (usize, &'a Argument)>) -> Result<Value> {
    let spell = |(size, argument): (usize, &Argument)| match argument {
        Argument::Scalar(it) => Ok(json!(it.bits().to_le_bytes()[..size.min(8)])),
        Argument::Buffer(buffer) => locate(buffer),
        Argument::Null => Ok(Value::Null),
    };
    arguments.map(spell).collect()
}

/// How the server finds a buffer.
fn locate(buffer: &Buffer) -> Result<Value> {
    let pages = buffer.pages();
    let Some((descriptor, start)) = pages.file() else {
        return Err(Error::Input("the buffer belongs to another device".into()));
    };
    Ok(json!({
        "file": format!("/proc/{}/fd/{descriptor}", std::process::id()),
        "start": start,
        "length": pages.data().len(),
        "offset": buffer.offset(),
    }))
}

impl Device for Emulator {
    fn kind(&self) -> DeviceKind {
        DeviceKind::Emulator
    }

    fn description(&self) -> String {
        "the HSACO emulator".into()
    }

    fn processors(&self) -> Vec<&str> {
        Vec::new()
    }

    fn format(&self) -> &'static str {
        "amdgpu-hsaco"
    }

    fn allocate(&self, length: usize) -> Result<Buffer> {
        Buffer::shared(length)
    }

    fn load(&self, code: &[u8], kernel: &Interface) -> Result<Box<dyn Entry>> {
        Ok(Box::new(Loaded {
            server: self.0.clone(),
            code: self.load_code(code)?,
            kernel: kernel.clone(),
        }))
    }
}

struct Loaded {
    server: Rc<RefCell<Server>>,
    code: u64,
    kernel: Interface,
}

impl Entry for Loaded {
    fn launch(&self, counts: [u32; 3], size: [u32; 3], arguments: &[Argument]) -> Result<()> {
        let sizes = self.kernel.arguments.iter().map(|it| it.size as usize);
        let request = json!({
            "launch": self.code,
            "kernel": self.kernel.name,
            "grid": counts,
            "workgroup": size,
            "arguments": spell(sizes.zip(arguments))?,
        });
        (self.server.borrow_mut().ask(&request, &self.kernel.traps)).map(drop)
    }

    fn fault_address(&self) -> Option<u64> {
        self.server.borrow().fault_address
    }
}

//! A driver in a process of its own.
//!
//! ROCm has an LLVM and a C++ library, and crashes in a process that has others. So the tools, which
//! hold the compiler, start a server that has neither. Its standard input is a socket. A message is a
//! line of JSON, which the bytes of a copy or of a code object follow.

use crate::{
    DeviceKind, Error, Result,
    driver::{Driver, Identity, Load, Start},
    ffi::{open_driver, process},
    split_index,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::{
    cell::{Cell, RefCell},
    io::{self, BufRead, BufReader, Read, Write},
    net::Shutdown,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::Path,
    process::{Child, Command},
    time::Duration,
};

/// A server is started with this flag, and the device as its value.
pub const FLAG: &str = "serve";
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// A copy travels in parts, so that the server needs little memory.
const PART_BYTES: usize = 16 << 20;

#[derive(Serialize, Deserialize)]
enum Request {
    Identify,
    Allocate(usize),
    Free(u64),
    Upload(u64),
    Download(u64, usize),
    Load(Load),
    Unload(usize),
    Launch(Start),
    Synchronize,
    StartClock,
    StopClock,
}

struct Channel(BufReader<UnixStream>);

impl Channel {
    fn send(&mut self, message: &impl Serialize, bytes: &[u8]) -> io::Result<()> {
        let mut line = serde_json::to_vec(&(message, bytes.len()))?;
        line.push(b'\n');
        self.0.get_mut().write_all(&line)?;
        self.0.get_mut().write_all(bytes)
    }

    fn receive<M: DeserializeOwned>(&mut self) -> io::Result<(M, Vec<u8>)> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        let (message, length): (M, usize) = serde_json::from_str(&line)?;
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes)?;
        Ok((message, bytes))
    }
}

/// Serves the process at the other end of standard input, until that closes it.
pub fn serve(device: &str) -> Result<()> {
    let (name, index) = split_index(device)?;
    let kind = name.parse()?;
    let session = || {
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        let mut channel = Channel(BufReader::new(socket));
        let driver = open_driver(kind, index);
        channel.send(&driver.as_ref().map(|_| VERSION), &[])?;
        let Ok(driver) = driver else {
            return Ok(());
        };
        // A client that is gone needs no answer.
        while let Ok((requests, bytes)) = channel.receive::<Vec<Request>>() {
            let mut all = requests.into_iter();
            let mut copied = Vec::new();
            let reply = all.try_fold(Value::Null, |_, request| {
                answer(&*driver, request, (&bytes, &mut copied))
            });
            channel.send(&reply, &copied)?;
        }
        Ok(())
    };
    session().map_err(Error::io(
        "cannot talk to the tool that started this server",
    ))
}

fn answer(
    driver: &dyn Driver,
    request: Request,
    (given, copied): (&[u8], &mut Vec<u8>),
) -> Result<Value> {
    match request {
        Request::Identify => return Ok(json!(driver.identify()?)),
        Request::Allocate(length) => return Ok(driver.allocate(length)?.into()),
        Request::Load(kernel) => return Ok(driver.load(given, kernel)?.into()),
        Request::StopClock => return Ok(json!(driver.stop_clock()?)),
        Request::Free(address) => driver.free(address),
        Request::Upload(address) => driver.upload(address, given)?,
        Request::Download(address, length) => {
            copied.resize(length, 0);
            driver.download(address, copied)?;
        }
        Request::Unload(kernel) => driver.unload(kernel),
        Request::Launch(start) => driver.launch(start)?,
        Request::Synchronize => driver.synchronize()?,
        Request::StartClock => driver.start_clock()?,
    }
    Ok(Value::Null)
}

/// The client's end.
pub(crate) struct Remote {
    server: RefCell<Child>,
    channel: RefCell<Channel>,
    /// While the clock runs launches wait here, and then travel together. Otherwise the GPU would idle
    /// for a round trip after each.
    held: RefCell<Vec<Request>>,
    is_timing: Cell<bool>,
}

impl Remote {
    pub fn start_driver(kind: DeviceKind, index: usize, server: &Path) -> Result<Self> {
        let mut command = Command::new(server);
        command.arg(format!("--{FLAG}={kind}:{index}"));
        Self::start(command, "drives the GPU")
    }

    /// The `wasm` device, whose server is a script for Node.
    pub fn start_engine() -> Result<Self> {
        let mut command = Command::new("node");
        command.args([
            "--input-type=commonjs",
            "--eval",
            include_str!("wasm_server.js"),
        ]);
        command.args([VERSION, loom_processors::cpu::WASM.processor.name]);
        Self::start(command, "runs WebAssembly")
    }

    fn start(command: Command, job: &str) -> Result<Self> {
        let name = command.get_program().display().to_string();
        let spawn = move || {
            // The command holds the server's end. While that is open here, its death would go unheard.
            let mut command = command;
            let (ours, theirs) = UnixStream::pair()?;
            // What a driver prints must not land in a tool's output.
            command.stdin(OwnedFd::from(theirs)).stdout(io::stderr());
            process::tie_to_this_thread(&mut command);
            io::Result::Ok((command.spawn()?, ours))
        };
        let refusal = |cause| Error::Device(format!("cannot start `{name}`, which {job}: {cause}"));
        let (server, socket) = spawn().map_err(refusal)?;
        let remote = Self {
            server: server.into(),
            channel: Channel(BufReader::new(socket)).into(),
            held: RefCell::default(),
            is_timing: Cell::new(false),
        };
        let greeting = remote.channel.borrow_mut().receive::<Result<String>>();
        match greeting.map_err(|_| Error::Device(remote.ending()))?.0? {
            version if version == VERSION => Ok(remote),
            other => Err(Error::Device(format!(
                "`{name}` is of release {other}, and this tool of {VERSION}"
            ))),
        }
    }

    /// Waits for the server, which ends when it has nobody to talk to.
    fn ending(&self) -> String {
        let _ = self.channel.borrow().0.get_ref().shutdown(Shutdown::Both);
        let status = self.server.borrow_mut().wait();
        let how = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        format!("the process of the GPU's driver ended ({how})")
    }

    fn exchange<T: DeserializeOwned>(
        &self,
        request: Request,
        bytes: &[u8],
    ) -> Result<(T, Vec<u8>)> {
        let mut requests = self.held.take();
        requests.push(request);
        let talk = || {
            let mut channel = self.channel.borrow_mut();
            channel.send(&requests, bytes)?;
            channel.receive::<Result<T>>()
        };
        // HIP aborts its process when a kernel faults.
        let (reply, bytes) = talk().map_err(|_| Error::fault(self.ending()))?;
        Ok((reply?, bytes))
    }

    fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        Ok(self.exchange(request, &[])?.0)
    }
}

impl Driver for Remote {
    fn identify(&self) -> Result<Identity> {
        self.ask(Request::Identify)
    }

    fn use_stream(&self, stream: usize) -> Result<()> {
        let message = "a driver in another process has none of this one's streams";
        (stream == 0)
            .then_some(())
            .ok_or_else(|| Error::Unsupported(message.into()))
    }

    fn allocate(&self, length: usize) -> Result<u64> {
        self.ask(Request::Allocate(length))
    }

    fn free(&self, address: u64) {
        let _ = self.ask::<()>(Request::Free(address));
    }

    fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        for (part, at) in bytes
            .chunks(PART_BYTES)
            .zip((address..).step_by(PART_BYTES))
        {
            self.exchange::<()>(Request::Upload(at), part)?;
        }
        Ok(())
    }

    fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        for (part, at) in (bytes.chunks_mut(PART_BYTES)).zip((address..).step_by(PART_BYTES)) {
            let ((), copied) = self.exchange(Request::Download(at, part.len()), &[])?;
            part.copy_from_slice(&copied);
        }
        Ok(())
    }

    fn load(&self, code: &[u8], kernel: Load) -> Result<usize> {
        Ok(self.exchange(Request::Load(kernel), code)?.0)
    }

    fn unload(&self, kernel: usize) {
        let _ = self.ask::<()>(Request::Unload(kernel));
    }

    fn launch(&self, start: Start) -> Result<()> {
        if !self.is_timing.get() {
            return self.ask(Request::Launch(start));
        }
        self.held.borrow_mut().push(Request::Launch(start));
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        self.ask(Request::Synchronize)
    }

    fn start_clock(&self) -> Result<()> {
        self.is_timing.set(true);
        self.held.borrow_mut().push(Request::StartClock);
        Ok(())
    }

    fn stop_clock(&self) -> Result<Duration> {
        self.is_timing.set(false);
        self.ask(Request::StopClock)
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.ending();
    }
}

//! The timing model for a code object of any compiler.

use crate::{
    Argument, Error, Result,
    device::emulator::{Emulator, spell},
    error::refuse,
};
use loom_processors::timing::Timing;
use loom_timing::{Buffer, History, Kernel, Launch, Request, Sampled, Tracer};
use serde_json::{Value, json};
use std::{io::Read, os::fd::AsRawFd};

/// An emulator that traces.
pub struct Model(Emulator);

/// A kernel that a [`Model`] has loaded.
pub struct ModeledCode {
    number: u64,
    name: String,
    kernel: Kernel,
    timing: &'static Timing,
    argument_bytes: Vec<usize>,
}

impl ModeledCode {
    pub fn timing(&self) -> &'static Timing {
        self.timing
    }
}

struct Tracing<'a> {
    emulator: &'a Emulator,
    /// What every request for this launch has.
    launch: Value,
}

impl Tracer for Tracing<'_> {
    type Error = Error;

    fn trace(&mut self, request: &Request) -> Result<Vec<u8>> {
        let failed = || Error::io("cannot keep the emulator's trace in a temporary file");
        let mut file = tempfile::tempfile().map_err(failed())?;
        let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        self.launch["output"] = path.into();
        self.launch["groups"] = json!(request.groups);
        self.launch["probe"] = json!(request.probe);
        self.launch["limit"] = request.limit.into();
        let mut trace = Vec::with_capacity(self.emulator.ask(&self.launch)? as usize);
        file.read_to_end(&mut trace).map_err(failed())?;
        Ok(trace)
    }
}

impl Model {
    /// Returns at once: the emulator starts while the first kernel compiles.
    pub fn start() -> Result<Self> {
        Ok(Self(Emulator::start()?))
    }

    pub fn load(&self, code_object: &[u8], name: &str) -> Result<ModeledCode> {
        let Some(listing) = loom_evidence::listing(code_object, name) else {
            refuse!("the code is not an AMD code object with the kernel `{name}`");
        };
        Ok(ModeledCode {
            timing: Kernel::timing_of(listing.gpu.processor.name)?,
            number: self.0.load_code(code_object)?,
            name: name.into(),
            kernel: Kernel {
                gpu: listing.gpu,
                instructions: listing.instructions,
                usage: listing.usage,
            },
            argument_bytes: listing.argument_bytes,
        })
    }

    /// Traces a launch of at least one workgroup. Its buffers are [shared](crate::Buffer::shared),
    /// and stay as they are.
    pub fn sample<'c>(
        &self,
        code: &'c ModeledCode,
        [grid, workgroup]: [[u32; 3]; 2],
        arguments: &[Argument],
        history: &mut History,
    ) -> Result<Sampled<'c>> {
        let (name, wanted, found) = (&code.name, code.argument_bytes.len(), arguments.len());
        if wanted != found {
            refuse!("`{name}` takes {wanted} arguments, not {found}");
        }
        let buffers = arguments.iter().map(|argument| match argument {
            Argument::Buffer(buffer) => Some(Buffer {
                allocation: buffer.pages().data().start as u64,
                offset: buffer.offset() as u64,
                length: buffer.len() as u64,
            }),
            _ => None,
        });
        let launch = Launch {
            grid,
            workgroup,
            buffers: buffers.collect(),
        };
        let mut tracing = Tracing {
            emulator: &self.0,
            launch: json!({
                "trace": code.number,
                "kernel": name,
                "grid": grid,
                "workgroup": workgroup,
                "arguments": spell(code.argument_bytes.iter().copied().zip(arguments))?,
            }),
        };
        Sampled::of((&code.kernel, &launch), history, &mut tracing)
    }
}

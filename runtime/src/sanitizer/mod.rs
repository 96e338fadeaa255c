//! The host's side of instrumented kernels: their feedback channels, and the state of each dispatch.

mod budget;
mod findings;

pub use budget::MemoryBudget;
pub use findings::explain_reports;

use crate::{Argument, Buffer, Device, Error, Result, error::refuse, transient::Transient};
use budget::Charge;
use loom_compiler::{BoundBuffer, Instrumentation, SanitizerReports};
use std::{cell::Cell, ops::RangeInclusive, rc::Rc};

const CAPACITIES: RangeInclusive<usize> = 128..=16 << 20;

/// The memory that an instrumented kernel may use.
#[derive(Clone, Debug)]
pub struct SanitizerRuntimeOptions {
    /// For records, of 128 bytes each and 192 for a race. It is a power of two from 128 to 16 MiB.
    pub capacity_bytes: usize,
    /// For the state and all shadow memory of one prepared dispatch.
    pub maximum_shadow_bytes: u64,
    /// What the code, the channel and the shadows are charged to.
    pub memory_budget: Option<MemoryBudget>,
}

impl Default for SanitizerRuntimeOptions {
    fn default() -> Self {
        Self {
            capacity_bytes: 64 << 10,
            maximum_shadow_bytes: 64 << 20,
            memory_budget: None,
        }
    }
}

impl SanitizerRuntimeOptions {
    pub fn validate(&self) -> Result<()> {
        let capacity = self.capacity_bytes;
        if !capacity.is_power_of_two() || !CAPACITIES.contains(&capacity) {
            let (least, most) = CAPACITIES.into_inner();
            refuse!("a capacity is a power of two from {least} to {most}, and not {capacity}");
        }
        Ok(())
    }
}

/// What all dispatches of one loaded kernel share.
pub(crate) struct Feedback {
    device: Rc<dyn Device>,
    pub instrumentation: Instrumentation,
    options: SanitizerRuntimeOptions,
    channel: Option<Buffer>,
    /// Whether a dispatch has been issued and not waited for.
    is_pending: Cell<bool>,
    _charge: Charge,
}

impl Feedback {
    pub fn new(
        device: Rc<dyn Device>,
        (instrumentation, code_bytes): (Instrumentation, usize),
        options: &SanitizerRuntimeOptions,
    ) -> Result<Self> {
        options.validate()?;
        let bytes = Instrumentation::channel_bytes(options.capacity_bytes);
        let bytes = instrumentation.has_channel().then_some(bytes);
        let total = code_bytes + bytes.unwrap_or(0);
        let charge = Charge::new(options.memory_budget.as_ref(), total as u64)?;
        let channel = bytes.map(|it| device.allocate(it)).transpose()?;
        if let Some(channel) = &channel {
            Instrumentation::reset_channel(&mut channel.bytes_mut()?);
        }
        Ok(Self {
            device,
            instrumentation,
            options: options.clone(),
            channel,
            is_pending: Cell::new(false),
            _charge: charge,
        })
    }

    pub fn wait(&self) -> loom_devices::Result<()> {
        match self.is_pending.replace(false) {
            true => self.device.synchronize(),
            false => Ok(()),
        }
    }

    pub fn drain(&self) -> Result<SanitizerReports> {
        let Some(channel) = &self.channel else {
            return Err(Error::Unsupported(
                "code that only traps has no reports".into(),
            ));
        };
        if self.is_pending.get() {
            return Err(Error::Busy);
        }
        let reports = self.instrumentation.read_reports(&channel.bytes()?);
        if reports != SanitizerReports::default() {
            Instrumentation::reset_channel(&mut channel.bytes_mut()?);
        }
        Ok(reports)
    }
}

/// The memory of one launch, which serves each of its runs.
pub(crate) struct Dispatch {
    feedback: Rc<Feedback>,
    workgroups: u64,
    state: Buffer,
    buffers: Vec<BoundBuffer>,
    _shadows: Vec<Buffer>,
    /// The workgroups that have run with those shadows.
    served: Cell<u64>,
    _charge: Charge,
}

fn allocation_of(buffer: &Buffer) -> u64 {
    buffer.pages().reserved().start as u64
}

fn bound(argument: &Argument) -> Option<BoundBuffer> {
    match argument {
        Argument::Scalar(_) => None,
        Argument::Null => Some(BoundBuffer::default()),
        Argument::Buffer(buffer) => Some(BoundBuffer {
            allocation: allocation_of(buffer),
            allocation_bytes: buffer.pages().data().len() as u64,
            offset: buffer.offset() as u64,
            length: buffer.len() as u64,
            shadow: 0,
        }),
    }
}

impl Dispatch {
    pub fn prepare(
        feedback: &Rc<Feedback>,
        workgroups: u64,
        arguments: &[Argument],
    ) -> Result<Self> {
        let (instrumentation, options) = (&feedback.instrumentation, &feedback.options);
        let mut buffers: Vec<_> = arguments.iter().filter_map(bound).collect();
        let mut wanted: Vec<_> = (buffers.iter().enumerate())
            .map(|(index, it)| {
                (
                    it.allocation,
                    instrumentation.shadow_bytes(index, it.allocation_bytes),
                )
            })
            .filter(|it| it.1 > 0)
            .collect();
        wanted.sort_unstable();
        wanted.dedup();
        let state_bytes = instrumentation.state_bytes(workgroups);
        let total = (wanted.iter()).fold(state_bytes, |sum, it| sum.saturating_add(it.1));
        if total > options.maximum_shadow_bytes {
            let limit = options.maximum_shadow_bytes;
            refuse!("the launch needs {total} bytes of shadow memory, and the limit is {limit}");
        }
        let charge = Charge::new(options.memory_budget.as_ref(), total)?;
        let mut shadows = Vec::new();
        for (allocation, bytes) in wanted {
            let shadow = feedback.device.allocate(bytes as usize)?;
            for buffer in buffers.iter_mut().filter(|it| it.allocation == allocation) {
                buffer.shadow = shadow.pages().data().start as u64;
            }
            shadows.push(shadow);
        }
        Ok(Self {
            feedback: feedback.clone(),
            workgroups,
            state: feedback.device.allocate(state_bytes as usize)?,
            buffers,
            _shadows: shadows,
            served: Cell::new(0),
            _charge: charge,
        })
    }

    pub fn can_run(&self, workgroups: u64) -> bool {
        let served = self.served.get().saturating_add(workgroups);
        workgroups == self.workgroups && !self.feedback.instrumentation.is_worn_out(served)
    }

    /// Clears the state for a run that is about to be issued, and gives the arguments to add.
    pub fn begin(
        &self,
        transient: Option<&Transient>,
    ) -> Result<impl Iterator<Item = Argument> + use<>> {
        let feedback = &self.feedback;
        let earlier = (self.served).replace(self.served.get().saturating_add(self.workgroups));
        (feedback.instrumentation).reset_state(
            &mut self.state.bytes_mut()?,
            &self.buffers,
            earlier,
        );
        let shadow = (feedback.instrumentation.follows_transient()).then(|| self.follow(transient));
        let shadow = shadow.transpose()?;
        feedback.is_pending.set(true);
        let added = [Some(self.state.clone()), feedback.channel.clone()];
        Ok((shadow.into_iter()).chain(added.into_iter().flatten().map(Argument::Buffer)))
    }

    /// Marks the arguments that lie in a transient buffer, and gives its shadow.
    fn follow(&self, transient: Option<&Transient>) -> Result<Argument> {
        let Some(Transient {
            buffer,
            shadow: Some(shadow),
            ..
        }) = transient
        else {
            return Ok(Argument::Null);
        };
        let (allocation, mut state) = (allocation_of(buffer), self.state.bytes_mut()?);
        let buffers = self.buffers.iter().enumerate();
        for (index, _) in buffers.filter(|it| it.1.allocation == allocation) {
            (self.feedback.instrumentation).mark_transient(&mut state, index);
        }
        Ok(Argument::Buffer(shadow.clone()))
    }
}

/// The memory stays, and stays charged, until the device has finished with it.
impl Drop for Dispatch {
    fn drop(&mut self) {
        // A device that has faulted has finished too.
        let _ = self.feedback.wait();
    }
}

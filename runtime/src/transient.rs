//! The transient buffer of one issue of a command program, as a debugger sees it.

use crate::{Buffer, Device, Result};
use loom_compiler::{Intermediate, SanitizerCheck, SanitizerReport, SanitizerSpace};
use std::rc::Rc;

pub(crate) struct Transient {
    pub buffer: Buffer,
    /// If a sanitizer follows it, a byte for each of its own, which is 0 until that is written.
    pub shadow: Option<Buffer>,
    intermediates: Rc<[Intermediate]>,
}

/// Where a launch stands in its command program.
#[derive(Clone)]
pub(crate) struct Step {
    pub transient: Rc<Transient>,
    pub wave: usize,
    pub opens_wave: bool,
    pub closes_wave: bool,
}

impl Transient {
    pub fn new(
        device: &dyn Device,
        buffer: Buffer,
        intermediates: Rc<[Intermediate]>,
        is_followed: bool,
    ) -> Result<Self> {
        let shadow = is_followed.then(|| device.allocate(buffer.len()));
        Ok(Self {
            buffer,
            shadow: shadow.transpose()?,
            intermediates,
        })
    }
}

fn part(whole: &Buffer, intermediate: &Intermediate) -> Result<Buffer> {
    let bytes = &intermediate.bytes;
    Ok(whole.slice(
        bytes.start as usize,
        Some((bytes.end - bytes.start) as usize),
    )?)
}

impl Step {
    fn allocations(&self) -> impl Iterator<Item = &Intermediate> {
        let all = self.transient.intermediates.iter();
        all.filter(|it| it.is_allocation && it.waves.contains(&self.wave))
    }

    /// An allocation starts unwritten, whatever had its place before.
    pub fn begin(&self) -> Result<()> {
        let Some(shadow) = self.transient.shadow.as_ref().filter(|_| self.opens_wave) else {
            return Ok(());
        };
        for new in self
            .allocations()
            .filter(|it| *it.waves.start() == self.wave)
        {
            let marks = part(shadow, new)?;
            marks.write(&vec![0; marks.len()])?;
        }
        Ok(())
    }

    /// The memory of an intermediate, if no later launch is given it.
    pub fn completes(&self, intermediate: &Intermediate) -> Result<Option<Buffer>> {
        let is_last = self.closes_wave && *intermediate.waves.end() == self.wave;
        is_last
            .then(|| part(&self.transient.buffer, intermediate))
            .transpose()
    }

    /// Code knows only the byte of the transient buffer that it reads too early.
    pub fn name_allocation(&self, report: &mut SanitizerReport) {
        let is_global = report
            .address
            .is_some_and(|it| it.memory_space != SanitizerSpace::Workgroup);
        if let (SanitizerCheck::UninitializedRead, true, &[byte]) =
            (report.check, is_global, &report.operands[..])
            && let Some(around) = self.allocations().find(|it| it.bytes.contains(&byte))
            && let Some(start) = report.message.strip_suffix(&byte.to_string())
            && !around.name.is_empty()
        {
            report.operands[0] -= around.bytes.start;
            report.message = format!("{start}{} of %{}", report.operands[0], around.name);
        }
    }
}

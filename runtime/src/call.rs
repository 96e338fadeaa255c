//! A request to run a kernel or a command program, which any session of its program can carry out.

use crate::{Argument, Launch, Number, Result, Session, error::refuse};

/// How the workgroups of a [`Call`] come about.
#[derive(Clone)]
pub enum Work {
    /// A kernel's launch region computes them from this workload.
    Kernel(Vec<Number>),
    /// See [`crate::LoadedKernel::launch_on_grid`].
    KernelOnGrid([u32; 3], Option<Vec<Number>>),
    /// A command program is prepared with these specialization values.
    CommandProgram(Vec<Number>),
}

#[derive(Clone)]
pub struct Call {
    pub symbol: String,
    pub work: Work,
    pub arguments: Vec<Argument>,
}

impl Call {
    /// Compiles what is needed. The buffers must belong to the session's device.
    pub fn launches(&self, session: &Session) -> Result<Vec<Launch>> {
        let (kernel, arguments) = (|| session.kernel(&self.symbol), self.arguments.clone());
        let launch = match &self.work {
            Work::Kernel(workload) => kernel()?.launch(workload, arguments),
            Work::KernelOnGrid(counts, workload) => {
                kernel()?.launch_on_grid(*counts, workload.as_deref(), arguments)
            }
            Work::CommandProgram(values) => {
                let program = session.command_program(&self.symbol, values)?;
                let buffers = arguments.into_iter().map(|argument| match argument {
                    Argument::Buffer(buffer) => Ok(buffer),
                    _ => refuse!("the bindings of a command program must be tensors"),
                });
                return program.launches(&buffers.collect::<Result<Vec<_>>>()?);
            }
        };
        Ok(vec![launch?])
    }
}

//! From sources to a command program and the sources of its kernels.

use super::{Job, Workspace, compile::specialize, progress::Progress, roots};
use crate::{
    CommandProgram, Diagnostic, Error, Intermediate, ParameterView, Result, RootKind, command,
    command::Recorded, viewed::Definitions,
};
use loom_dialects::{Diagnostics, Kind, Op};
use loom_passes::{Input, InputRole, LinkOptions, Linked, Linker};

/// What a worker makes of a command program.
pub(crate) struct Preparation {
    pub program: CommandProgram,
    pub views: Vec<ParameterView>,
    pub intermediates: Vec<Intermediate>,
    /// The bytecode of each entry that has a body, with all that it reaches.
    pub kernels: Vec<Option<Vec<u8>>>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Workspace<'_> {
    pub fn prepare(&mut self, job: &Job, values: &[u64]) -> Result<Preparation> {
        let [symbol] = job.request.symbols() else {
            let message = "a command program is prepared from exactly one root";
            return Err(Error::Invalid(message.into()));
        };
        self.parse(job)?;
        // Within this one module every name is unambiguous, private kernels' too.
        let whole = self.link(job, vec![symbol.clone()])?;
        let module = Op::of_module(&whole.module);
        let linker = Linker::new(&[Input {
            module,
            name: symbol.clone(),
            role: InputRole::Direct,
        }]);
        let extract = |root: &String, omit_kernel_bodies| {
            let options = LinkOptions {
                roots: vec![root.clone()],
                omit_kernel_bodies,
                ..LinkOptions::default()
            };
            (linker.link(self.context, &options)).map_err(|errors| job.failure("link", errors))
        };

        let outline = extract(&whole.roots[0], true)?;
        let (recorded, diagnostics) = schedule(job, &outline, values)?;
        let Recorded {
            program,
            views,
            intermediates,
        } = recorded;
        let definitions = Definitions::of([module]);
        let views = views.into_iter().map(|(view, op)| ParameterView {
            floats: definitions.views_of_parameter(op),
            ..view
        });
        let kernels = (program
            .entries
            .iter()
            .zip(roots::find(module, &program.entries)))
        .map(|(symbol, op)| {
            let closure = op.is(Kind::KernelDef).then(|| extract(symbol, false));
            let closure = closure.transpose()?;
            Ok(closure.map(|it| loom_frontend::to_bytecode(Op::of_module(&it.module))))
        })
        .collect::<Result<_>>()?;
        Ok(Preparation {
            program,
            views: views.collect(),
            intermediates,
            kernels,
            diagnostics,
        })
    }
}

fn schedule(job: &Job, linked: &Linked, values: &[u64]) -> Result<(Recorded, Vec<Diagnostic>)> {
    let failed = |error| job.failure("prepare", Diagnostics(vec![error]));
    let module = Op::of_module(&linked.module);
    let root = || roots::find(module, &linked.roots)[0];
    if loom_passes::roots::kind(root()) != Some(RootKind::CommandProgram) {
        let message = format!("'@{}' is not a command program", linked.roots[0]);
        return Err(failed(root().error(message)));
    }
    command::bind_values(root(), values).map_err(failed)?;
    let mut notes = specialize(
        job,
        module,
        &linked.roots,
        &mut Progress::start(None),
        &mut <_>::default(),
    )?;
    let recorded = command::record(module, root(), &job.machine.profile);
    let (program, warnings) = recorded.map_err(failed)?;
    notes.extend(job.diagnostics("prepare", &warnings));
    Ok((program, notes))
}

//! `loom-run`: runs one kernel or command program.

mod extents;
mod outputs;
mod values;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use loom_compiler::SanitizerReporting;
use loom_dialects::Diagnostic;
use loom_frontend::Sources;
use loom_runtime::{
    Call, Device, Error, Next, Number, Parameters, Program, Scalar, Session, Subject, Twin, Work,
    Worker, check::Comparison, explain_reports,
};
use loom_tools::{
    CompareFlags, Failure, ListingFlags, Message, RunFlags, messages_of, show_progress, tell,
};
use outputs::Output;
use std::{io::IsTerminal, process::ExitCode, rc::Rc, time::Instant};
use values::Input;

/// Runs one kernel or command program, by default on the CPU, with no GPU.
#[derive(Parser)]
#[command(name = "loom-run", version)]
#[command(after_help = "Examples:
  loom-run axpy.loom --workload=4 --input=4 --input=2.0 --input=4xf32=1,2,3,4 --input=4xf32=0.5 --output=y=-")]
struct Flags {
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    compare: CompareFlags,
    /// What to run [default: the only kernel or public command program]
    #[arg(long, value_name = "SYMBOL")]
    root: Option<String>,
    /// The next workload argument of a kernel, or specialization value of a program (repeatable)
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    workload: Vec<String>,
    /// The number of workgroups, in the place of what the launch region gives
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extents::parse)]
    grid: Option<[u32; 3]>,
    /// The size of a workgroup, for a C or C++ kernel that does not state it
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extents::parse)]
    block: Option<[u32; 3]>,
    /// The next launch argument: a scalar, FILE.npy, a tensor such as 4x8xf32, 4x8xf32=1.5 or
    /// 3xi32=7,8,9, or @N for the very buffer of input N, counted from 0 (repeatable)
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    input: Vec<String>,
    /// Saves a buffer argument, given by position from 0 or by name, or prints it for -. An intermediate
    /// of a command program is NAME[#N][:TYPE] (repeatable)
    #[arg(long, value_name = "ARGUMENT=FILE.npy")]
    output: Vec<String>,
    #[command(flatten)]
    listing: ListingFlags,
}

pub(crate) fn main() -> ExitCode {
    loom_tools::run(|mut flags: Flags| {
        if flags.listing.print()? {
            return Ok(());
        }
        flags.run.cxx.want(&mut flags.root);
        let program = flags.run.program()?;
        let comparison = flags.compare.comparison(flags.run.device.kind);
        show_progress(format!(
            "compiling and running on {}",
            flags.run.device.kind
        ));
        let mut worker = Worker::start_with_output(|send| {
            if let Err(error) = run(&flags, &program, comparison) {
                send(problem(error, &program));
            }
        })?;
        let deadline = (flags.run.time_limit()).and_then(|limit| Instant::now().checked_add(limit));
        match worker.next(deadline) {
            Next::Finished => {
                if flags.output.is_empty()
                    && comparison.is_none()
                    && std::io::stderr().is_terminal()
                {
                    tell("note: it ran to its end; --output=ARGUMENT=- prints a buffer");
                }
                Ok(())
            }
            Next::Message(messages) => bail!(Failure::Diagnostics(messages)),
            Next::Died(death) => bail!(death.message),
        }
    })
}

fn sources_of(program: &Program) -> Sources {
    let mut sources = Sources::default();
    for source in &program.sources {
        loom_cxx::add_texts(&mut sources, source.identifier(), source.contents());
    }
    sources
}

/// Why the worker failed.
fn problem(error: anyhow::Error, program: &Program) -> Vec<Message> {
    if let Some(Error::Fault {
        message,
        location: Some(location),
    }) = error.downcast_ref()
    {
        let diagnostic = Diagnostic::error(Some(location.clone()), message);
        return vec![Message::quoting(&sources_of(program), &diagnostic)];
    }
    messages_of(&error)
}

/// A session of the program, once that has the extents of its kernel.
fn session(flags: &Flags, device: Rc<dyn Device>, program: &mut Program) -> Result<Session> {
    let plain = Session::new(device.clone(), program.clone())?;
    let (symbol, _) = plain.find(flags.root.as_deref())?;
    extents::bind(program, &symbol, flags.grid, flags.block);
    Ok(Session::new(device, program.clone())?)
}

/// The session on `--device`, and its twin on `--compare-with`.
fn open(
    flags: &Flags,
    program: &Program,
    comparison: Option<Comparison>,
) -> Result<(Session, Option<Twin>)> {
    let device = loom_runtime::open_device(flags.run.device, flags.run.threads)?;
    let mut program = program.clone();
    let Some(comparison) = comparison else {
        return Ok((session(flags, device, &mut program)?, None));
    };
    let other = loom_runtime::open_device(comparison.device, flags.run.threads)?;
    let imitated = loom_runtime::processor_to_imitate(&*device, &*other);
    program.target = program.target.or(imitated.map(Into::into));
    let session = session(flags, device, &mut program)?;
    let twin = Twin::new(other, &program, &session, comparison.tolerance)?;
    Ok((session, Some(twin)))
}

fn run(flags: &Flags, program: &Program, comparison: Option<Comparison>) -> Result<()> {
    let (session, twin) = open(flags, program, comparison)?;
    let (symbol, subject) = session.find(flags.root.as_deref())?;
    let files = flags.run.parameters()?;
    let (work, inputs) = match subject {
        Subject::Kernel { .. } if !files.is_empty() => {
            bail!("--parameters is for command programs")
        }
        Subject::Kernel { workload } => kernel(flags, &session, &symbol, &workload)?,
        Subject::CommandProgram { specialization } => {
            command_program(flags, &session, &symbol, &specialization, &files)?
        }
    };
    let arguments = inputs.iter().map(Input::argument).collect();
    let call = Call {
        symbol,
        work,
        arguments,
    };
    let launches = call.launches(&session)?;
    let repetition = twin.as_ref().map(|it| it.prepare(&call)).transpose()?;
    let loaded = match &call.work {
        Work::CommandProgram(values) => Some(session.command_program(&call.symbol, values)?),
        _ => None,
    };
    let intermediates = loaded.as_ref().map_or(&[][..], |it| it.intermediates());
    let outputs = (flags.output.iter())
        .map(|text| Output::parse(text, &inputs, (intermediates, session.device())));
    let outputs: Vec<_> = outputs.collect::<Result<_>>()?;
    for (position, input) in inputs.iter().enumerate() {
        if let Some(held) = input.float() {
            let name = format!("%{}", input.name);
            session.doubt((&call.symbol, position), (&name, held), None)?;
        }
    }
    let mut errors = Vec::new();
    let mut outcome = Ok(());
    // Only `report-only` goes on after a report, and then has outputs.
    let goes_on = program.sanitizer.reporting == SanitizerReporting::ReportOnly;
    for launch in &launches {
        outcome =
            launch.issue_and_collect(|it| errors.extend(explain_reports(&it.reports, it.dropped)));
        if outcome.is_err() || !(goes_on || errors.is_empty()) {
            break;
        }
        outputs.iter().try_for_each(|it| it.keep_after(launch))?;
    }
    let outcome = outcome.and_then(|()| Ok(session.device().synchronize()?));
    if outcome.is_ok() && (goes_on || errors.is_empty()) {
        outputs.iter().try_for_each(Output::write)?;
    }
    if let Some((twin, repetition)) = twin.as_ref().zip(repetition)
        && errors.is_empty()
        && outcome.is_ok()
    {
        let tensors = inputs
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((at, it.tensor().ok()?.0)));
        if let Some(found) = repetition.compare(&tensors.collect::<Vec<_>>())? {
            let name = format!("%{}", inputs[found.argument].name);
            errors.push(found.diagnostic(None, &name, [flags.run.device.kind, twin.kind()]));
        }
    }
    if errors.is_empty() {
        return Ok(outcome?);
    }
    let sources = sources_of(program);
    let mut messages: Vec<_> = errors
        .iter()
        .map(|it| Message::quoting(&sources, it))
        .collect();
    messages.extend(
        outcome
            .err()
            .into_iter()
            .flat_map(|it| problem(it.into(), program)),
    );
    bail!(Failure::Diagnostics(messages))
}

fn workload(flags: &Flags, root: &str, types: &[Scalar]) -> Result<Vec<Number>> {
    if flags.workload.len() != types.len() {
        let types: Vec<_> = types.iter().map(|ty| ty.name()).collect();
        let (types, given) = (types.join(", "), flags.workload.len());
        bail!("`@{root}` takes a --workload for each of [{types}], and has {given}");
    }
    let values = types.iter().zip(&flags.workload);
    let values = values.map(|(ty, text)| Number::parse(*ty, text).context("--workload"));
    values.collect()
}

/// An input for each of the parameters, which have no type if they are buffers.
fn inputs(
    flags: &Flags,
    session: &Session,
    root: &str,
    parameters: &[(&str, Option<Scalar>)],
) -> Result<Vec<Input>> {
    if flags.input.len() != parameters.len() {
        let spelt = (parameters.iter())
            .map(|(name, ty)| format!("%{name}: {}", ty.map_or("buffer", Scalar::name)));
        let (spelt, given) = (spelt.collect::<Vec<_>>().join(", "), flags.input.len());
        bail!("`@{root}` takes an --input for each of ({spelt}), and has {given}");
    }
    let mut inputs = Vec::new();
    for (&(name, ty), text) in parameters.iter().zip(&flags.input) {
        let input = Input::parse(session.device(), name, ty, text, &inputs);
        inputs.push(input.with_context(|| format!("%{name}"))?);
    }
    Ok(inputs)
}

fn kernel(
    flags: &Flags,
    session: &Session,
    root: &str,
    types: &[Scalar],
) -> Result<(Work, Vec<Input>)> {
    let kernel = session.kernel(root)?;
    if let Some(block) = flags.block {
        match kernel.interface().workgroup_size {
            Some(size) => ensure!(
                size == block,
                "`@{root}` has workgroups of {size:?}, and --block asks for {block:?}"
            ),
            None => bail!("`@{root}` takes no --block: its workload gives the size of a workgroup"),
        }
    }
    let inputs = inputs(
        flags,
        session,
        root,
        &kernel.parameters().collect::<Vec<_>>(),
    )?;
    let work = match flags.grid {
        None => Work::Kernel(workload(flags, root, types)?),
        Some(counts) if flags.workload.is_empty() => Work::KernelOnGrid(counts, None),
        Some(counts) => Work::KernelOnGrid(counts, Some(workload(flags, root, types)?)),
    };
    Ok((work, inputs))
}

fn command_program(
    flags: &Flags,
    session: &Session,
    root: &str,
    types: &[Scalar],
    files: &Parameters,
) -> Result<(Work, Vec<Input>)> {
    ensure!(flags.grid.is_none(), "--grid is for kernels");
    ensure!(flags.block.is_none(), "--block is for kernels");
    let values = workload(flags, root, types)?;
    let loaded = session.command_program(root, &values)?;
    let bindings = &loaded.program().bindings;
    let has_files = !files.is_empty();
    ensure!(
        !has_files || bindings.iter().any(|it| it.fixed),
        "`@{root}` uses no parameter"
    );
    let given = bindings.iter().filter(|it| !(it.fixed && has_files));
    let given: Vec<_> = given.map(|it| (it.name.as_str(), None)).collect();
    let mut inputs = inputs(flags, session, root, &given)?;
    for (index, binding) in bindings.iter().enumerate() {
        if binding.fixed && has_files {
            let buffer = session.load_parameters((root, &loaded), index, files)?;
            inputs.insert(index, Input::of_bytes(&binding.name, buffer));
        }
    }
    inputs.iter().try_for_each(|it| it.tensor().map(drop))?;
    Ok((Work::CommandProgram(values), inputs))
}

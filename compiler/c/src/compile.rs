//! `loomc_compile_artifact`.

use crate::{
    abi::*,
    emit::Wanted,
    foreign::{Out, cleared, extension, required, structure, texts},
    link::Module,
    outcome::Outcome,
    setup::{Token, instrumenting},
    status::{Result, Status, guard, refuse_if, refuse_other_flags},
};
use loom_compiler::{Compiler, TraceFormat, TraceOptions};
use std::io;

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_compile_artifact(
    _compiler: Option<&Token>,
    _workspace: Option<&Token>,
    pipeline: Option<&loom_compiler::SanitizerOptions>,
    module: Option<&Module>,
    options: *const loomc_compile_artifact_options_t,
    _: loomc_allocator_t,
    out_result: Out<Outcome>,
) -> loomc_status_t {
    guard(|| {
        let (out_result, module) = (cleared(out_result)?, required(module, "the module")?);
        let options = structure(options, &[LOOMC_STRUCTURE_TYPE_PASS_TRACE_OPTIONS])?;
        refuse_if(options.excluded_root_count > 0, "excluded roots")?;
        let known = LOOMC_COMPILE_ARTIFACT_FLAG_LAUNCH_CONFIG;
        refuse_other_flags(options.artifact_flags, known, "loomc_compile_artifact")?;
        let mut wanted = Wanted::read(options.emit_options, module.edition)?;
        wanted.launch_program = options.artifact_flags != 0;
        let roots = texts(options.roots, options.root_count)?;
        let roots = if roots.is_empty() {
            &module.roots
        } else {
            &roots
        };
        let request = wanted.asked_of(module.request(roots, options.config.as_ref())?);
        let compiler = options.target_profile.cast::<Compiler>().as_ref();
        let sources = instrumenting(required(compiler, "the target profile")?, pipeline)?
            .sources(module.sources.clone())?;

        let compiled = match read_trace(options)? {
            None => sources.compile(&request),
            Some((trace, sink)) => {
                let mut sink = Sink {
                    sink,
                    status: Ok(()),
                };
                let compiled = sources.compile_traced(&request, &trace, &mut sink);
                sink.status.map(|()| compiled)?
            }
        };
        let (artifact, mut outcome) = Outcome::of(compiled.clone(), &module.sources)?;
        if let Some(artifact) = artifact {
            outcome.add_diagnostics(artifact.diagnostics(), &module.sources);
        }
        wanted.add_artifacts(&compiled, &mut outcome);
        *out_result = Some(outcome.laid_out(module.edition));
        Ok(())
    })
}

/// `None` if no event is asked for.
unsafe fn read_trace(
    options: &loomc_compile_artifact_options_t,
) -> Result<Option<(TraceOptions, loomc_pass_trace_sink_t)>> {
    let Some(trace) = extension::<loomc_pass_trace_options_t>(options.next)? else {
        return Ok(None);
    };
    let by_event = !trace.artifact_sink.open.is_null();
    refuse_if(by_event, "a trace with one artifact for each event")?;
    let mut before = texts(trace.before_filters, trace.before_filter_count)?;
    let mut after = texts(trace.after_filters, trace.after_filter_count)?;
    before.extend((trace.flags & LOOMC_PASS_TRACE_FLAG_BEFORE_ALL != 0).then(|| "*".into()));
    after.extend((trace.flags & LOOMC_PASS_TRACE_FLAG_AFTER_ALL != 0).then(|| "*".into()));
    let is_wanted = !before.is_empty() || !after.is_empty();
    let mut options = TraceOptions::default();
    options.format = match trace.format {
        LOOMC_PASS_TRACE_FORMAT_JSONL => TraceFormat::JsonLines,
        _ => TraceFormat::Text,
    };
    // The sink is where a host of this ABI sets its limit.
    options.max_bytes = usize::MAX;
    (options.before, options.after) = (before, after);
    Ok(is_wanted.then_some((options, trace.sink)))
}

struct Sink {
    sink: loomc_pass_trace_sink_t,
    /// What the callback last returned.
    status: Result<()>,
}

impl io::Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let fragment = loomc_string_view_t {
            data: bytes.as_ptr().cast(),
            size: bytes.len(),
        };
        self.status = required(self.sink.write, "the trace's sink")
            .and_then(|write| unsafe { Status::adopt(write(self.sink.user_data, fragment)) });
        match self.status {
            Ok(()) => Ok(bytes.len()),
            Err(_) => Err(io::ErrorKind::Other.into()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! Runs passes on a module of Loom or MLIR.
//!
//! MLIR in and out, with none of our own flags, goes through `mlir-opt`'s own driver. Anything else
//! goes through the one here, which builds the same pass manager from the same flags.

mod flags;
mod foreign;
mod reference;
mod stock_files;
mod trace;

use anyhow::{Context as _, Result, ensure};
use clap::CommandFactory;
use flags::Flags;
use foreign::{Pipeline, StockFlags};
use loom_dialects::{Context, Ctx, Diagnostic, Diagnostics, Kind, Op, ir::capture_diagnostics};
use loom_frontend::{Sources, did_you_mean};
use loom_passes::Config;
use loom_tools::{
    Failure, Input, Message, Syntax, has_colour, is_speaking_json, show_progress, spare_inputs,
    write_output, write_stdout,
};
use melior::{dialect::DialectRegistry, utility};
use std::{path::Path, process::ExitCode};
use stock_files::StockFiles;
use trace::Tracer;

pub(crate) fn main() -> ExitCode {
    loom_tools::run_on_words(Flags::command(), |words| {
        let (flags, mut words) = Flags::take(words)?;
        if let Some(pass) = flags.as_ref().and_then(|it| it.pass_help.as_ref()) {
            return describe(pass);
        }
        if let Some(page) = flags.as_ref().and_then(|it| it.reference) {
            return write_stdout(page.text());
        }
        let registry = DialectRegistry::new();
        utility::register_all_dialects(&registry);
        utility::register_all_passes();
        loom_dialects::register_dialects(&registry);
        loom_raise::register();
        loom_lowering::register_passes();
        if !has_colour() {
            words.insert(1, "--color=false".into());
        }
        // MLIR prints what its own flags ask for past the line of progress, which would garble it.
        let mlir_prints = words
            .iter()
            .any(|it| it.to_string_lossy().contains("-mlir-"));
        foreign::end_on_closed_pipe();
        let overview = Flags::command().render_help().to_string();
        let stock_files = StockFiles::among(&words);
        let stock = foreign::parse_flags(words, &overview, &registry);
        run(flags, (&stock, &stock_files), &registry, mlir_prints)
    })
}

fn describe(name: &str) -> Result<()> {
    let pass = reference::all_passes()
        .find(|pass| pass.name == name)
        .with_context(|| {
            let hint = did_you_mean("", name, reference::all_passes().map(|pass| pass.name));
            format!("Loom has no pass `{name}`{hint}")
        })?;
    let options = (pass.options.iter()).map(|(option, help)| format!("  {option}: {help}\n"));
    write_stdout(format!(
        "{name} (module): {}\n{}",
        pass.summary,
        String::from_iter(options)
    ))
}

fn run(
    flags: Option<Flags>,
    (stock, stock_files): (&StockFlags, &StockFiles),
    registry: &DialectRegistry,
    mlir_prints: bool,
) -> Result<()> {
    let mut output = Vec::new();
    if stock.reads_no_input {
        foreign::run_stock("", &[], registry, &mut output);
        return write_stdout(output);
    }
    let input = Input::read(Path::new(&stock.input))?;
    let is_plain = flags.is_none() && !is_speaking_json();
    let flags = flags.unwrap_or_default();
    let config = flags.config.bindings()?;
    stock_files.spare_inputs()?;
    let dumps =
        (flags.dump_ir_output.iter()).filter(|it| !["stdout", "stderr"].contains(&it.as_str()));
    for output in dumps.chain([&stock.output]) {
        spare_inputs(output)?;
    }
    let from = flags.from.unwrap_or_else(|| Syntax::of(&input));
    let to = flags.to.or_else(|| Syntax::of_name(&stock.output));

    let is_stock = is_plain && from == Syntax::Mlir && to != Some(Syntax::Loom);
    if is_stock || mlir_prints {
        show_progress("");
    }
    let succeeded = if is_stock && !loom_frontend::is_loom_bytecode(&input.bytes) {
        foreign::run_stock(&input.name, &input.bytes, registry, &mut output)
    } else {
        let flag = &stock.stock_only;
        ensure!(
            flag.is_empty(),
            "{flag} needs MLIR in and out, and none of Loom's own flags"
        );
        let mut driver = Driver {
            pipeline: flags.to_pipeline()?,
            config,
            trace: Tracer::new(&flags, &input.name),
            flags: &flags,
            stock,
            from,
            to,
        };
        let succeeded = driver.run(&input, registry, &mut output);
        driver.trace.finish()?;
        succeeded
    };
    // The parts of a split input that succeeded are shown, but no file holds half a result.
    if succeeded || loom_tools::is_standard_stream(&stock.output) {
        write_output(&stock.output, output)?;
    }
    succeeded.then_some(()).ok_or(Failure::Reported.into())
}

/// The parts between the lines that are a marker. Blank lines keep each at its place in the file.
fn split(input: &[u8], marker: &str) -> Vec<Vec<u8>> {
    if marker.is_empty() || loom_frontend::is_bytecode(input) {
        return vec![input.to_vec()];
    }
    let (mut parts, mut part) = (Vec::new(), Vec::new());
    for (number, line) in input.split_inclusive(|byte| *byte == b'\n').enumerate() {
        match line.trim_ascii() == marker.as_bytes() {
            true => parts.push(std::mem::replace(&mut part, vec![b'\n'; number + 1])),
            false => part.extend(line),
        }
    }
    parts.push(part);
    parts
}

/// The pass that binds what the module declares. Other values need not be fit for a pipeline's text.
fn binding_pass(module: Op, config: &Config) -> String {
    let is_config = |op: &Op| op.is(Kind::ConfigDecl) || op.is(Kind::ConfigDef);
    let names = module
        .body()
        .ops()
        .filter(is_config)
        .filter_map(Op::symbol_name);
    let bindings = names.filter_map(|key| Some(format!("{{{key}={}}}", config.get(key.as_str())?)));
    match Vec::from_iter(bindings).join(",") {
        bindings if bindings.is_empty() => bindings,
        bindings => format!("loom-bind-config{{config={bindings}}}"),
    }
}

struct Driver<'a> {
    flags: &'a Flags,
    stock: &'a StockFlags,
    pipeline: Pipeline,
    config: Config,
    trace: Tracer<'a>,
    from: Syntax,
    to: Option<Syntax>,
}

impl Driver<'_> {
    fn run(&mut self, input: &Input, registry: &DialectRegistry, output: &mut Vec<u8>) -> bool {
        let mut succeeded = true;
        for (number, part) in split(&input.bytes, &self.stock.input_marker)
            .iter()
            .enumerate()
        {
            if number > 0 {
                output.extend(format!("{}\n", self.stock.output_marker).bytes());
            }
            let context = Context::new_with_registry(registry, false);
            context.set_allow_unregistered_dialects(self.stock.allows_unregistered);
            let ctx = Ctx::of(&context);
            let (outcome, mut diagnostics) =
                capture_diagnostics(ctx, || self.transform(&context, &input.name, part));
            let is_done = outcome.is_ok();
            match outcome {
                Ok(bytes) => output.extend(bytes),
                Err(failure) => diagnostics.extend(failure.0),
            }
            succeeded &= match self.stock.verifies_diagnostics {
                true => foreign::are_expected(ctx, &input.name, part, &diagnostics),
                false => {
                    self.report(input, &diagnostics);
                    is_done
                }
            };
        }
        succeeded
    }

    /// A pass that fails has emitted its diagnostics, so the error may be empty.
    fn transform(
        &mut self,
        context: &Context,
        name: &str,
        part: &[u8],
    ) -> Result<Vec<u8>, Diagnostics> {
        let module = self.from.load(context, name, part)?;
        let module = Op::of_module(&module);
        self.pipeline.prologue = binding_pass(module, &self.config);
        let observer = &mut |point, pass: &str, anchor| self.trace.observe(point, pass, anchor);
        if !foreign::run_passes(module, &self.pipeline, observer) {
            return Err(Diagnostics::default());
        }
        if self.flags.require_resolved_config {
            loom_frontend::unresolved_configs(module).into_result()?;
        }
        if self.flags.print_config_schema {
            return Ok(format!("{:#}\n", loom_frontend::config_schema(module)).into_bytes());
        }
        if self.stock.emits_bytecode || self.stock.output.ends_with(".loombc") {
            return Ok(loom_frontend::to_bytecode(module));
        }
        let is_loom = loom_frontend::foreign_op(module).is_none();
        Ok(match self.to.unwrap_or(self.from) {
            Syntax::Loom if is_loom => loom_frontend::print(module),
            Syntax::Loom if self.to.is_some() => loom_frontend::export(module)?,
            _ => module.to_string(),
        }
        .into_bytes())
    }

    fn report(&self, input: &Input, diagnostics: &[Diagnostic]) {
        let mut sources = Sources::default();
        sources.add(&input.name, &input.bytes);
        for diagnostic in diagnostics {
            Message::quoting(&sources, diagnostic).print();
        }
    }
}

//! What is done with an input, and what must hold of the result.

use crate::Subject;
use anyhow::Result;
use loom_compiler::{
    CompileReport, Compiler, CompilerOptions, Error, Format, Module, ReportMode, RootKind,
    SanitizerChecks, Specialization, Target,
};
use loom_dialects::{Context, Diagnostics, Op, new_context};
use loom_frontend::{Sources, load, load_text, print, to_bytecode};
use loom_report::{Comparison, Report};
use std::{
    collections::HashSet,
    io::{self, Read},
    panic::{self, AssertUnwindSafe},
    sync::Mutex,
    thread,
};

/// The last one also compiles all functions.
const TARGETS: [&str; 7] = [
    "gfx1151",
    "gfx1201",
    "gfx942",
    "sm_90",
    "gfx1151 sanitized",
    "cpu sanitized",
    "cpu",
];
/// Starts the line that names the target of a program. The default is the first of [`TARGETS`].
const TARGET_COMMENT: &str = "// target: ";
/// A context never frees what it has interned.
const INPUTS_PER_CONTEXT: usize = 500;
const STACK_BYTES: usize = 512 << 20;

/// The first panic since the last reply, even if the compiler caught it.
static PANIC: Mutex<Option<String>> = Mutex::new(None);

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    Refused,
    Fault(String),
}

impl Outcome {
    fn encode(&self) -> String {
        match self {
            Self::Accepted => "+".into(),
            Self::Refused => "-".into(),
            Self::Fault(message) => (message.chars().take(400))
                .map(|it| if it.is_control() { ' ' } else { it })
                .collect(),
        }
    }

    pub fn decode(reply: String) -> Self {
        match reply.as_str() {
            "+" => Self::Accepted,
            "-" => Self::Refused,
            _ => Self::Fault(reply),
        }
    }
}

/// The error is the outcome of an input that did not get through.
type Passed<T = ()> = Result<T, Outcome>;

fn require(holds: bool, fault: impl FnOnce() -> String) -> Passed {
    holds.then_some(()).ok_or_else(|| Outcome::Fault(fault()))
}

/// A first line for a program, which chooses its target.
pub fn target_comment(random: &mut fastrand::Rng) -> String {
    // Most real programs are written for the first.
    let choice = random.usize(..TARGETS.len() + 2).saturating_sub(2);
    format!("{TARGET_COMMENT}{}\n", TARGETS[choice])
}

/// Answers each input on standard input with a line, until there is no more.
pub fn serve(subject: Subject) -> Result<()> {
    panic::set_hook(Box::new(|panic| {
        if let Ok(mut first) = PANIC.lock() {
            first.get_or_insert_with(|| panic.to_string());
        }
    }));
    let thread = thread::Builder::new().stack_size(STACK_BYTES);
    let work = move || {
        let mut worker = Worker::new()?;
        loop {
            let context = new_context();
            for _ in 0..INPUTS_PER_CONTEXT {
                let Ok(input) = next_input() else {
                    return Ok(());
                };
                println!("{}", worker.outcome(subject, &context, &input).encode());
            }
        }
    };
    thread.spawn(work)?.join().expect("panics are caught")
}

fn next_input() -> io::Result<Vec<u8>> {
    let mut length = [0; size_of::<usize>()];
    io::stdin().read_exact(&mut length)?;
    let mut input = vec![0; usize::from_le_bytes(length)];
    io::stdin().read_exact(&mut input).map(|()| input)
}

struct Worker {
    /// One for each of [`TARGETS`].
    compilers: Vec<Compiler>,
    /// The checksums of the modules that came from bytecode, without their locations.
    compiled: HashSet<u32>,
    previous_report: Option<Report>,
}

impl Worker {
    fn new() -> Result<Self> {
        let compiler = |name: &str| {
            let sanitized = name.strip_suffix(" sanitized");
            let mut options = CompilerOptions::for_target(&Target::new(sanitized.unwrap_or(name))?);
            if sanitized.is_some() {
                options.sanitizer.checks = SanitizerChecks::ALL;
            }
            options.memory_cache_bytes = 0;
            Compiler::with_options(options)
        };
        Ok(Self {
            compilers: TARGETS
                .into_iter()
                .map(compiler)
                .collect::<Result<_, _>>()?,
            compiled: HashSet::new(),
            previous_report: None,
        })
    }

    fn outcome(&mut self, subject: Subject, context: &Context, input: &[u8]) -> Outcome {
        let passed = panic::catch_unwind(AssertUnwindSafe(|| match subject {
            Subject::Text => text(context, input),
            Subject::Bytecode => self.bytecode(context, input),
            Subject::Report => self.report(input),
            Subject::Compile => self.program(input),
        }));
        match (PANIC.lock().ok().and_then(|mut it| it.take()), passed) {
            (None, Ok(passed)) => passed.err().unwrap_or(Outcome::Accepted),
            (panic, _) => Outcome::Fault(panic.unwrap_or("a panic".into())),
        }
    }

    fn bytecode(&mut self, context: &Context, input: &[u8]) -> Passed {
        let module = load(context, "f.loombc", input).map_err(|errors| {
            let rendered = Sources::default().render(&errors);
            let named = require(rendered.contains("f.loombc"), || {
                format!("unnamed: {rendered}")
            });
            named.err().unwrap_or(Outcome::Refused)
        })?;
        let module = Op::of_module(&module);
        print(module);
        if (self.compiled).insert(crc32fast::hash(module.to_string().as_bytes())) {
            let request = Specialization::default().with_format(Format::LlvmText);
            let compiled = self.compilers[0].module(input).compile(&request);
            // Damage may have taken the locations.
            if let Err(fault @ Outcome::Fault(_)) = compiled.map_err(|it| judge(&it, false)) {
                return Err(fault);
            }
        }
        Ok(())
    }

    fn report(&mut self, input: &[u8]) -> Passed {
        // Deserializing validates nothing, so the library's accessors meet every document.
        if let Ok(document) = serde_json::from_slice::<serde_json::Value>(input) {
            let fields = serde_json::json!({
                "compiler": "", "target": "gfx1151", "processor_mode": "", "document": document
            });
            let report: CompileReport = serde_json::from_value(fields).expect("it has each field");
            _ = (report.entries(), report.expansions(), report.wait_reasons());
            _ = (report.guidance(), report.to_text(), report.changes(&report));
        }
        let report = Report::parse("f.json", input).map_err(|_| Outcome::Refused)?;
        let mut views = vec![report.show(), report.suggest(true), report.suggest(false)];
        // Inputs that follow one another mostly come from different seeds, and only a forced
        // comparison takes those.
        for other in self.previous_report.iter().chain([&report]) {
            for comparison in [Comparison::Exact, Comparison::Target, Comparison::Forced] {
                views.extend(report.diff(other, comparison));
            }
        }
        for view in views {
            _ = (view.to_text(), view.to_json());
        }
        report.to_html();
        self.previous_report = Some(report);
        Ok(())
    }

    fn program(&self, input: &[u8]) -> Passed {
        let names = |target| input.starts_with(format!("{TARGET_COMMENT}{target}\n").as_bytes());
        let module = self.compilers[TARGETS.iter().position(names).unwrap_or(0)].module(input);
        let on_cpu = self.compilers[TARGETS.len() - 1].module(input);
        let roots = module.roots().map_err(|error| judge(&error, true))?;
        let mode = [ReportMode::Details, ReportMode::None, ReportMode::None][input.len() % 3];
        let mut passed = Err(Outcome::Refused);
        for root in roots.iter().take(4) {
            let module = if root.kind == RootKind::Function {
                &on_cpu
            } else {
                &module
            };
            let request = Specialization::new(&root.symbol).with_report(mode);
            let workload = vec![3; root.parameters.len()];
            match compile(module, root.kind, &request, &workload).map_err(|it| judge(&it, true)) {
                Ok(()) => passed = Ok(()),
                Err(Outcome::Refused) => {}
                fault => return fault,
            }
        }
        passed
    }
}

fn compile(
    module: &Module,
    kind: RootKind,
    request: &Specialization,
    workload: &[u64],
) -> Result<(), Error> {
    if kind == RootKind::CommandProgram {
        return module.prepare(request, workload).map(drop);
    }
    let artifact = module.compile(request)?;
    for kernel in artifact.kernels() {
        _ = (artifact.launch_program(&kernel.name)).and_then(|it| it.evaluate(workload));
    }
    Ok(())
}

/// A refusal is ours and names a line. One that MLIR or LLVM words has got past our checks.
fn judge(error: &Error, needs_line: bool) -> Outcome {
    const SIGNS: [&str; 4] = [
        "internal error",
        "code generation failed",
        "' op ",
        "failed to ",
    ];
    let diagnostics = error.diagnostics();
    let is_foreign = matches!(error, Error::Internal(_))
        || (diagnostics.iter()).any(|it| SIGNS.iter().any(|sign| it.message.contains(sign)));
    let lacks_line = !diagnostics.is_empty() && diagnostics.iter().all(|it| it.line == 0);
    match is_foreign || needs_line && lacks_line {
        true => Outcome::Fault(error.to_string()),
        false => Outcome::Refused,
    }
}

/// Text is refused at a place, or it survives printing and bytecode.
fn text(context: &Context, input: &[u8]) -> Passed {
    let module = match load_text(context, "f.loom", input) {
        Ok(module) => module,
        Err(errors) => {
            let mut sources = Sources::default();
            sources.add("f.loom", input);
            let rendered = sources.render(&errors);
            // A file in the wrong encoding has no lines.
            require(rendered.contains("f.loom:"), || {
                format!("unnamed: {rendered}")
            })?;
            return Err(Outcome::Refused);
        }
    };
    let module = Op::of_module(&module);
    let failed = |step| move |errors: Diagnostics| Outcome::Fault(format!("{step}: {errors}"));
    let printed = print(module);
    let from_text = load(context, "g.loom", printed.as_bytes()).map_err(failed("printed"))?;
    let from_bytecode =
        load(context, "g.loombc", &to_bytecode(module)).map_err(failed("stored"))?;
    for (again, route) in [(from_text, "text"), (from_bytecode, "bytecode")] {
        let is_same = print(Op::of_module(&again)) == printed;
        require(is_same, || {
            format!("the module changes on a trip through {route}")
        })?;
    }
    Ok(())
}

//! Fills in what the command line leaves open: the roots, the product and the target.

use super::{
    disk_cache,
    flags::{Flags, Mode, OutputFormat, Product},
};
use anyhow::{Result, bail};
use loom_compiler::{
    Compiler, CompilerOptions, DebugOptions, Module, ProcessorMode, Root, RootKind, Source,
    Specialization, Target,
};
use loom_passes::roots;
use std::collections::BTreeMap;

pub struct Plan {
    pub module: Module,
    /// Empty if the product is code.
    pub command_roots: Vec<Root>,
    /// Empty for the compiler's default ones.
    pub symbols: Vec<String>,
    config: BTreeMap<String, String>,
    explain_templates: bool,
    retarget: bool,
    debug: DebugOptions,
}

impl Plan {
    pub fn new(flags: &Flags, sources: Vec<Source>) -> Result<Self> {
        let config = flags.config.bindings()?;
        let first_target = flags.target.clone().unwrap_or_default();
        let mut plan = Self {
            module: compiler(flags, &first_target)?.sources(sources.clone())?,
            command_roots: Vec::new(),
            symbols: flags.root.clone(),
            config,
            explain_templates: flags.explain_templates,
            retarget: flags.retarget,
            debug: flags.debug.options(),
        };
        // Looking at the roots means parsing, which a cache hit should not pay for.
        let wants_code = match flags.format {
            Some(format) => format != OutputFormat::Command,
            None => {
                flags.cache.cache.is_some()
                    && !flags.root.is_empty()
                    && flags.command == <_>::default()
            }
        };
        let is_open = flags.product.is_some() || !flags.exclude_root.is_empty();
        if wants_code && flags.target.is_some() && !is_open {
            return Ok(plan);
        }

        let roots = match plan.module.roots() {
            // The compile fails in the same way, and has a report of it.
            Err(loom_compiler::Error::Compile { .. })
                if flags.companions.compile_report.is_some()
                    || flags.companions.report.is_some() =>
            {
                return Ok(plan);
            }
            offered => choose_roots(flags, &offered?)?,
        };
        if flags.target.is_none() {
            let target = authored_target(flags, &roots)?;
            if target != first_target {
                plan.module = compiler(flags, &target)?.sources(sources)?;
            }
        }
        plan.symbols = roots.iter().map(|root| root.symbol.clone()).collect();
        if roots[0].kind == RootKind::CommandProgram {
            plan.command_roots = roots;
        }
        Ok(plan)
    }

    pub fn request(&self, symbols: &[String]) -> Specialization {
        Specialization::for_symbols(symbols)
            .with_configuration(&self.config)
            .with_template_explanations(self.explain_templates)
            .with_retargeting(self.retarget)
            .with_debugging(self.debug.clone())
    }
}

fn compiler(flags: &Flags, target: &Target) -> Result<Compiler> {
    let mut options = CompilerOptions::for_target(target);
    options.processor_mode = match flags.processor_mode {
        Mode::Default => ProcessorMode::Default,
        Mode::Cu => ProcessorMode::ComputeUnit,
        Mode::Wgp => ProcessorMode::WorkgroupProcessor,
    };
    options.sanitizer = flags.debug.sanitizer();
    options.workers = flags.command.workers.unwrap_or(options.workers);
    if flags.cache.cache.is_some() {
        options.disk_cache = Some(disk_cache(&flags.cache)?);
    }
    // A shared compiler is never dropped, and exiting is quicker than taking its contexts apart.
    Ok(Compiler::shared(options)?)
}

/// At least one root, all of one kind.
fn choose_roots(flags: &Flags, offered: &[Root]) -> Result<Vec<Root>> {
    use RootKind::{CommandProgram, Function, Kernel};
    let mut kinds = match flags.product {
        Some(Product::Command) => vec![CommandProgram],
        Some(Product::Kernel) => vec![Kernel],
        Some(Product::Module) => vec![Function],
        None => roots::PRECEDENCE.to_vec(),
    };
    if let Some(format) = flags.format {
        kinds.retain(|kind| (*kind == CommandProgram) == (format == OutputFormat::Command));
    }
    if kinds.is_empty() {
        bail!("--product and --format disagree");
    }
    let wanted = kinds
        .iter()
        .map(|kind| noun(*kind))
        .collect::<Vec<_>>()
        .join(" or ")
        .replacen(" or ", ", ", kinds.len().saturating_sub(2));
    let named = |name: &str| {
        let Some(root) = offered.iter().find(|root| root.symbol == name) else {
            let known = offered.iter().map(|root| root.symbol.as_str());
            let hint = loom_frontend::did_you_mean("@", name, known);
            bail!("root '@{name}' not found: no {wanted} of that name is defined{hint}");
        };
        Ok(root)
    };
    if flags.root.is_empty() {
        let defaults = offered.iter().filter(|it| it.is_default);
        let defaults = defaults.map(|it| (it.kind, it.clone()));
        let mut roots = roots::choose(defaults, |kind| kinds.contains(&kind));
        if roots.is_empty() {
            bail!("there is nothing to compile: the inputs export no {wanted}");
        }
        for name in Specialization::for_symbols(&flags.exclude_root).symbols() {
            let kind = noun(named(name)?.kind);
            let Some(position) = roots.iter().position(|it| it.symbol == *name) else {
                bail!("the {kind} '@{name}' is not a default root, so it cannot be excluded");
            };
            roots.remove(position);
        }
        if roots.is_empty() {
            bail!("there is nothing to compile: --exclude-root leaves no root");
        }
        return Ok(roots);
    }

    let mut roots = Vec::<Root>::new();
    for name in Specialization::for_symbols(&flags.root).symbols() {
        let root = named(name)?;
        let kind = noun(root.kind);
        if !kinds.contains(&root.kind) {
            bail!("'@{name}' is a {kind}, and --product or --format asks for a {wanted}");
        }
        if let Some(other) = roots.iter().find(|other| other.kind != root.kind) {
            let (other, other_kind) = (&other.symbol, noun(other.kind));
            bail!(
                "the roots must be of one kind: '@{other}' is a {other_kind}, '@{name}' a {kind}"
            );
        }
        roots.push(root.clone());
    }
    Ok(roots)
}

/// The one of the roots' own targets that suits them all.
fn authored_target(flags: &Flags, roots: &[Root]) -> Result<Target> {
    let authored: Vec<_> = roots
        .iter()
        .filter_map(|it| it.authored_target.as_ref())
        .collect();
    let wasm = Target::new("wasm:simd128")?;
    let is_for_wasm = |root: &Root| {
        root.authored_target
            .as_ref()
            .is_some_and(|it| wasm.satisfies(it))
    };
    match roots[0].kind {
        RootKind::Function if roots.iter().all(is_for_wasm) && !flags.retarget => return Ok(wasm),
        RootKind::Function => return Ok(Target::new("cpu")?),
        // A schedule holds no code.
        RootKind::CommandProgram if authored.is_empty() && flags.command.emit_kernels.is_none() => {
            return Ok(Target::default());
        }
        _ => {}
    }
    if let Some(root) = roots.iter().find(|root| root.authored_target.is_none()) {
        let (symbol, example) = (&root.symbol, Target::default());
        bail!("'@{symbol}' names no target, so give one, such as --target={example}");
    }
    for key in &authored {
        // A record may name a whole family, which is no target.
        let named = Target::all()
            .into_iter()
            .find(|it| it.to_string().ends_with(&format!(":{key}")));
        let members = Vec::from_iter(Target::all().into_iter().filter(|it| it.satisfies(key)));
        let target = match (named, &members[..]) {
            (Some(target), _) => target,
            (None, [only]) => only.clone(),
            (None, []) => Target::new(key)?,
            _ => bail!("the roots are written for any {key}, so choose one with --target"),
        };
        if authored.iter().all(|wanted| target.satisfies(wanted)) {
            return Ok(target);
        }
    }
    bail!("the roots name different targets, so choose with --root or --target")
}

fn noun(kind: RootKind) -> &'static str {
    match kind {
        RootKind::Kernel => "kernel",
        RootKind::CommandProgram => "command program",
        _ => "function",
    }
}

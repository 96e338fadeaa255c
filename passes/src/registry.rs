//! Each step of specialization as a pass of its own, for textual pipelines.

use crate::{
    Config, Decisions, Facts, Profile, Range, Sanitizers, Uniformity, banks, check, config,
    contract, dce,
    facts::Detail,
    guests::{warn_of_guests, warn_of_other_guests},
    host_parts::rewrite_host_parts,
    mark, pipeline,
    rewrite::Steps,
    roots::{is_entry, is_visible, named as named_roots},
    specialize::Driver,
    structurize,
    symbols::{self, Symbols},
};
use loom_dialects::{Diagnostic, Diagnostics, Op, Pass, PassOptions, Severity, Value};
use std::sync::OnceLock;

type Outcome = Result<(), Diagnostics>;

const ROOT: (&str, &str) = ("root", "The symbols to work on");
const TARGET: (&str, &str) = ("target", "The target, such as `amdgpu:gfx1151`");
const EXPLAIN: (&str, &str) = ("explain", "`true` gives a remark for each decision");
const MODE: (&str, &str) = (
    "mode",
    "`final`, the default, or `early`, which leaves what is undecided",
);
const CONFIG: (&str, &str) = ("config", "Bindings, each KEY=VALUE");
const RETARGET: (&str, &str) = (
    "retarget",
    "`true` takes kernels that are pinned to another target",
);
const CHECKS: (&str, &str) = ("checks", "As for `--sanitizer`; by default `all`");
const REPORTING: (&str, &str) = ("reporting", "As for `--sanitizer-reporting`");
const WALK: &[(&str, &str)] = &[ROOT, TARGET, MODE, EXPLAIN];

/// In the order in which `loom-specialize` does their work.
pub static PASSES: &[Pass] = &[
    Pass {
        name: "loom-bind-config",
        summary: "Turns configuration declarations into definitions, checking their constraints",
        options: &[CONFIG],
        run: |module, options| {
            warn_of_other_guests(module);
            bind_config(module, options)
        },
    },
    Pass {
        name: "loom-sanitize",
        summary: "Puts a check before each promise, and marks kernels to have their accesses checked",
        options: &[CHECKS, REPORTING],
        run: sanitize,
    },
    Pass {
        name: "loom-structurize",
        summary: "Turns blocks, jumps and early exits into structured control flow",
        options: &[],
        run: |module, _| {
            warn_of_guests(module);
            Ok(module.body().ops().try_for_each(structurize::structurize)?)
        },
    },
    Pass {
        name: "loom-fold",
        summary: "Replaces what constants and facts decide",
        options: WALK,
        run: |module, options| walk(module, options, |steps| steps.fold = true),
    },
    Pass {
        name: "loom-select-templates",
        summary: "Replaces each template application by the body of the provider that fits best",
        options: WALK,
        run: |module, options| walk(module, options, |steps| steps.select = true),
    },
    Pass {
        name: "loom-inline",
        summary: "Inlines functions that are not `noinline`, and launched command programs",
        options: WALK,
        run: |module, options| walk(module, options, |steps| steps.inline = true),
    },
    Pass {
        name: "loom-unroll",
        summary: "Applies the `unroll` and `schedule` policies of loops that have no `pipeline`",
        options: WALK,
        run: |module, options| walk(module, options, |steps| steps.unroll = true),
    },
    Pass {
        name: "loom-cse",
        summary: "Merges equal pure ops, unless a guard proves more of the later one",
        options: &[ROOT],
        run: |module, options| walk(module, options, |steps| steps.number = true),
    },
    Pass {
        name: "loom-dce",
        summary: "Removes the ops, results and carried values that no effect depends on",
        options: &[ROOT],
        run: |module, options| {
            each_entry(module, options, |entry, _| {
                dce::eliminate(entry);
                Ok(())
            })
        },
    },
    Pass {
        name: "loom-pipeline",
        summary: "Applies the `pipeline` policy of loops",
        options: &[ROOT, EXPLAIN],
        run: |module, options| {
            let symbols = symbols::Symbols::of(module);
            each_entry(module, options, |entry, decisions| {
                Ok(pipeline::apply(
                    entry,
                    || Facts::of(entry),
                    &symbols,
                    decisions,
                )?)
            })
        },
    },
    Pass {
        name: "loom-project-banks",
        summary: "Splits loop-carried vectors that are used by constant subscripts into components",
        options: &[ROOT, EXPLAIN],
        run: |module, options| {
            each_entry(module, options, |entry, decisions| {
                banks::project(entry, decisions);
                Ok(())
            })
        },
    },
    Pass {
        name: "loom-check",
        summary: "Reports poison, accesses outside their views, divergent barriers and what must be constant",
        options: &[ROOT],
        run: |module, options| {
            let symbols = Symbols::of(module);
            each_entry(module, options, |entry, decisions| {
                let found = check::check(entry, true, &Facts::of(entry), &symbols);
                Diagnostics(decisions.sift(found)).into_result()
            })
        },
    },
    Pass {
        name: "loom-prune",
        summary: "Removes the symbols that the roots do not reach",
        options: &[ROOT],
        run: |module, options| {
            warn_of_other_guests(module);
            symbols::prune(module, &roots(module, options, is_visible)?, |_| true);
            Ok(())
        },
    },
    Pass {
        name: "loom-specialize",
        summary: "Does the work of every pass from `loom-bind-config` to `loom-prune` but `loom-sanitize`, to a fixed point, for kernels and public symbols",
        options: &[ROOT, TARGET, CONFIG, RETARGET, EXPLAIN],
        run: |module, options| {
            bind_config(module, options)?;
            let (roots, profile) = (
                roots(module, options, is_visible)?,
                profile(module, options)?,
            );
            explained(module, options, |decisions| {
                in_host_functions(module, options, (profile.as_ref(), Steps::ALL), decisions)?;
                let mut driver = Driver::new(&module, profile.as_ref(), decisions);
                driver.specialize(&roots)?;
                let is_whole = driver.has_finished_all();
                (profile.iter()).for_each(|it| contract::record(module, it, is_whole));
                Ok(())
            })
        },
    },
    Pass {
        name: "loom-print-facts",
        summary: "Gives a remark with the facts of each named value",
        options: &[ROOT],
        run: |module, options| {
            each_entry(module, options, |entry, _| {
                print_facts(entry);
                Ok(())
            })
        },
    },
];

type ProfileOf = fn(&str) -> Result<Profile, String>;

static PROFILE_OF: OnceLock<ProfileOf> = OnceLock::new();

/// Makes [`PASSES`] known to MLIR's textual pipelines. `profile_of` reads the option `target`.
pub fn register_passes(profile_of: ProfileOf) {
    PROFILE_OF.get_or_init(|| profile_of);
    PASSES.iter().for_each(Pass::register);
}

fn bad_option(name: &str, value: &str, expected: &str) -> Diagnostic {
    Diagnostic::error(
        None,
        format!("the pass option `{name}` is `{value}`, and must be {expected}"),
    )
}

/// Reads an option that is one of two words. The first is the default.
fn is_second(options: &PassOptions, name: &str, words: [&str; 2]) -> Result<bool, Diagnostic> {
    match options.get(name)? {
        Some(word) if !words.contains(&word) => Err(bad_option(name, word, &words.join(" or "))),
        word => Ok(word == Some(words[1])),
    }
}

fn bind_config(module: Op, options: &PassOptions) -> Outcome {
    let mut config = Config::new();
    for binding in options.all(CONFIG.0) {
        let (key, value) = binding
            .split_once('=')
            .ok_or_else(|| bad_option(CONFIG.0, binding, "KEY=VALUE"))?;
        if config.insert(key.into(), value.into()).is_some() {
            return Err(
                Diagnostic::error(None, format!("duplicate config binding for '{key}'")).into(),
            );
        }
    }
    config::bind_all(module, &config)
}

fn sanitize(module: Op, options: &PassOptions) -> Outcome {
    let invalid = |message: String| Diagnostic::error(None, message);
    let named: Vec<_> = options.all(CHECKS.0).collect();
    let names = match named.is_empty() {
        true => "all".into(),
        false => named.join(","),
    };
    let checks: Sanitizers = names.parse().map_err(invalid)?;
    let reporting = options.get(REPORTING.0)?.unwrap_or("default");
    let reporting = reporting.parse().map_err(invalid)?;
    warn_of_guests(module);
    crate::sanitize(
        module,
        Sanitizers {
            reporting,
            ..checks
        },
    );
    Ok(())
}

fn profile(module: Op, options: &PassOptions) -> Result<Option<Profile>, Diagnostics> {
    let retargets = options.flag(RETARGET.0)?;
    let Some((name, profile_of)) = options.get(TARGET.0)?.zip(PROFILE_OF.get()) else {
        return Ok(None);
    };
    let profile = Profile {
        retargets,
        ..profile_of(name).map_err(|message| Diagnostic::error(None, message))?
    };
    mark::check(module, &profile)?;
    Ok(Some(profile))
}

/// The symbols that the option `root` names, or else those that `is_default` accepts.
fn roots(
    module: Op,
    options: &PassOptions,
    is_default: fn(Op) -> bool,
) -> Result<Vec<String>, Diagnostic> {
    let named = named_roots(module, options)?;
    let defaults = module
        .body()
        .ops()
        .filter(|it| named.is_empty() && is_default(*it));
    let defaults: Vec<String> = defaults
        .filter_map(Op::symbol_name)
        .map(String::from)
        .collect();
    Ok([named, defaults].concat())
}

fn explained(
    module: Op,
    options: &PassOptions,
    work: impl FnOnce(&mut Decisions) -> Outcome,
) -> Outcome {
    let explains = options.flag(EXPLAIN.0)?;
    let mut decisions = match explains {
        true => Decisions::explaining(),
        false => Decisions::default(),
    };
    let outcome = work(&mut decisions);
    let remarks = decisions.iter().filter(|_| explains).map(|it| it.remark());
    let notices = remarks.chain(decisions.warnings().iter().cloned());
    notices.for_each(|it| module.ctx().emit(&it));
    outcome
}

/// Applies steps to the Loom ops in each `func.func`, unless the pass is confined to some roots.
fn in_host_functions(
    module: Op,
    options: &PassOptions,
    (profile, steps): (Option<&Profile>, Steps),
    decisions: &mut Decisions,
) -> Outcome {
    if options.all(ROOT.0).next().is_some() {
        warn_of_guests(module);
        return Ok(());
    }
    warn_of_other_guests(module);
    rewrite_host_parts(module, |part| {
        Driver::new(&module, profile, decisions).apply(&[part], steps)
    })
}

fn each_entry(
    module: Op,
    options: &PassOptions,
    work: impl Fn(Op, &mut Decisions) -> Outcome,
) -> Outcome {
    let (names, symbols) = (roots(module, options, is_entry)?, Symbols::of(module));
    let mut entries = names
        .iter()
        .filter_map(|name| symbols.get(name))
        .filter(|it| is_entry(*it));
    warn_of_guests(module);
    explained(module, options, |decisions| {
        entries.try_for_each(|entry| {
            structurize::balance_loops(entry)?;
            work(entry, decisions)
        })
    })
}

fn walk(module: Op, options: &PassOptions, enable: fn(&mut Steps)) -> Outcome {
    let mut steps = Steps {
        is_final: !is_second(options, MODE.0, ["final", "early"])?,
        ..Steps::default()
    };
    enable(&mut steps);
    let (roots, profile) = (roots(module, options, is_entry)?, profile(module, options)?);
    explained(module, options, |decisions| {
        in_host_functions(module, options, (profile.as_ref(), steps), decisions)?;
        Driver::new(&module, profile.as_ref(), decisions).apply(&roots, steps)
    })?;
    (profile.iter()).for_each(|it| contract::record(module, it, false));
    Ok(())
}

fn print_facts(entry: Op) {
    let facts = Facts::of(entry);
    entry.walk(&mut |op| {
        for value in op
            .own_values()
            .into_iter()
            .filter(|it| it.constant().is_none())
        {
            if let Some(name) = value.name() {
                let remark = value
                    .loc()
                    .error(format!("%{name}: {}", describe(&facts, value)));
                op.ctx().emit(&remark.with_severity(Severity::Remark));
            }
        }
    });
}

fn describe(facts: &Facts, value: Value) -> String {
    let mut parts: Vec<String> = facts.describe(value).into_iter().collect();
    match facts.detail(value) {
        Detail::Memory(memory) => {
            parts.push(
                format!("{:?} memory, aligned to {}", memory.space, memory.alignment)
                    .to_lowercase(),
            );
            parts.extend(
                memory
                    .root
                    .and_then(Value::name)
                    .map(|root| format!("in %{root}")),
            );
            parts.extend(memory.noalias.then(|| "noalias".into()));
        }
        Detail::Fragment(it) => {
            parts.push(format!("{:?} fragment {}x{}", it.role, it.rows, it.columns).to_lowercase())
        }
        Detail::Encoding(spec) => parts.push(spec.decode().to_string()),
        _ => {}
    }
    parts.retain(|it| *it != Range::FULL.to_string());
    parts.push(String::from(match facts.uniformity(value) {
        Uniformity::Workgroup => "uniform",
        Uniformity::Subgroup => "uniform in a subgroup",
        Uniformity::Varying => "varying",
    }));
    parts.join("; ")
}

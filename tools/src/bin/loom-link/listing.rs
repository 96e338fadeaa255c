//! What `loom-link` prints instead of a module.

use loom_dialects::Field;
use loom_passes::{Dependency, InputRole, Linker, PlanRow, Reason, Supply, Symbol};
use serde_json::{Value as Json, json};
use std::path::Path;

fn origin(linker: &Linker, symbol: Symbol) -> String {
    let path = &linker.inputs()[symbol.input].name;
    let module = Path::new(path).file_stem().unwrap_or_default();
    format!("provider={path} module={}", module.display())
}

fn flags(symbol: Symbol) -> String {
    let flags = [
        ("public", symbol.op.is_set(Field::Public)),
        ("import", symbol.is_import()),
        ("export", symbol.is_export()),
        ("declaration", symbol.is_declaration()),
        ("definition", !symbol.is_declaration()),
        ("config", symbol.is_config()),
        ("test-only", symbol.is_test()),
    ];
    let set: Vec<&str> = flags.iter().filter(|it| it.1).map(|it| it.0).collect();
    set.join(",")
}

pub fn symbols(linker: &Linker) -> String {
    let rows = linker.symbols().iter().enumerate().map(|(index, &symbol)| {
        let role = match linker.inputs()[symbol.input].role {
            InputRole::Direct => "input",
            _ => "library",
        };
        let identity = if symbol.is_global() {
            "global"
        } else {
            "private"
        };
        let (name, origin, flags) = (symbol.name, origin(linker, symbol), flags(symbol));
        format!("[{index}] @{name} role={role} {origin} identity={identity} flags={flags}\n")
    });
    format!("symbols {}\n{}", rows.len(), rows.collect::<String>())
}

pub fn plan(linker: &Linker, plan: &[PlanRow], is_merge: bool) -> String {
    let rows = plan.iter().enumerate().map(|(index, row)| {
        let reason = match row.reason {
            Reason::Merge => "merge",
            Reason::Root => "root",
            Reason::Dependency => "dependency",
            Reason::Provider => "provider",
        };
        let cause = row.cause.map_or("-".into(), |it| it.to_string());
        let (name, origin, flags) = (&row.name, origin(linker, row.symbol), flags(row.symbol));
        format!("[{index}] {reason} @{name} {origin} cause={cause} flags={flags}\n")
    });
    let mode = if is_merge { "merge" } else { "link" };
    format!(
        "plan mode={mode} symbols={}\n{}",
        plan.len(),
        rows.collect::<String>()
    )
}

/// The code and the text of a dependency that `--strict-deps` does not allow.
pub fn violation(
    linker: &Linker,
    component: &str,
    dependency: &Dependency,
) -> Option<(&'static str, String)> {
    let need = format!("'{component}' needs '@{}'", dependency.declaration.name);
    match &dependency.supply {
        Supply::Local(_) | Supply::Direct(_) => None,
        Supply::Transitive(input) => {
            let library = &linker.inputs()[*input].name;
            Some((
                "missing_direct_dependency",
                format!("{need}, which only the transitive library '{library}' defines"),
            ))
        }
        Supply::Missing => Some((
            "unsatisfied_dependency",
            format!("{need}, which nothing defines"),
        )),
        Supply::Invalid(error) => Some(("invalid_dependency", format!("{need}: {error}"))),
    }
}

pub fn dependency_report(linker: &Linker, component: &str, dependencies: &[Dependency]) -> String {
    let rows = dependencies.iter().map(|dependency| {
        let (state, input) = match dependency.supply {
            Supply::Local(input) => ("local", Some(input)),
            Supply::Direct(input) => ("direct", Some(input)),
            Supply::Transitive(input) => ("transitive", Some(input)),
            Supply::Missing => ("missing", None),
            Supply::Invalid(_) => ("invalid", None),
        };
        let provider = input.map(|it| &linker.inputs()[it].name);
        json!({"symbol": dependency.declaration.name, "state": state, "provider": provider})
    });
    let violations = dependencies
        .iter()
        .filter_map(|it| violation(linker, component, it));
    let violations: Vec<Json> = violations
        .map(|(code, message)| json!({"code": code, "message": message}))
        .collect();
    let report = json!({
        "component": component,
        "succeeded": violations.is_empty(),
        "dependencies": rows.collect::<Json>(),
        "violations": violations,
    });
    format!("{report:#}\n")
}

//! What `loom-link` prints instead of a module.

use loom_compiler::{
    Source, SourceRole,
    link::{Dependency, PlanRow, Supply, Symbol},
};
use serde_json::{Value as Json, json};
use std::path::Path;

fn origin(sources: &[Source], symbol: &Symbol) -> String {
    let path = sources[symbol.source].identifier();
    let module = Path::new(path).file_stem().unwrap_or_default();
    format!("provider={path} module={}", module.display())
}

fn flags(symbol: &Symbol) -> String {
    let flags = [
        ("public", symbol.is_public),
        ("import", symbol.is_import),
        ("export", symbol.is_export),
        ("declaration", symbol.is_declaration),
        ("definition", !symbol.is_declaration),
        ("config", symbol.is_config),
        ("test-only", symbol.is_test),
    ];
    let set: Vec<&str> = flags.iter().filter(|it| it.1).map(|it| it.0).collect();
    set.join(",")
}

pub fn symbols(sources: &[Source], symbols: &[Symbol]) -> String {
    let rows = symbols.iter().enumerate().map(|(index, symbol)| {
        let role = match sources[symbol.source].role() {
            SourceRole::Direct => "input",
            _ => "library",
        };
        let identity = match symbol.is_global {
            true => "global",
            false => "private",
        };
        let (name, origin, flags) = (&symbol.name, origin(sources, symbol), flags(symbol));
        format!("[{index}] @{name} role={role} {origin} identity={identity} flags={flags}\n")
    });
    format!("symbols {}\n{}", rows.len(), rows.collect::<String>())
}

pub fn plan(sources: &[Source], plan: &[PlanRow], is_merge: bool) -> String {
    let rows = plan.iter().enumerate().map(|(index, row)| {
        let reason = format!("{:?}", row.reason).to_lowercase();
        let cause = row.cause.map_or("-".into(), |it| it.to_string());
        let (name, origin, flags) = (&row.name, origin(sources, &row.symbol), flags(&row.symbol));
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
    sources: &[Source],
    component: &str,
    dependency: &Dependency,
) -> Option<(&'static str, String)> {
    let need = format!("'{component}' needs '@{}'", dependency.declaration.name);
    match &dependency.supply {
        Supply::Source(index) => {
            let (library, role) = (sources[*index].identifier(), sources[*index].role());
            let text = format!("{need}, which only the transitive library '{library}' defines");
            (role == SourceRole::TransitiveLibrary).then_some(("missing_direct_dependency", text))
        }
        Supply::Invalid(error) => Some(("invalid_dependency", format!("{need}: {error}"))),
        _ => Some((
            "unsatisfied_dependency",
            format!("{need}, which nothing defines"),
        )),
    }
}

pub fn dependency_report(
    sources: &[Source],
    component: &str,
    dependencies: &[Dependency],
) -> String {
    let rows = dependencies.iter().map(|dependency| {
        let (state, provider) = match dependency.supply {
            Supply::Source(index) => {
                let state = match sources[index].role() {
                    SourceRole::Direct => "local",
                    SourceRole::TransitiveLibrary => "transitive",
                    _ => "direct",
                };
                (state, Some(sources[index].identifier()))
            }
            Supply::Invalid(_) => ("invalid", None),
            _ => ("missing", None),
        };
        json!({"symbol": dependency.declaration.name, "state": state, "provider": provider})
    });
    let violations = dependencies
        .iter()
        .filter_map(|it| violation(sources, component, it));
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

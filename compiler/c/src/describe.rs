//! What `loom-link` prints instead of a module, as one JSON document.

use loom_compiler::{
    Module,
    link::{Dependency, Linked, PlanRow, Supply, Symbol},
};
use serde_json::{Value, json};

fn symbol(it: &Symbol) -> Value {
    json!({
        "name": it.name,
        "provider": it.source,
        "global": it.is_global,
        "public": it.is_public,
        "import": it.is_import,
        "export": it.is_export,
        "declaration": it.is_declaration,
        "config": it.is_config,
        "test": it.is_test,
    })
}

fn dependency(it: &Dependency) -> Value {
    let mut row = json!({"symbol": it.declaration.name});
    match &it.supply {
        Supply::Source(ordinal) => row["provider"] = (*ordinal).into(),
        Supply::Invalid(message) => row["error"] = message.as_str().into(),
        _ => {}
    }
    row
}

fn plan_row(it: &PlanRow) -> Value {
    let reason = format!("{:?}", it.reason).to_lowercase();
    json!({"name": it.name, "symbol": symbol(&it.symbol), "reason": reason, "cause": it.cause})
}

pub fn describe(module: &Module, linked: Option<&Linked>) -> loom_compiler::Result<Value> {
    let mut document = json!({
        "symbols": Value::from_iter(module.symbols()?.iter().map(symbol)),
        "dependencies": Value::from_iter(module.dependencies()?.iter().map(dependency)),
    });
    if let Some(linked) = linked {
        document["plan"] = linked.plan().iter().map(plan_row).collect();
        document["config_schema"] = linked.config_schema().clone();
    }
    Ok(document)
}

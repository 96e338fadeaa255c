//! The configuration that a module declares and defines.

use loom_dialects::{Diagnostics, Field, Kind, Op, Predicate, Term};
use serde_json::{Value as Json, json};

/// Each configuration symbol, with its type, its value and its constraints.
pub fn config_schema(module: Op) -> Json {
    let is_config = |op: &Op| op.is(Kind::ConfigDecl) || op.is(Kind::ConfigDef);
    let configs: Vec<Json> = module.body().ops().filter(is_config).map(entry).collect();
    json!({"configs": configs, "count": configs.len()})
}

fn entry(op: Op) -> Json {
    let value = op.attr(Field::Value);
    let mut entry = json!({
        "name": op.symbol_name(),
        "state": if value.is_some() { "def" } else { "decl" },
        "required": value.is_none(),
        "type": op.returns().first().map(|it| it.ty().to_string()),
    });
    if let Some(value) = value {
        entry["default"] = crate::print_attribute(&value.decode()).into();
    }
    entry["constraints"] = op.predicates().iter().map(constraint).collect();
    entry
}

fn constraint(predicate: &Predicate) -> Json {
    let arguments = predicate.arguments.iter().map(|argument| match argument {
        Term::Literal(literal) => json!(literal),
        Term::Value(value) => json!(format!("%{}", value.name().as_deref().unwrap_or("value"))),
    });
    json!({"kind": predicate.spelling, "args": arguments.collect::<Json>()})
}

/// An error for each `config.decl` of the module.
pub fn unresolved_configs(module: Op) -> Diagnostics {
    let open = module.body().ops().filter(|op| op.is(Kind::ConfigDecl));
    let error = |op: Op| op.error(format!("unresolved config '@{}'", op.word(Field::SymName)));
    Diagnostics(open.map(error).collect())
}

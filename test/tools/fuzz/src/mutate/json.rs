//! Changes to the values of a report.

use super::{EDGES, changes, pick};
use fastrand::Rng;
use serde_json::{Value, json};

pub fn report(seed: &Value, random: &mut Rng) -> String {
    let mut document = seed.clone();
    for _ in 0..changes(random) {
        let donor = descendant(&mut document, random).clone();
        let value = descendant(&mut document, random);
        match random.u8(..8) {
            // Sums and products overflow only when several numbers are large together.
            0 | 1 => set_numbers(value, &number(random)),
            2 => *value = donor,
            3 => *value = pick(random, &[json!(null), json!([]), json!({}), json!(true)]).clone(),
            _ => change(value, random),
        }
    }
    match random.u8(..20) {
        0 => json!({"type": "compile_report", "run_id": 1, "compile_report": document}),
        1 => json!({"document": document}),
        _ => document,
    }
    .to_string()
}

fn descendant<'a>(value: &'a mut Value, random: &mut Rng) -> &'a mut Value {
    let count = match value {
        Value::Array(items) => items.len(),
        Value::Object(fields) => fields.len(),
        _ => 0,
    };
    if count == 0 || random.u8(..8) == 0 {
        return value;
    }
    // The parts of a report are few beside its plain fields, and hold most of it.
    let is_part = |it: &&mut Value| it.is_object() || it.is_array();
    let mut children = children(value);
    if random.bool() && children.iter().any(is_part) {
        children.retain(is_part);
    }
    descendant(children.swap_remove(random.usize(..children.len())), random)
}

fn children(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    }
}

fn number(random: &mut Rng) -> Value {
    match random.u8(..8) {
        0 | 1 => json!(u64::MAX),
        2 => json!(0),
        3 => json!(*pick(random, &[0.5, -1e308, 1e308])),
        _ => json!(*pick(random, &EDGES)),
    }
}

/// Spares the numbers that place a row in its table, without which the document is refused.
fn set_numbers(value: &mut Value, number: &Value) {
    let is_spared = |key: &str| ["index", "count", "schema_version", "code"].contains(&key);
    match value {
        Value::Number(_) => *value = number.clone(),
        Value::Array(items) => items.iter_mut().for_each(|it| set_numbers(it, number)),
        Value::Object(fields) => (fields.iter_mut().filter(|it| !is_spared(it.0)))
            .for_each(|it| set_numbers(it.1, number)),
        _ => {}
    }
}

fn change(value: &mut Value, random: &mut Rng) {
    match value {
        Value::Number(_) | Value::Null => *value = number(random),
        Value::Bool(flag) => *flag = !*flag,
        Value::String(text) => {
            *text = match random.bool() {
                true => text.chars().take(random.usize(..=text.len())).collect(),
                false => {
                    pick(random, &["", "é", "{", "}{}", "<", "a/b.c"]).repeat(random.usize(1..4))
                }
            }
        }
        Value::Array(items) if !items.is_empty() => {
            let at = random.usize(..items.len());
            match random.bool() {
                true => items.truncate(at),
                false => items.push(items[at].clone()),
            }
        }
        Value::Object(fields) if !fields.is_empty() => {
            fields.retain(|_, _| random.u8(..4) > 0);
        }
        _ => *value = number(random),
    }
}

//! Binds configuration values, and checks them against their declarations.

use crate::{Facts, facts::Proof};
use loom_dialects::{
    Attr, AttrValue, Builder, Diagnostic, Diagnostics, EncodingRole, Field, Kind, Literal, Op,
    Scalar, Ty,
};
use std::collections::BTreeMap;

/// The spelling of each bound value, by the name of its `config.decl` without the `@`.
pub type Config = BTreeMap<String, String>;

/// The spelling for a key that config files repeat, which is an error only if something declares it.
pub const BOUND_TWICE: &str = "<bound twice>";

/// Turns each `config.decl` that `config` names into a definition.
pub(crate) fn bind_all(module: Op, config: &Config) -> Result<(), Diagnostics> {
    for op in module.body().ops() {
        let is_config = op.is(Kind::ConfigDecl) || op.is(Kind::ConfigDef);
        if is_config && let Some(text) = config.get(op.word(Field::SymName).as_str()) {
            let value = read(op, text)?;
            check(op, &value)?;
            define(op, &value).verify()?;
        }
    }
    Ok(())
}

pub(crate) fn type_of(symbol: Op) -> Option<Ty> {
    Some(symbol.returns().first()?.ty())
}

/// Replaces a declaration or a definition by a definition of `value`.
pub(crate) fn define(symbol: Op, value: &AttrValue) -> Op {
    // A definition keeps its `where` clause.
    if symbol.is(Kind::ConfigDef) {
        symbol.set_attr(Field::Value, symbol.ctx().attr(value));
        return symbol;
    }
    let start = Builder::before(symbol).op(Kind::ConfigDef).attrs_of(symbol);
    let definition = start.finish();
    definition.set_attr(Field::Value, symbol.ctx().attr(value));
    definition.region(0).take_body(symbol.region(0));
    symbol.erase();
    definition
}

/// Reads a binding as the type that `symbol` declares.
pub(crate) fn read(symbol: Op, text: &str) -> Result<AttrValue, Diagnostic> {
    if text == BOUND_TWICE {
        let name = symbol.word(Field::SymName);
        return Err(symbol.error(format!("duplicate config binding for '{name}'")));
    }
    let ty = type_of(symbol);
    let value = match ty {
        Some(Ty::Scalar(scalar)) => read_scalar(text, scalar).map(AttrValue::from),
        Some(Ty::Encoding(role)) => (Reader(text).whole()).filter(|it| has_role(it, role)),
        _ => None,
    };
    value.ok_or_else(|| {
        let (name, ty) = (symbol.word(Field::SymName), ty.map(|it| it.to_string()));
        let ty = ty.unwrap_or_default();
        symbol.error(format!(
            "config '@{name}' is bound to `{text}`, which is not a value of type {ty}"
        ))
    })
}

fn read_integer(text: &str) -> Option<i64> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (radix, digits) = digits
        .strip_prefix("0x")
        .map_or((10, digits), |rest| (16, rest));
    let magnitude = u64::from_str_radix(digits, radix).ok();
    let magnitude = magnitude.filter(|_| !digits.starts_with('+'))?;
    i64::try_from(sign * i128::from(magnitude)).ok()
}

fn read_scalar(text: &str, scalar: Scalar) -> Option<Literal> {
    match (scalar, text) {
        (Scalar::I1, "true" | "1") => Some(Literal::Bool(true)),
        (Scalar::I1, "false" | "0") => Some(Literal::Bool(false)),
        (Scalar::I1, _) => None,
        _ if scalar.is_float() => text.parse().ok().map(Literal::Float),
        _ => {
            let allowed = crate::facts::Fact::of_type(Some(scalar)).range;
            (read_integer(text).filter(|it| allowed.contains(*it))).map(Literal::Int)
        }
    }
}

fn has_role(value: &AttrValue, role: Option<EncodingRole>) -> bool {
    let AttrValue::Family(name, _) = value else {
        return false;
    };
    let found = match name.as_str() {
        "encoding.storage" => EncodingRole::Storage,
        _ if name.starts_with("encoding.layout.") => EncodingRole::Layout,
        _ if name.starts_with("transform.") => EncodingRole::Transform,
        _ if name.starts_with("encoding.") || name.starts_with("ggml.") => EncodingRole::Schema,
        _ => return false,
    };
    role.is_none_or(|role| role == found)
}

/// Reads an encoding such as `#encoding.layout.strided<strides=[1, 40]>`.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    const MAX_DEPTH: usize = 16;

    fn whole(mut self) -> Option<AttrValue> {
        self.value(0).filter(|_| self.0.trim().is_empty())
    }

    fn eat(&mut self, mark: char) -> bool {
        let rest = self.0.trim_start().strip_prefix(mark);
        rest.inspect(|rest| self.0 = rest).is_some()
    }

    fn word(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start();
        let is_part = |it: char| it.is_ascii_alphanumeric() || "_$.-".contains(it);
        let (word, rest) = text.split_at(text.find(|it| !is_part(it)).unwrap_or(text.len()));
        self.0 = rest;
        (!word.is_empty()).then_some(word)
    }

    fn list<T>(&mut self, end: char, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            (items.is_empty() || self.eat(',')).then_some(())?;
            items.push(item(self)?);
        }
        Some(items)
    }

    fn value(&mut self, depth: usize) -> Option<AttrValue> {
        (depth < Self::MAX_DEPTH).then_some(())?;
        if self.eat('[') {
            return self
                .list(']', |it| it.value(depth + 1))
                .map(AttrValue::Array);
        }
        if !self.eat('#') {
            let word = self.word()?;
            let literal = (read_integer(word).map(AttrValue::Int))
                .or_else(|| word.parse().ok().map(AttrValue::Bool));
            return Some(literal.unwrap_or_else(|| AttrValue::Word(word.into())));
        }
        let name = self.word()?.to_owned();
        let parameter = |it: &mut Self| {
            let key = it.word()?.to_owned();
            it.eat('=').then_some(())?;
            Some((key, it.value(depth + 1)?))
        };
        let mut parameters = match self.eat('<') {
            true => self.list('>', parameter)?,
            false => Vec::new(),
        };
        parameters.sort_by(|a, b| a.0.cmp(&b.0));
        let has_repeat = parameters.windows(2).any(|pair| pair[0].0 == pair[1].0);
        (!has_repeat).then_some(AttrValue::Family(name, parameters))
    }
}

/// Checks the value of one definition against `symbol`, if that is another.
pub(crate) fn check_agreement(symbol: Op, value: &AttrValue) -> Result<(), Diagnostic> {
    let attr = symbol.ctx().attr(value);
    let differs = |own: &Attr| *own != attr && own.int().is_none_or(|it| Some(it) != attr.int());
    symbol
        .attr(Field::Value)
        .filter(differs)
        .map_or(Ok(()), |own| {
            let (name, own) = (symbol.word(Field::SymName), own.decode());
            Err(symbol.error(format!(
                "config '@{name}' is defined as {own} here, and also as {value}"
            )))
        })
}

/// Checks a value against the `where` clause of a declaration or a definition.
pub(crate) fn check(symbol: Op, value: &AttrValue) -> Result<(), Diagnostic> {
    let name = symbol.word(Field::SymName);
    let attr = symbol.ctx().attr(value);
    let (Some(literal), Some(ty), Some(block)) = (
        attr.literal(),
        type_of(symbol),
        symbol.block(Field::Returns),
    ) else {
        return Ok(());
    };
    // The predicates are judged on a constant op, which lives in a module of its own.
    let scratch = symbol.scratch_sibling();
    let constant =
        Builder::at_end(Op::of_module(&scratch).body(), symbol.loc()).constant(literal, &ty);
    let mut facts = Facts::default();
    constant
        .defining_op()
        .into_iter()
        .for_each(|op| facts.infer(op));
    let is_violated = |it: &loom_dialects::Predicate| {
        let bound = it.map(|value| {
            if value.block() == Some(block) {
                constant
            } else {
                value
            }
        });
        facts.prove(&bound) != Proof::Proven
    };
    match symbol.predicates().into_iter().find(is_violated) {
        None => Ok(()),
        Some(predicate) => Err(symbol.error(format!(
            "the value {value} of config '@{name}' violates its constraint `{predicate}`"
        ))),
    }
}

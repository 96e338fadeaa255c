//! The names of values.

use super::{Failed, Parsed, Parser};
use crate::{
    did_you_mean,
    lexer::{Class, Position, Token},
};
use loom_dialects::{Block, Term, Ty, Value};
use rustc_hash::FxHashMap;

struct Binding<'s> {
    name: &'s str,
    start: Position,
    /// `None` if the defining op failed.
    value: Option<(Value, Ty)>,
    shadowed: Option<u32>,
}

#[derive(Default)]
pub struct Scope<'s> {
    visible: FxHashMap<&'s str, u32>,
    bindings: Vec<Binding<'s>>,
    /// Where the bindings of the innermost region start.
    region_start: usize,
}

impl Scope<'_> {
    /// Returns what [`Self::close`] needs.
    pub fn open(&mut self) -> usize {
        std::mem::replace(&mut self.region_start, self.bindings.len())
    }

    pub fn close(&mut self, outer_start: usize) {
        for binding in self.bindings.drain(self.region_start..).rev() {
            match binding.shadowed {
                Some(outer) => self.visible.insert(binding.name, outer),
                None => self.visible.remove(binding.name),
            };
        }
        self.region_start = outer_start;
    }

    pub fn ty(&self, operand: Operand) -> &Ty {
        let value = self.bindings[operand.binding as usize].value.as_ref();
        &value.expect("an operand is not poisoned").1
    }
}

/// A use of a value.
#[derive(Clone, Copy)]
pub struct Operand {
    pub value: Value,
    binding: u32,
}

/// A mention of a value that the op being read will define.
pub struct StandIn<'s> {
    pub name: Token<'s>,
    pub value: Value,
    /// The type that the place of the mention implies, if it implies one.
    pub ty: Option<Ty>,
}

/// Lets types and predicates name the values of an op that has not been made yet.
pub struct Unbound<'s> {
    /// Its arguments serve as the stand-ins.
    pool: Block,
    pub stand_ins: Vec<StandIn<'s>>,
    /// Own values, which hide outer ones.
    pub own_names: Vec<&'s str>,
    /// Whether an unknown name may still be defined by a later parameter.
    pub allows_forward: bool,
}

impl<'s> Unbound<'s> {
    pub fn new(pool: Block) -> Self {
        Self {
            pool,
            stand_ins: Vec::new(),
            own_names: Vec::new(),
            allows_forward: false,
        }
    }

    pub fn clear(&mut self) {
        self.stand_ins.clear();
        self.own_names.clear();
        self.allows_forward = false;
    }

    fn stand_in(&mut self, name: Token<'s>, ty: Option<Ty>) -> Value {
        if let Some(known) = self.stand_ins.iter().find(|it| it.name.text == name.text) {
            return known.value;
        }
        if self.stand_ins.len() == self.pool.argument_count() {
            let owner = self.pool.parent_op().expect("the pool is a module's block");
            (self.pool).add_argument(owner.ctx().ty(&Ty::INDEX), owner.loc());
        }
        let value = self.pool.argument(self.stand_ins.len());
        self.stand_ins.push(StandIn { name, value, ty });
        value
    }
}

impl<'s> Parser<'s> {
    /// Binds a name in the innermost region. `None` poisons it.
    pub(super) fn define(&mut self, name: Token<'s>, value: Option<(Value, Ty)>) {
        if let Some(trail) = &mut self.trail {
            trail.define(name.name(), value.as_ref());
        }
        let is_poison = value.is_none();
        let scope = &mut self.scope;
        let shadowed = (scope.visible).insert(name.name(), scope.bindings.len() as u32);
        scope.bindings.push(Binding {
            name: name.name(),
            start: name.start,
            value,
            shadowed,
        });
        if let Some(earlier) = shadowed.filter(|it| *it as usize >= scope.region_start)
            && !is_poison
        {
            let (line, column) = scope.bindings[earlier as usize].start;
            let end = (line, column + name.text.len() as u32);
            _ = self.fail_as_redefined("value", name, (line, column), end);
        }
    }

    pub(super) fn value_name(&mut self) -> Parsed<Token<'s>> {
        self.expect_class(Class::Value, "a value such as `%name`")
    }

    pub(super) fn operand(&mut self) -> Parsed<Operand> {
        let name = self.value_name()?;
        let Some(&binding) = self.scope.visible.get(name.name()) else {
            return self.fail_as_undefined(name, &[]);
        };
        if let Some(trail) = &mut self.trail {
            trail.link(name.name(), self.scope.bindings[binding as usize].name);
        }
        match self.scope.bindings[binding as usize].value {
            Some((value, _)) => Ok(Operand { value, binding }),
            None => Err(Failed),
        }
    }

    /// `others` are further names to suggest.
    pub(super) fn fail_as_undefined<T>(&mut self, name: Token, others: &[&'s str]) -> Parsed<T> {
        let known = self.scope.visible.keys().chain(others).copied();
        let hint = did_you_mean("%", name.name(), known);
        self.fail_at(name, format!("undefined value `{}`{hint}", name.text))
    }

    /// A value in a type or a predicate, where `ty` is what the place implies.
    pub(super) fn mention(&mut self, ty: Option<Ty>) -> Parsed<Value> {
        let unbound = &mut self.unbound;
        let is_own = self.token.class == Class::Value && {
            let name = self.token.name();
            let is_forward = unbound.allows_forward && !self.scope.visible.contains_key(name);
            is_forward || unbound.own_names.contains(&name)
        };
        match is_own {
            true => {
                let name = self.bump();
                let stand_in = self.unbound.stand_in(name, ty);
                if let Some(trail) = &mut self.trail {
                    trail.wait(name.name(), stand_in);
                }
                Ok(stand_in)
            }
            false => Ok(self.operand()?.value),
        }
    }

    /// An integer or a mention.
    pub(super) fn term(&mut self) -> Parsed<Term> {
        match self.token.class {
            Class::Value => self.mention(None).map(Term::Value),
            Class::Integer => self.integer().map(Term::Literal),
            _ => self.expected("a value or an integer"),
        }
    }

    /// A term of a list in which the least integer stands for a value.
    pub(super) fn subscript(&mut self) -> Parsed<Term> {
        let token = self.token;
        match self.term()? {
            Term::Literal(i64::MIN) => self.fail_at(token, "the literal is out of range"),
            term => Ok(term),
        }
    }

    /// Reads a type that restates those of `operands`.
    pub(super) fn restated_type(
        &mut self,
        operands: impl IntoIterator<Item = Operand>,
    ) -> Parsed<Ty> {
        let start = self.token.start;
        let written = self.ty()?;
        for operand in operands {
            let actual = self.scope.ty(operand);
            if *actual != written {
                let binding = &self.scope.bindings[operand.binding as usize];
                let (name, (line, column)) = (binding.name, binding.start);
                let (actual, written) = (actual.to_string(), written.to_string());
                let mut message = format!("`%{name}` has type `{actual}`, not `{written}`");
                if actual == written {
                    message += ": the same name means another value here";
                }
                let definition = self.span((line, column), (line, column + name.len() as u32 + 1));
                let error = self.error_from(start, message);
                return self.fail(error.with_note(Some(definition), "it is defined here"));
            }
        }
        Ok(written)
    }
}

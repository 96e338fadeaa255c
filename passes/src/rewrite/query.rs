//! What the program asks of its configuration, its target, its globals and its encodings.

use super::{Result, Rewriter};
use crate::{facts::Proof, profile::FragmentQuery, target::machine};
use loom_dialects::{
    AttrValue, Field, Kind, Literal, Op, Predicate, Term, Ty, Value,
    words::{MatrixElement, Role},
};

impl Rewriter<'_, '_> {
    /// The answer to `encoding.isa` or `encoding.matches`, if it is known.
    pub(super) fn encoding_query(&self, op: Op) -> Option<bool> {
        let source = op.operand(0);
        let exact = self
            .facts
            .encoding(source)
            .map(|it| normal_form(it.decode()));
        if op.is(Kind::EncodingIsa) {
            return Some(exact? == normal_form(op.attr(Field::Spec)?.decode()));
        }
        let AttrValue::Dict(wanted) = op.attr(Field::Options)?.decode() else {
            return None;
        };
        let promises = std::iter::successors(source.defining_op(), |it| {
            it.operands().next()?.defining_op()
        });
        let promises: Vec<AttrValue> = promises
            .take_while(|it| it.is(Kind::EncodingAssumeMatch))
            .filter_map(|it| Some(it.attr(Field::Options)?.decode()))
            .collect();
        let proofs = wanted.iter().map(|(key, value)| match &exact {
            Some(spec) => Proof::from(Some(
                spec.get(key).map_or(Some("none"), AttrValue::text) == value.text(),
            )),
            None => Proof::from(
                promises
                    .iter()
                    .find_map(|it| Some(it.get(key)?.text() == value.text())),
            ),
        });
        proofs.min().unwrap_or(Proof::Proven).decided()
    }

    pub(super) fn config(&mut self, op: Op) {
        let (name, result) = (op.word(Field::Symbol), op.result(0));
        let symbol = self.session.symbols.get(&name);
        let value = symbol.and_then(|it| it.attr(Field::Value));
        let replacement = match (value, value.and_then(|it| it.literal())) {
            (_, Some(literal)) => self.constant(literal, &result.ty(), op.loc()),
            (Some(spec), None) => {
                let define = self
                    .builder(op)
                    .op(Kind::EncodingDefine)
                    .attr(Field::Spec, spec);
                self.settle(define.result(&result.ty()).finish())[0]
            }
            (None, _) => {
                self.session.note_unbound(name, self.loc(op));
                self.plain(op);
                let value = self.get(result);
                let known = symbol.iter().flat_map(|it| it.predicates());
                let known: Vec<Predicate> = known.map(|it| it.map(|_| value)).collect();
                self.facts.assume(&[value], &[value], &known);
                value
            }
        };
        self.mapping.insert(result, replacement);
    }

    /// The `where` clause of a global speaks of its extents, which are the later results of a load.
    pub(super) fn global(&mut self, op: Op) {
        self.plain(op);
        let results: Vec<Value> = op.results().map(|it| self.get(it)).collect();
        let symbol = self.session.symbols.get(&op.word(Field::Symbol));
        if let Some(symbol) = symbol.filter(|it| it.returns().len() == results.len()) {
            let loaded = |it: &Predicate| it.map(|it| results[it.position()]);
            let known: Vec<Predicate> = symbol.predicates().iter().map(loaded).collect();
            self.facts.assume(&results, &results, &known);
        }
    }

    /// All queries of an unknown size become one, so that a branch on any of them informs selection.
    pub(super) fn subgroup_size(&mut self, op: Op) {
        let size = self.target.geometry.subgroup_size.constant();
        if let Some(size) = size.filter(|_| self.steps.fold) {
            let value = self.constant(Literal::Int(size), &Ty::INDEX, op.loc());
            return self.mapping.insert(op.result(0), value);
        }
        let value = *self.subgroup_size.get_or_insert_with(|| {
            let query = self
                .constants
                .builder(op.loc())
                .clone_op(op, &mut self.mapping);
            self.facts.infer(query);
            query.result(0)
        });
        let value = self.known(value);
        self.mapping.insert(op.result(0), value);
    }

    /// The query stays for as long as the target or the shape is not known.
    pub(super) fn fragment_size(&mut self, op: Op) -> Result<()> {
        match self.answer_for_fragment(op) {
            Some(Ok(size)) => {
                let value = self.constant(Literal::Int(size), &Ty::INDEX, op.loc());
                self.mapping.insert(op.result(0), value);
            }
            // A later walk may still remove the branch that asks.
            Some(Err(why)) if !self.defer() && self.steps.is_final => {
                return Err(self.loc(op).error(format!("`{}`: {why}", op.name())));
            }
            _ => self.plain(op),
        }
        Ok(())
    }

    fn answer_for_fragment(&self, op: Op) -> Option<std::result::Result<i64, String>> {
        let profile = self.session.profile?;
        let extent = |field| self.facts.constant(self.get(op.value(field)));
        let pinned = self.target.record.and_then(machine);
        Some((profile.fragment_sizes.0)(FragmentQuery {
            processor: &profile.processor,
            written_for: pinned.as_deref().filter(|it| !profile.satisfies(it)),
            subgroup_size: self.target.geometry.subgroup_size.constant()? as u32,
            role: Role::of(op),
            element: MatrixElement::of(op),
            shape: [extent(Field::Rows)?, extent(Field::Columns)?],
        }))
    }

    /// Gives values the facts of some predicates over them, through `assume` ops where that says
    /// something new. Those that `is_fixed` names stay as they are.
    pub(super) fn promise(
        &mut self,
        values: &mut [Value],
        predicates: &[Predicate],
        near: Op,
        is_fixed: impl Fn(usize) -> bool,
    ) {
        let mut open = predicates.to_vec();
        open.retain(|it| self.facts.prove(it) != Proof::Proven);
        for (index, value) in values.iter_mut().enumerate() {
            let subject = *value;
            let own: Vec<Predicate> = open
                .iter()
                .filter(|it| it.arguments.contains(&Term::Value(subject)))
                .cloned()
                .collect();
            let Some(scalar) = subject
                .mlir_type()
                .scalar()
                .filter(|_| !own.is_empty() && !is_fixed(index))
            else {
                continue;
            };
            let kind = if scalar.is_address() {
                Kind::IndexAssume
            } else {
                Kind::ScalarAssume
            };
            let builder = self.builder(near);
            let builder = builder.with_loc(builder.loc.with_notes(&Default::default()));
            let assume = builder
                .op(kind)
                .value(Field::Values, subject)
                .predicates(own);
            *value = self.settle(assume.result(&scalar.into()).finish())[0];
            let renamed = |it: &Predicate| it.map(|it| if it == subject { *value } else { it });
            open = open.iter().map(renamed).collect();
        }
    }
}

/// Spells the short form `#encoding.f16` as the `#encoding.operand` that it stands for.
fn normal_form(spec: AttrValue) -> AttrValue {
    let AttrValue::Family(name, mut parameters) = spec else {
        return spec;
    };
    let format = name.strip_prefix("encoding.");
    let Some(format) =
        format.filter(|it| !it.starts_with("layout.") && !matches!(*it, "operand" | "storage"))
    else {
        return AttrValue::Family(name, parameters);
    };
    let defaults = [
        ("element_format", AttrValue::Word(format.into())),
        ("payload_elements", AttrValue::Int(1)),
        ("payload_packing", AttrValue::Word("dense_lanes".into())),
    ];
    for (key, value) in defaults {
        if parameters.iter().all(|it| it.0 != key) {
            parameters.push((key.into(), value));
        }
    }
    parameters.sort_by(|a, b| a.0.cmp(&b.0));
    AttrValue::Family("encoding.operand".into(), parameters)
}

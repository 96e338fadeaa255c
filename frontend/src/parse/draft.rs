//! An op while it is being read, and how it becomes IR.

use super::{Parsed, Parser, scope::Operand};
use crate::lexer::{Position, Token};
use loom_dialects::{
    Attr, Block, Builder, Field, Kind, Notes, Op, Predicate, Term, Terms, Trait, Ty, Value,
    ops::{Arity, Constraint},
};
use smallvec::SmallVec;

/// An argument of a block.
pub struct Param<'s> {
    pub name: Option<Token<'s>>,
    pub ty: Ty,
    pub start: Position,
    pub end: Position,
}

/// The op is made when its first region starts, or else at its end.
pub struct Draft<'s> {
    pub kind: Kind,
    pub block: Block,
    pub start: Position,
    pub names: SmallVec<[Token<'s>; 1]>,
    pub notes: Notes,
    pub operands: SmallVec<[(Field, Operand); 4]>,
    pub terms: Option<(Field, Terms)>,
    pub attributes: SmallVec<[(Field, Attr); 4]>,
    pub successors: Vec<Block>,
    pub predicates: Vec<Predicate>,
    pub region_count: usize,
    /// The type of each result so far, and once the op is made, of each of its own values.
    pub types: SmallVec<[Ty; 1]>,
    /// The parameters that have no block yet, by the position of their region.
    pub params: Vec<(usize, Vec<Param<'s>>)>,
    /// The names of the next region's arguments, once they exist.
    pub arguments: Vec<(Token<'s>, Value, Ty)>,
    pub op: Option<Op>,
}

impl<'s> Draft<'s> {
    pub fn new(kind: Kind, block: Block, start: Position) -> Self {
        Self {
            kind,
            block,
            start,
            names: SmallVec::new(),
            notes: Notes::default(),
            operands: SmallVec::new(),
            terms: None,
            attributes: SmallVec::new(),
            successors: Vec::new(),
            predicates: Vec::new(),
            region_count: kind.def().regions.len(),
            types: SmallVec::new(),
            params: Vec::new(),
            arguments: Vec::new(),
            op: None,
        }
    }

    pub fn group(&self, field: Field) -> impl Iterator<Item = Operand> {
        (self.operands.iter()).filter_map(move |it| (it.0 == field).then_some(it.1))
    }

    pub fn params_of(&mut self, region: usize) -> &mut Vec<Param<'s>> {
        let position = self.params.iter().position(|it| it.0 == region);
        let position = position.unwrap_or_else(|| {
            self.params.push((region, Vec::new()));
            self.params.len() - 1
        });
        &mut self.params[position].1
    }

    /// Adds the types of the results that the syntax leaves implicit.
    fn complete_results(&mut self) {
        let unwritten = self.kind.def().results.iter().skip(self.types.len());
        for group in unwritten.filter(|group| group.arity == Arity::One) {
            self.types.push(match group.constraint {
                Constraint::Offset => Ty::OFFSET,
                Constraint::I32 => Ty::I32,
                _ => Ty::I1,
            });
        }
    }
}

impl<'s> Parser<'s> {
    fn make(&mut self, draft: &mut Draft<'s>) -> Parsed<Op> {
        draft.complete_results();
        let (named, defined) = (draft.names.len(), draft.types.len());
        if named != defined {
            let plural = if defined == 1 { "" } else { "s" };
            let name = draft.kind.name();
            let message = format!("`{name}` has {defined} result{plural} here, but names {named}");
            return self.fail_from(draft.start, message);
        }
        draft.notes.names = draft.names.iter().map(|it| it.name().into()).collect();
        let loc = self.loc_from(draft.start).with_notes(&draft.notes);
        let mut op = Builder::at_end(draft.block, loc).op(draft.kind);
        for (field, operand) in &draft.operands {
            op = op.value(*field, operand.value);
        }
        if let Some((field, terms)) = &draft.terms {
            op = op.terms(*field, terms);
        }
        for (field, value) in &draft.attributes {
            op = op.attr(*field, *value);
        }
        for successor in &draft.successors {
            op = op.successor(*successor);
        }
        // `bind_mentions` binds the slots, once the stand-ins have been replaced.
        let results = draft.types.iter().map(|ty| Ty::Foreign(self.ctx.ty(ty)));
        Ok(op.results(results).regions(draft.region_count).finish())
    }

    /// Makes the op if it does not exist yet, and a block for each waiting list of parameters.
    pub(super) fn flush(&mut self, draft: &mut Draft<'s>) -> Parsed<Op> {
        let is_new = draft.op.is_none();
        let op = match draft.op {
            Some(op) => op,
            None => self.make(draft)?,
        };
        draft.op = Some(op);
        let mut own: SmallVec<[(&str, Value); 4]> = SmallVec::new();
        if is_new && !self.unbound.stand_ins.is_empty() {
            own.extend(draft.names.iter().map(Token::name).zip(op.results()));
        }

        let first_argument = draft.types.len();
        let mut names = Vec::new();
        for (position, (region, params)) in draft.params.drain(..).enumerate() {
            let block = op.region(region).add_empty_block();
            for param in params {
                let value = self.add_argument(block, &param);
                own.extend(param.name.map(|name| (name.name(), value)));
                if position == 0 {
                    names.push((param.name, value));
                }
                draft.types.push(param.ty);
            }
        }
        self.replace_stand_ins(&own, &mut draft.types, &mut draft.predicates)?;
        if draft.kind == Kind::ScfFor || draft.kind == Kind::ScfWhile && is_new {
            carry_result_types(op, &mut draft.types);
        }
        bind_mentions(op, &draft.types, &draft.predicates);

        let arguments = names.into_iter().zip(&draft.types[first_argument..]);
        let arguments = arguments.filter_map(|((name, it), ty)| Some((name?, it, ty.clone())));
        draft.arguments = arguments.collect();
        Ok(op)
    }

    pub(super) fn add_argument(&self, block: Block, param: &Param) -> Value {
        let notes = Notes {
            names: Vec::from_iter(param.name.map(|it| it.name().to_owned())),
            ..Notes::default()
        };
        let loc = self.ctx.range_loc(self.file, param.start, param.end);
        block.add_argument(self.ctx.ty(&param.ty), loc.with_notes(&notes))
    }

    pub(super) fn replace_stand_ins(
        &mut self,
        own: &[(&'s str, Value)],
        types: &mut [Ty],
        predicates: &mut [Predicate],
    ) -> Parsed {
        let mut replacements = Vec::new();
        for stand_in in std::mem::take(&mut self.unbound.stand_ins) {
            match own.iter().rfind(|it| it.0 == stand_in.name.name()) {
                Some(found) => {
                    replacements.push((stand_in.value, found.1));
                    if let Some(trail) = &mut self.trail {
                        trail.resolve(stand_in.value, found.0);
                    }
                }
                None => {
                    let names: Vec<_> = own.iter().map(|it| it.0).collect();
                    return self.fail_as_undefined(stand_in.name, &names);
                }
            }
        }
        self.unbound.clear();
        if !replacements.is_empty() {
            let replace = |old| (replacements.iter().find(|it| it.0 == old)).map_or(old, |it| it.1);
            types.iter_mut().for_each(|ty| *ty = ty.map(replace));
            predicates.iter_mut().for_each(|it| *it = it.map(replace));
        }
        Ok(())
    }

    /// Makes what is left of the op, and defines its results.
    pub(super) fn finish(&mut self, draft: &mut Draft<'s>) -> Parsed {
        let op = match draft.op {
            Some(op) if draft.params.is_empty() => op,
            _ => self.flush(draft)?,
        };
        if draft.kind.has(Trait::Symbol) {
            self.check_distinct(draft);
        }
        if self.at("loc") {
            let written = self.location()?;
            op.set_loc(written.map_or(op.loc(), |it| it.with_notes(&draft.notes)));
        }
        let results = op.results().zip(draft.types.drain(..));
        for (name, result) in draft.names.iter().zip(results) {
            self.define(*name, Some(result));
        }
        Ok(())
    }

    /// Reports parameters of one name, for a signature that has no body to define them in.
    pub(super) fn check_distinct(&mut self, draft: &mut Draft<'s>) {
        let outer = self.scope.open();
        self.define_arguments(draft);
        self.scope.close(outer);
    }

    pub(super) fn define_arguments(&mut self, draft: &mut Draft<'s>) {
        for (name, value, ty) in draft.arguments.drain(..) {
            self.define(name, Some((value, ty)));
        }
    }

    /// `loc(...)`. `None` for the forms that name no place in a file.
    fn location(&mut self) -> Parsed<Option<loom_dialects::Loc>> {
        self.bump();
        self.parenthesized(|p| {
            if p.eat("fused") || p.eat("opaque") || p.eat("tagged") {
                return p.angled_text().map(|_| None);
            }
            let file = p.string()?;
            p.expect(":")?;
            let start = p.line_and_column()?;
            let end = match p.eat("to") {
                true => p.line_and_column()?,
                false => start,
            };
            Ok(Some(p.ctx.range_loc(&file, start, end)))
        })
    }

    fn line_and_column(&mut self) -> Parsed<Position> {
        let start = self.token.start;
        let line = self.integer()?;
        self.expect(":")?;
        match (line.try_into(), self.integer()?.try_into()) {
            (Ok(line), Ok(column)) => Ok((line, column)),
            _ => self.fail_from(start, "the line or the column is out of range".into()),
        }
    }
}

/// Where a result's type mentions other results, its carried value mentions their carried values.
fn carry_result_types(op: Op, types: &mut [Ty]) {
    let Some(entry) = op.region(0).entry() else {
        return;
    };
    let count = op.result_count();
    let skipped = usize::from(op.is(Kind::ScfFor));
    if entry.argument_count() != count + skipped {
        return;
    }
    let carried = |value: Value| match value.defining_op() == Some(op) {
        true => entry.argument(skipped + value.position()),
        false => value,
    };
    for index in 0..count {
        let ty = types[index].map(carried);
        if ty == types[index] {
            continue;
        }
        (entry.argument(skipped + index)).set_mlir_type(op.ctx().ty(&ty));
        types[count + skipped + index] = ty;
    }
}

fn bind_mentions(op: Op, types: &[Ty], predicates: &[Predicate]) {
    let is_dependent = |ty: &Ty| ty.mentions().next().is_some();
    if !predicates.is_empty() || types.iter().any(is_dependent) {
        op.set_mentions(types, predicates);
    }
}

impl Draft<'_> {
    pub fn push_term(&mut self, field: Field, term: Term) {
        self.terms.get_or_insert((field, Terms::new())).1.push(term);
    }
}

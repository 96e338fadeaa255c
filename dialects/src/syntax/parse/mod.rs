//! Reads an op, and makes its parts from what was written.

mod attributes;
mod elements;
mod pieces;
mod types;

use super::{
    draft::{Draft, implied_results, implied_type, is_ended, returns_region},
    tokens::Tokens,
};
use crate::{
    Block, Builder, Ctx, Field, Kind, Loc, Type, Value,
    ir::{AsmParser, Name, Parsed, Position},
    mentions::{Argument, Mention},
    spelling::{Spelling, implicit_terminator},
};

/// A value that a type or a predicate names.
#[derive(Clone, Copy)]
struct Mentioned {
    name: Name,
    /// The type that its place implies.
    implied: Type,
    /// The region whose parameters it may name.
    signature: Option<usize>,
    loc: Loc,
}

/// A type, with what it names in each dynamic slot. `None` is a `?`.
#[derive(Clone)]
struct Written {
    ty: Type,
    slots: Vec<Option<Mentioned>>,
    start: Position,
}

struct Operand {
    field: Field,
    name: Name,
    ty: Option<Type>,
}

struct Param {
    name: Option<Name>,
    written: Written,
    loc: Loc,
}

struct Parser {
    asm: AsmParser,
    ctx: Ctx,
    kind: Kind,
    draft: Draft,
    /// Those that are not in the draft yet, because their types may still follow.
    operands: Vec<Operand>,
    results: Vec<Written>,
    /// By the position of their region. `None` if the op has not listed any.
    params: Vec<Option<Vec<Param>>>,
    /// The region whose parameters were listed last.
    signature: Option<usize>,
    predicates: Vec<(&'static str, Vec<Argument<Mentioned>>)>,
    /// What the types of operands name, which need only exist.
    restated: Vec<Mentioned>,
    /// The block whose arguments a `cfg.bind` binds, and the types that it gives them.
    bound: Option<(Block, Vec<Written>)>,
}

/// Reads what follows the name of an op.
pub fn parse(asm: AsmParser, kind: Kind) -> Parsed {
    if Tokens::new(asm.rest()).are_uniform(kind) {
        return asm.uniform();
    }
    let mut parser = Parser {
        asm,
        ctx: asm.ctx(),
        kind,
        draft: Draft::default(),
        operands: Vec::new(),
        results: Vec::new(),
        params: kind.def().regions.iter().map(|_| None).collect(),
        signature: None,
        predicates: Vec::new(),
        restated: Vec::new(),
        bound: None,
    };
    match &Spelling::in_mlir(kind).variants[..] {
        _ if kind == Kind::CfgBind => parser.bound_arguments()?,
        [first, second] if !parser.at_element(&first[0]) && parser.at_element(&second[0]) => {
            parser.elements(second)?;
        }
        variants => parser.elements(&variants[0])?,
    }
    parser.finish()
}

impl Parser {
    fn peek(&self) -> String {
        Tokens::new(self.asm.rest()).next()
    }

    fn peek_second(&self) -> String {
        let mut tokens = Tokens::new(self.asm.rest());
        tokens.next();
        tokens.next()
    }

    fn at(&self, token: &str) -> bool {
        self.peek() == token
    }

    fn at_sigil(&self, sigil: u8) -> bool {
        self.asm.rest().next() == Some(sigil)
    }

    fn expected<T>(&self, what: &str) -> Parsed<T> {
        let message = match self.peek().as_str() {
            "" => format!("expected {what}, found the end of the file"),
            token => format!("expected {what}, found `{token}`"),
        };
        self.asm.fail(self.asm.position(), message)
    }

    fn expect(&self, token: &str) -> Parsed {
        match self.asm.eat(token) {
            true => Ok(()),
            false => self.expected(&format!("`{token}`")),
        }
    }

    /// One item, and more after commas.
    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        item(self)?;
        while self.asm.eat(",") {
            item(self)?;
        }
        Ok(())
    }

    /// A list that is empty if a closing bracket is next.
    fn inner_list(&mut self, item: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        match b")]}>".iter().any(|it| self.at_sigil(*it)) {
            true => Ok(()),
            false => self.list(item),
        }
    }

    fn enclosed<T>(
        &mut self,
        (open, close): (&str, &str),
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        self.expect(open)?;
        self.inner_list(|p| item(p).map(|it| items.push(it)))?;
        match self.asm.eat(close) {
            true => Ok(items),
            false => self.expected(&format!("`,` or `{close}`")),
        }
    }

    fn parenthesized<T>(&mut self, item: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect("(")?;
        let parsed = item(self)?;
        self.expect(")").map(|()| parsed)
    }

    fn params_of(&mut self, region: usize) -> &mut Vec<Param> {
        self.params[region].get_or_insert_default()
    }

    fn resolve_operands(&mut self) -> Parsed {
        for Operand { field, name, ty } in self.operands.drain(..) {
            let mut groups = self.kind.def().operands.iter();
            let group = groups.find(|it| it.field == field);
            let implied = implied_type(group.expect("a spelling names the op's own groups"));
            let value = match ty {
                Some(ty) => self.asm.resolve(name, ty)?,
                None => self.asm.look_up(name, self.ctx.ty(&implied))?,
            };
            self.draft.operands.push((field, value));
        }
        Ok(())
    }

    /// Reads `{ ... }` into a region, whose parameters have been listed.
    fn region(&mut self, position: usize) -> Parsed {
        if !self.at("{") {
            return self.expected("`{`");
        }
        self.resolve_operands()?;
        if position == 0 && matches!(self.kind, Kind::ScfFor | Kind::ScfWhile) {
            self.type_loop_arguments();
        }
        let params = self.params.get(position).into_iter().flatten().flatten();
        let named = |param: &Param| match param.name {
            Some(name) => Ok((name, param.written.ty, param.loc)),
            None => (self.asm).fail(param.written.start, "expected a name such as `%x:` first"),
        };
        let arguments = params.map(named).collect::<Parsed<Vec<_>>>()?;
        let (region, loc) = (
            self.asm.region(position),
            self.asm.location(self.asm.position())?,
        );
        self.asm.body(region, &arguments)?;

        let last = region.blocks().last();
        let last = last.unwrap_or_else(|| region.add_empty_block());
        if let Some(kind) = implicit_terminator(self.kind).filter(|_| !is_ended(last.last())) {
            Builder::at_end(last, loc).op(kind).finish();
        }
        Ok(())
    }

    fn resolve(&self, mentioned: Mentioned) -> Parsed<Mention> {
        let name = mentioned.name;
        if let Some(position) = self.asm.result_position(name) {
            return Ok(Mention::Own(position));
        }
        let visible = [mentioned.signature, returns_region(self.kind)];
        let own = (self.params.iter().enumerate())
            .flat_map(|(region, params)| params.iter().flatten().map(move |it| (region, it)))
            .position(|(region, it)| visible.contains(&Some(region)) && it.name == Some(name));
        if let Some(position) = own {
            return Ok(Mention::Own(self.results.len() + position));
        }
        let value = self.asm.look_up(name, mentioned.implied)?;
        Ok(match &self.bound {
            Some((block, _)) if is_argument_of(value, *block) => Mention::Own(value.position()),
            _ => Mention::Outer(value),
        })
    }

    fn resolve_mentions(&mut self) -> Parsed {
        let params = self.params.iter().flatten().flatten();
        let bound = self.bound.iter().flat_map(|it| &it.1);
        for written in (self.results.iter().chain(params.map(|it| &it.written))).chain(bound) {
            for slot in &written.slots {
                let Some(mentioned) = slot else {
                    let message = "expected a value for each `?` here, as in `view<[%n]xf32>`";
                    return self.asm.fail(written.start, message);
                };
                self.draft.mentions.slots.push(self.resolve(*mentioned)?);
            }
        }
        for (spelling, arguments) in &self.predicates {
            let arguments = arguments.iter().map(|argument| match *argument {
                Argument::Literal(literal) => Ok(Argument::Literal(literal)),
                Argument::Value(mentioned) => self.resolve(mentioned).map(Argument::Value),
            });
            let arguments = arguments.collect::<Parsed<_>>()?;
            self.draft.mentions.predicates.push((spelling, arguments));
        }
        (self.restated.iter()).try_for_each(|it| self.resolve(*it).map(drop))
    }

    fn finish(mut self) -> Parsed {
        self.resolve_operands()?;
        for implied in implied_results(self.kind, self.results.len()) {
            self.results.push(self.plain(self.ctx.ty(&implied)));
        }
        // A signature has its block of results even if it lists none.
        if let Some(region) = returns_region(self.kind) {
            self.params_of(region);
        }
        self.resolve_mentions()?;
        for (position, params) in self.params.iter().enumerate() {
            let region = self.asm.region(position);
            if let Some(params) = params.as_ref().filter(|_| region.entry().is_none()) {
                let block = region.add_empty_block();
                for param in params {
                    block.add_argument(param.written.ty, param.loc);
                }
            }
        }
        let (operands, dictionary) = self.draft.store(self.ctx, self.kind);
        let results: Vec<Type> = self.results.iter().map(|it| it.ty).collect();
        self.asm.finish(&operands, &results, dictionary)
    }
}

fn is_argument_of(value: Value, block: Block) -> bool {
    value.defining_op().is_none() && value.block() == Some(block)
}

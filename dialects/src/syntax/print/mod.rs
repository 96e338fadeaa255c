//! Prints an op, if reading the text back would give that very op.
//!
//! So the text is gathered first. Each step returns `None` for what the spelling cannot hold.

mod atoms;
mod elements;
mod pieces;

use super::{
    draft::{Draft, implied_results, implied_type, returns_region},
    tokens::Tokens,
};
use crate::{
    Attr, Block, Kind, Op, Predicate, Ty, Value,
    ir::{AsmPrinter, Printed},
    mentions::Mentions,
    spelling::Spelling,
    verify,
};

/// Stands in the text for each item that MLIR prints. Strings have it escaped.
const ITEM: char = '\0';

type Held = Option<()>;

fn require(condition: bool) -> Held {
    condition.then_some(())
}

/// How much of a region the text holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shown {
    Nothing,
    Params,
    Body,
}

struct Printer {
    op: Op,
    kind: Kind,
    own: Vec<Value>,
    predicates: Vec<Predicate>,
    out: String,
    items: Vec<Printed>,
    /// What the text says so far.
    draft: Draft,
    /// The operands whose types are written.
    typed: Vec<Value>,
    /// How many results, arguments of entry blocks and successors the text has given.
    results: usize,
    arguments: usize,
    successors: usize,
    regions: Vec<Shown>,
    /// The region whose parameters were listed last.
    signature: Option<usize>,
    /// The dynamic parts of a global whose first mention, which has the location, is to come.
    unplaced: Vec<Value>,
}

/// Prints the op with its name, or prints nothing and returns false.
pub fn print(asm: AsmPrinter, op: Op) -> bool {
    let Some((text, items)) = spell(op) else {
        return false;
    };
    asm.text(op.mlir_name());
    let mut items = items.into_iter();
    for piece in text.split(ITEM) {
        asm.text(piece);
        items.next().into_iter().for_each(|item| asm.print(item));
    }
    true
}

fn spell(op: Op) -> Option<(String, Vec<Printed>)> {
    require(verify::matches_record(op) && op.slots_are_bound())?;
    let kind = op.kind()?;
    let mut printer = Printer {
        op,
        kind,
        own: op.own_values().into_vec(),
        predicates: op.decode_predicates()?,
        out: String::new(),
        items: Vec::new(),
        draft: Draft::default(),
        typed: Vec::new(),
        results: 0,
        arguments: 0,
        successors: 0,
        regions: vec![Shown::Nothing; op.region_count()],
        signature: None,
        unplaced: Vec::new(),
    };
    match kind {
        Kind::CfgBind => printer.bound_arguments()?,
        _ => printer.elements(&Spelling::in_mlir(kind).variants[0], false)?,
    }
    require(!Tokens::new(printer.out.bytes()).are_uniform(kind))?;
    printer.check_values()?;
    printer.check_regions()?;
    let others = printer.other_attributes()?;
    printer.item(Printed::Attributes(others));
    Some((printer.out, printer.items))
}

impl Printer {
    fn item(&mut self, item: Printed) {
        self.out.push(ITEM);
        self.items.push(item);
    }

    fn check_values(&mut self) -> Held {
        for implied in implied_results(self.kind, self.results) {
            self.result_of_type(&implied)?;
        }
        require(self.results + self.arguments == self.own.len())?;
        require(self.successors == self.op.successors().len())?;
        self.draft.operands.iter().try_for_each(|&(field, value)| {
            let mut groups = self.kind.def().operands.iter();
            let implied = implied_type(groups.find(|it| it.field == field)?);
            require(self.typed.contains(&value) || self.can_look_up(value, &implied))
        })
    }

    fn check_regions(&self) -> Held {
        for (position, region) in self.op.regions().enumerate() {
            let is_signature = returns_region(self.kind) == Some(position);
            let is_bare = |it: Block| it.first().is_none() && it.next().is_none();
            require(match self.regions[position] {
                Shown::Body => true,
                Shown::Nothing if !is_signature => region.entry().is_none(),
                Shown::Nothing | Shown::Params => region.entry().is_some_and(is_bare),
            })?;
        }
        Some(())
    }

    /// The attributes that belong to others, if the text gives all the rest and the operands.
    fn other_attributes(&mut self) -> Option<Attr> {
        let ctx = self.op.ctx();
        let types: Vec<Ty> = self.own.iter().map(|it| it.ty()).collect();
        self.draft.mentions = Mentions::of(&self.own, &types, &self.predicates);
        let (operands, stored) = self.draft.store(ctx, self.kind);
        require(self.op.operands().eq(operands))?;

        let all = self.op.attributes();
        let (others, own): (Vec<_>, Vec<_>) = all
            .entries()?
            .partition(|(name, _)| name.contains('.') || *name == "sym_visibility");
        require(ctx.dict(&own) == stored)?;
        Some(ctx.dict(&others))
    }

    /// Whether the parser finds a value from outside the op with no type written for it.
    fn can_look_up(&self, value: Value, implied: &Ty) -> bool {
        let is_above = self.is_defined_above(value);
        is_above.is_some_and(|is_above| is_above || value.mlir_type() == self.op.ctx().ty(implied))
    }

    /// `None` if the value is not in a region around the op.
    fn is_defined_above(&self, value: Value) -> Option<bool> {
        let home = value.block()?;
        for user in std::iter::successors(Some(self.op), |op| op.parent()) {
            let block = user.parent_block()?;
            if block == home {
                let definer = value.defining_op();
                return Some(definer.is_none_or(|it| it != user && it.is_before(user)));
            }
            if block.parent_op().is_some() && block.region() == home.region() {
                let mut blocks = block.region().blocks();
                return Some(blocks.find(|it| [home, block].contains(it)) == Some(home));
            }
        }
        None
    }
}

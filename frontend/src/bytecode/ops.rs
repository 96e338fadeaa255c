//! Makes the ops of a file.

use super::{
    attributes::Attributes,
    cursor::{Cursor, Read, Unreadable, entry, require},
    tables::{OPS, Tables},
};
use loom_dialects::{Attr, Block, Kind, Loc, Op, Region, Type, Value, ir::OpState, limits};
use smallvec::SmallVec;

/// The parts that an op has.
mod has {
    pub const ATTRIBUTES: u8 = 1 << 0;
    pub const RESULTS: u8 = 1 << 1;
    pub const OPERANDS: u8 = 1 << 2;
    pub const SUCCESSORS: u8 = 1 << 3;
    pub const REGIONS: u8 = 1 << 4;
    pub const USE_ORDERS: u8 = 1 << 5;
    pub const PROPERTIES: u8 = 1 << 6;
}

/// What comes first in every op.
struct Head {
    kind: Option<Kind>,
    parts: u8,
    loc: Loc,
    /// A dictionary.
    attributes: Option<Attr>,
}

impl Head {
    fn entries(&self) -> SmallVec<[(&str, Attr); 4]> {
        self.attributes
            .iter()
            .flat_map(Attr::entries)
            .flatten()
            .collect()
    }
}

/// The region that is being read.
struct Scope {
    blocks: Vec<Block>,
    /// The number of the next value that it defines.
    next: usize,
    depth: u64,
}

pub(super) struct Reader<'a> {
    tables: &'a Tables<'a>,
    attributes: Attributes<'a>,
    /// By number, those of each open region up to the nearest one that is isolated. A value that is
    /// used before it is defined has a stand-in.
    values: Vec<Option<Value>>,
    /// Has the stand-ins as its arguments.
    scratch: Block,
    /// How many more values, blocks and regions the file has room for. It is one budget for all
    /// regions, which would otherwise each claim the same bytes.
    room: usize,
}

impl<'a> Reader<'a> {
    /// `scratch` is a block that outlives the module.
    pub fn new(tables: &'a Tables<'a>, attributes: Attributes<'a>, scratch: Block) -> Self {
        Self {
            tables,
            attributes,
            values: Vec::new(),
            scratch,
            room: tables.ops.0.len(),
        }
    }

    /// Fills `module`, which is empty.
    pub fn read(mut self, module: Op) -> Read {
        let cursor = &mut { self.tables.ops };
        require(cursor.flagged()? == (1, false), "there is not one module")?;
        let head = self.head(cursor)?;
        if head.kind.is_some() {
            return Err(Unreadable::Foreign("an op outside a module".into()));
        }
        module.set_loc(head.loc);
        for (name, value) in head.entries() {
            module.set_named_attr(name, Some(value));
        }
        // Its properties are a name and a visibility, neither of which a Loom module has.
        if head.parts & has::PROPERTIES != 0 {
            cursor.integer()?;
        }
        let is_plain = head.parts & !(has::ATTRIBUTES | has::PROPERTIES) == has::REGIONS;
        require(
            is_plain && cursor.flagged()? == (1, true),
            "the module is malformed",
        )?;
        module.body().discard();
        self.isolated(module, cursor, 0)?;
        cursor.finish()
    }

    fn head(&mut self, cursor: &mut Cursor) -> Read<Head> {
        let mut head = Head {
            kind: entry(&self.tables.kinds, cursor.integer()?)?,
            parts: cursor.byte()?,
            loc: self.attributes.loc(cursor)?,
            attributes: None,
        };
        if head.parts & has::ATTRIBUTES != 0 {
            let attributes = self.attributes.attr(cursor)?;
            require(attributes.entries().is_some(), "an op has no dictionary")?;
            head.attributes = Some(attributes);
        }
        Ok(head)
    }

    fn claim(&mut self, count: u64) -> Read<usize> {
        require(count <= self.room as u64, "a count exceeds the file")?;
        self.room -= count as usize;
        Ok(count as usize)
    }

    fn op(&mut self, cursor: &mut Cursor, block: Block, scope: &mut Scope) -> Read {
        let head = self.head(cursor)?;
        let kind = (head.kind).ok_or_else(|| Unreadable::Foreign("a nested module".into()))?;
        let is_there = |part| head.parts & part != 0;
        require(head.parts < has::PROPERTIES, "an op has unknown parts")?;
        let mut results = SmallVec::<[Type; 2]>::new();
        if is_there(has::RESULTS) {
            results = cursor.list(|it| self.attributes.ty(it.integer()?))?;
        }
        let mut operands = SmallVec::<[Value; 6]>::new();
        if is_there(has::OPERANDS) {
            operands = cursor.list(|it| self.operand(it.integer()?, head.loc))?;
        }
        let mut successors = Vec::new();
        if is_there(has::SUCCESSORS) {
            successors = cursor.list(|it| entry(&scope.blocks, it.integer()?))?;
        }
        if is_there(has::USE_ORDERS) {
            skip_use_orders(cursor, results.len())?;
        }
        let (regions, is_isolated) = match is_there(has::REGIONS) {
            true => cursor.flagged()?,
            false => (0, false),
        };
        let state = OpState {
            loc: head.loc,
            operands: &operands,
            attributes: &head.entries(),
            results: &results,
            successors: &successors,
            regions: self.claim(regions)?,
        };
        let op = state.create(kind);
        op.move_to(block, None);
        match is_isolated && regions > 0 {
            true => self.isolated(op, cursor, scope.depth + 1)?,
            false => (op.regions()).try_for_each(|it| self.region(it, cursor, scope.depth + 1))?,
        }
        op.results()
            .try_for_each(|it| self.define(it, block, scope))
    }

    /// Reads regions that use no value from outside, and have a section of their own.
    fn isolated(&mut self, op: Op, cursor: &mut Cursor, depth: u64) -> Read {
        let (id, mut contents) = cursor.section()?;
        require(id == OPS, "a region is missing")?;
        let outer = std::mem::take(&mut self.values);
        (op.regions()).try_for_each(|region| self.region(region, &mut contents, depth))?;
        self.values = outer;
        contents.finish()
    }

    fn region(&mut self, region: Region, cursor: &mut Cursor, depth: u64) -> Read {
        if depth > limits::REGION_NESTING.most {
            let message = limits::REGION_NESTING.exceeded("regions nest too deep");
            return Err(Unreadable::Refused(message));
        }
        let block_count = self.claim(cursor.integer()?)?;
        if block_count == 0 {
            return Ok(());
        }
        let (first, value_count) = (self.values.len(), self.claim(cursor.integer()?)?);
        self.values.resize(first + value_count, None);
        let mut scope = Scope {
            blocks: (0..block_count).map(|_| region.add_empty_block()).collect(),
            next: first,
            depth,
        };
        for block in region.blocks() {
            let (op_count, has_arguments) = cursor.flagged()?;
            if has_arguments {
                self.arguments(cursor, block, &mut scope)?;
            }
            (0..op_count).try_for_each(|_| self.op(cursor, block, &mut scope))?;
        }
        require(scope.next == self.values.len(), "a value is never defined")?;
        self.values.truncate(first);
        Ok(())
    }

    fn arguments(&mut self, cursor: &mut Cursor, block: Block, scope: &mut Scope) -> Read {
        for _ in 0..cursor.count()? {
            let (index, has_loc) = cursor.flagged()?;
            let ty = self.attributes.ty(index)?;
            let loc = has_loc.then(|| self.attributes.loc(cursor)).transpose()?;
            let argument = block.add_argument(ty, loc.unwrap_or(ty.ctx().unknown_loc()));
            self.define(argument, block, scope)?;
        }
        match cursor.byte()? {
            0 => Ok(()),
            _ => skip_use_orders(cursor, block.argument_count()),
        }
    }

    fn operand(&mut self, number: u64, loc: Loc) -> Read<Value> {
        if let Some(value) = entry(&self.values, number)? {
            return Ok(value);
        }
        let ty = loc.ctx().ty(&loom_dialects::Ty::INDEX);
        Ok(*self.values[number as usize].insert(self.scratch.add_argument(ty, loc)))
    }

    /// Only an earlier block may have used the value. The verifiers follow operands before MLIR
    /// checks dominance, and so must not meet an op that uses its own result.
    fn define(&mut self, value: Value, block: Block, scope: &mut Scope) -> Read {
        let slot = self.values.get_mut(scope.next);
        let slot = slot.ok_or(Unreadable::Damaged("a region has too many values"))?;
        scope.next += 1;
        let Some(stand_in) = slot.replace(value) else {
            return Ok(());
        };
        let mut around =
            (stand_in.uses()).flat_map(|it| std::iter::successors(Some(it.0), |op| op.parent()));
        let is_early = around.any(|op| op.parent_block() == Some(block));
        require(!is_early, "a value is used before it is defined")?;
        stand_in.replace_with(value);
        Ok(())
    }
}

/// The order of a value's uses means nothing to Loom.
fn skip_use_orders(cursor: &mut Cursor, value_count: usize) -> Read {
    let is_indexed = value_count > 1;
    for _ in 0..if is_indexed { cursor.count()? } else { 1 } {
        if is_indexed {
            cursor.integer()?;
        }
        (0..cursor.flagged()?.0).try_for_each(|_| cursor.integer().map(drop))?;
    }
    Ok(())
}

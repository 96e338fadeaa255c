//! Puts a `kernel.print` where a user has asked to see a value.

use loom_dialects::{
    AttrValue, Block, Builder, Diagnostic, Field, Kind, Loc, Op, Region, Trait, Value,
    format::escaped,
};
use std::{collections::BTreeSet, iter::successors, ops::RangeInclusive, path::Path};

/// Shows the value with a name at a line.
pub struct Watcher<'a> {
    /// The name of a source, or the end of its path.
    pub file: &'a str,
    pub line: u32,
    /// Without its `%`.
    pub name: &'a str,
    /// Those that show it. All do if a list is empty.
    pub workgroups: &'a [[u32; 3]],
    pub lanes: &'a [RangeInclusive<u32>],
}

/// Whether the ops of a block run on a device, or in a function.
fn becomes_code(block: Block) -> bool {
    let outer = |it: &Block| it.parent_op()?.parent_block();
    successors(Some(block), outer).any(|block| {
        block.parent_op().is_some_and(|symbol| {
            matches!(
                symbol.kind(),
                Some(Kind::KernelDef | Kind::FuncDef | Kind::TemplateDef)
            ) && symbol.named_region(Field::Body) == Some(block.region())
                && !symbol.is_set(Field::Isa)
        })
    })
}

impl Watcher<'_> {
    /// Whether the `file` of a watch stands for a source.
    pub fn names(file: &str, source: &str) -> bool {
        let file = Path::new(file);
        Path::new(source).ends_with(file.strip_prefix(".").unwrap_or(file))
    }

    /// Refuses a watch that could show nothing in any of these modules.
    pub fn check(&self, modules: impl Iterator<Item = Op>) -> Result<(), Diagnostic> {
        let (mut is_found, mut files) = (false, BTreeSet::new());
        for module in modules {
            is_found |= !self.places(module)?.is_empty();
            let spans = module.body().ops().filter_map(|it| it.loc().span());
            files.extend(spans.map(|it| it.file));
        }
        if is_found {
            return Ok(());
        }
        let mut message = format!("{}: no source has an op on that line", self.subject());
        if !files.is_empty() && !files.iter().any(|it| Self::names(self.file, it)) {
            let files = Vec::from_iter(files).join(", ");
            message += &format!("; the file must be a name, or the end of one, such as {files}");
        }
        Err(Diagnostic::error(None, message))
    }

    /// The module need not have the line.
    pub fn insert(&self, module: Op) -> Result<(), Diagnostic> {
        let list = |numbers: Vec<u32>| {
            let numbers = Vec::from_iter(numbers.into_iter().map(|it| module.ctx().int(it.into())));
            (!numbers.is_empty()).then(|| module.ctx().array(&numbers))
        };
        let ends = self.lanes.iter().flat_map(|it| [*it.start(), *it.end()]);
        let (workgroups, lanes) = (list(self.workgroups.concat()), list(ends.collect()));
        let label = escaped(&format!("{}:{}: %{}", self.file, self.line, self.name));
        for (at, value) in self.places(module)? {
            at.with_loc(at.loc.with_notes(&Default::default()))
                .op(Kind::KernelPrint)
                .set(
                    Field::Format,
                    AttrValue::String(format!("{label} = %v in %w\n")),
                )
                .value(Field::Values, value)
                .attr(Field::Workgroups, workgroups)
                .attr(Field::Lanes, lanes)
                .finish();
        }
        Ok(())
    }

    fn subject(&self) -> String {
        format!("cannot watch %{} at {}:{}", self.name, self.file, self.line)
    }

    fn is_here(&self, loc: Loc) -> bool {
        (loc.span()).is_some_and(|it| it.line == self.line && Self::names(self.file, &it.file))
    }

    fn is_named(&self, value: &Value) -> bool {
        value.name().as_deref() == Some(self.name)
    }

    /// The value that the name stands for at `op`.
    fn visible(&self, op: Op) -> Option<Value> {
        let around = successors(Some(op), |it| it.parent()).take_while(|it| !it.has(Trait::Symbol));
        let earlier = around.flat_map(|outer| {
            let block = outer.parent_block();
            let entry = block.and_then(|it| it.region().entry());
            let entry = entry.filter(|it| Some(*it) != block);
            let ops = successors(outer.previous(), |it| it.previous());
            let of_entry = successors(entry.and_then(Block::last), |it| it.previous());
            (ops.flat_map(Op::results))
                .chain(block.into_iter().flat_map(Block::arguments))
                .chain(of_entry.flat_map(Op::results))
                .chain(entry.into_iter().flat_map(Block::arguments))
        });
        op.operands().chain(earlier).find(|it| self.is_named(it))
    }

    /// Right after the line defines the value, or else before the line runs.
    fn places(&self, module: Op) -> Result<Vec<(Builder, Value)>, Diagnostic> {
        let (mut ops, mut places) = (Vec::new(), Vec::new());
        for symbol in module.body().ops() {
            symbol.walk(&mut |op| {
                if self.is_here(op.loc()) {
                    ops.push(op);
                    let defined = op.results().filter(|it| self.is_named(it));
                    places.extend(defined.map(|it| (Builder::after(op), it)));
                }
                for block in op.regions().flat_map(Region::blocks) {
                    let own = block.arguments().filter(|it| self.is_named(it));
                    let defined = own.filter(|it| self.is_here(it.loc()));
                    places.extend(defined.map(|it| (Builder::at_start(block, it.loc()), it)));
                }
            });
        }
        let refuse = |loc: Loc, why: &str| Err(loc.error(format!("{}: {why}", self.subject())));
        if places.is_empty() {
            // An importer makes several ops of a line, for each call that it inlines.
            let mut calls = Vec::new();
            for &op in &ops {
                let call = (op.enclosing_symbol(), op.loc().callers());
                if let Some(value) = self.visible(op).filter(|_| !calls.contains(&call)) {
                    places.push((Builder::before(op), value));
                    calls.push(call);
                }
            }
        }
        let Some(&(first, _)) = places.first() else {
            let why = "no value has that name there";
            return ops.first().map_or(Ok(places), |it| refuse(it.loc(), why));
        };
        places.retain(|it| becomes_code(it.0.block()));
        if places.is_empty() {
            let why = "only the body of a kernel, a function or a provider can print";
            return refuse(first.loc, why);
        }
        match places.iter().find(|it| it.1.ty().as_numbers().is_none()) {
            Some((at, other)) => {
                let why = format!("it is a `{}`, and no scalar or vector", other.ty());
                refuse(at.loc, &why)
            }
            None => Ok(places),
        }
    }
}

//! The canonical printer.

mod assembly;
mod atoms;
mod elements;
mod names;
mod pieces;

pub use atoms::print_attribute;

use crate::{
    extras::Extra,
    lexer::is_part,
    spelling::{Spelling, implicit_terminator},
};
use loom_dialects::{Block, Field, Kind, Notes, ObjectType, Op, Region, Trait, Type};
use names::Names;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
struct Printer {
    out: String,
    indent: usize,
    names: Names,
    labels: FxHashMap<Block, String>,
    /// The name of the alias for each encoding, by its canonical text.
    aliases: FxHashMap<String, String>,
    /// The symbol of the first `type.decl` so far of each type of the host.
    object_types: FxHashMap<ObjectType, String>,
    /// The text of the types that mention no value.
    types: FxHashMap<Type, String>,
}

/// The canonical text of a module, or of one op. Values and blocks that have no name, or whose name
/// would be ambiguous, get a number. An op of another dialect is shown in MLIR's syntax.
pub fn print(op: Op) -> String {
    let mut printer = Printer::default();
    match op.kind().is_none() && op.name() == "builtin.module" {
        true => printer.module(op),
        false => printer.symbol(op),
    }
    printer.out
}

impl Printer {
    fn module(&mut self, module: Op) {
        let notes = module.loc().notes();
        self.comments(notes.comments.iter().map(String::as_str));
        let mut needs_blank = !self.out.is_empty();
        for (name, encoding) in Extra::Alias.all(&notes).filter_map(|it| it.split_once('=')) {
            self.blank_line(std::mem::take(&mut needs_blank));
            self.out += &format!("#{name} = {encoding}\n");
            (self.aliases.entry(encoding.to_owned())).or_insert_with(|| name.to_owned());
        }
        for op in module.body().ops() {
            let is_after_aliases = !self.out.is_empty() && op.previous().is_none();
            self.blank_line(needs_blank || is_after_aliases && op.loc().notes().blank_before);
            self.symbol(op);
            if op.is(Kind::TypeDecl) {
                let symbol = self.object_types.entry(ObjectType::declared_by(op));
                symbol.or_insert_with(|| op.word(Field::SymName).into());
                self.types.clear();
            }
            needs_blank = true;
        }
        if Extra::Trailing.is_in(&notes) {
            self.blank_line(!self.out.is_empty());
            self.comments(Extra::Trailing.all(&notes));
        }
    }

    /// Prints a top-level op, again and again until no name hides a value that is needed.
    fn symbol(&mut self, op: Op) {
        let (length, first_number) = (self.out.len(), self.names.count);
        loop {
            self.op(op, &op.loc().notes());
            if self.names.settle() {
                return;
            }
            self.out.truncate(length);
            self.names.count = first_number;
        }
    }

    fn blank_line(&mut self, is_wanted: bool) {
        if is_wanted {
            self.out.push('\n');
        }
    }

    fn start_line(&mut self) {
        self.out.extend(std::iter::repeat_n("  ", self.indent));
    }

    fn comments<'a>(&mut self, comments: impl IntoIterator<Item = &'a str>) {
        for text in comments {
            self.start_line();
            let is_spaced = text.is_empty() || text.starts_with(' ');
            self.out += if is_spaced { "//" } else { "// " };
            self.out += text;
            self.out.push('\n');
        }
    }

    fn op(&mut self, op: Op, notes: &Notes) {
        self.comments(notes.comments.iter().map(String::as_str));
        self.start_line();
        let Some(kind) = op.kind() else {
            self.out += op.to_string().trim_end();
            return self.out.push('\n');
        };
        if op.result_count() > 0 {
            self.names.pick_results(op, &notes.names);
            self.joined(op.results(), Self::definition);
            self.out += " = ";
        }
        match kind {
            Kind::LowInstruction | Kind::LowReturn => self.instruction(op),
            Kind::LowBr | Kind::LowCondBr => self.branch(op),
            Kind::KernelReturn if op.parent().is_some_and(|it| it.is_set(Field::Isa)) => {
                self.instruction(op)
            }
            Kind::KernelDef if op.is_set(Field::Isa) => self.low_kernel(op, notes),
            _ => {
                let alias = notes.spelling.as_deref();
                let alias = alias.filter(|it| kind.def().aliases.contains(it));
                self.out += alias.unwrap_or(match kind {
                    Kind::VectorDuplicateAll => Kind::VectorDuplicate.name(),
                    Kind::ViewDuplicateAll => Kind::ViewDuplicate.name(),
                    _ => kind.name(),
                });
                let variants = &Spelling::of(kind).variants;
                let variant = usize::from(Extra::Variant.is_in(notes)).min(variants.len() - 1);
                self.spelled(op, notes, &variants[variant]);
            }
        }
        self.out.push('\n');
        op.results().for_each(|result| self.names.bind(result));
    }

    fn region(&mut self, region: Region) {
        let outer = self.names.open();
        let is_labelled = self.pick_labels(region);
        self.out += "{\n";
        for block in region.blocks() {
            let notes = block.last().map(|op| op.loc().notes()).unwrap_or_default();
            match block.is_entry() {
                true => self.names.pick_missing(block),
                false => self.names.pick_arguments(block),
            }
            block.arguments().for_each(|it| self.names.bind(it));
            if is_labelled && (!block.is_entry() || Extra::Label.is_in(&notes)) {
                self.label(block, &notes);
            }
            self.indent += 1;
            self.block(block, &notes);
            self.indent -= 1;
        }
        self.start_line();
        self.out.push('}');
        self.names.close(outer);
    }

    fn block(&mut self, block: Block, last_notes: &Notes) {
        let parent = block.parent_op().and_then(Op::kind);
        let implicit = parent.and_then(implicit_terminator);
        for op in block.ops().filter(|op| !op.is(Kind::CfgBind)) {
            let notes = op.loc().notes();
            let is_implicit =
                op.has(Trait::Terminator) && op.kind() == implicit && op.operand_count() == 0;
            self.blank_line(notes.blank_before && !(is_implicit && notes.comments.is_empty()));
            match is_implicit {
                true => self.comments(notes.comments.iter().map(String::as_str)),
                false => self.op(op, &notes),
            }
            if is_implicit && !notes.comments.is_empty() {
                return self.comments(Extra::Trailing.all(last_notes));
            }
        }
        self.blank_line(Extra::TrailingBlank.is_in(last_notes));
        self.comments(Extra::Trailing.all(last_notes));
    }

    /// Whether any block needs its label printed.
    fn pick_labels(&mut self, region: Region) -> bool {
        let written = |block: Block| {
            let notes = block.last()?.loc().notes();
            let name = Extra::Label.all(&notes).next()?;
            (!name.is_empty() && name.bytes().all(is_part)).then(|| name.to_owned())
        };
        if (region.entry()).is_none_or(|it| it.next().is_none() && written(it).is_none()) {
            return false;
        }
        let mut taken = FxHashSet::default();
        for (number, block) in region.blocks().enumerate() {
            let mut name = written(block).unwrap_or_else(|| format!("_bb{number}"));
            while !taken.insert(name.clone()) {
                name += &format!("${number}");
            }
            self.labels.insert(block, name);
        }
        true
    }

    fn successor(&mut self, block: Block) {
        self.out.push('^');
        self.out += self.labels.get(&block).map_or("_bb", String::as_str);
    }

    fn label(&mut self, block: Block, notes: &Notes) {
        self.blank_line(Extra::LabelBlank.is_in(notes));
        self.comments(Extra::LabelComment.all(notes));
        self.start_line();
        self.successor(block);
        if !block.is_entry() && block.argument_count() > 0 {
            self.param_list(block.arguments());
        }
        self.out += ":\n";
    }
}

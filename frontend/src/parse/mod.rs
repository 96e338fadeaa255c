//! The parser of Loom text.
//!
//! It reports an error, skips to the next op and goes on. What a failed op would have defined is
//! poisoned, and an op that uses it fails silently, so that one mistake gives one message.

mod assembly;
mod attributes;
mod cursor;
mod draft;
mod elements;
mod obsolete;
mod pieces;
mod regions;
mod scope;
mod trail;
mod types;

use crate::{
    did_you_mean,
    extras::Extra,
    lexer::{Class, Lexer, Position, Token, comments_in},
    print_attribute,
};
use loom_dialects::{
    AttrValue, Block, Context, Ctx, Diagnostic, Diagnostics, Field, Kind, Module, Notes,
    ObjectType, Op, verify,
};
use regions::Labels;
use rustc_hash::{FxHashMap, FxHashSet};
use scope::{Scope, Unbound};
pub use trail::{Trail, address};

const MAX_ERRORS: usize = 100;

/// The op could not be read. The reason has been reported.
struct Failed;
type Parsed<T = ()> = Result<T, Failed>;

struct Parser<'s> {
    ctx: Ctx,
    file: &'s str,
    lexer: Lexer<'s>,
    token: Token<'s>,
    previous_end: Position,
    /// Comments that wait for the next op.
    comments: Vec<&'s str>,
    errors: Vec<Diagnostic>,
    /// Counts the ops that failed, silently or not.
    failures: usize,
    scope: Scope<'s>,
    unbound: Unbound<'s>,
    labels: Labels<'s>,
    /// How many regions are open.
    depth: usize,
    /// A `}` is missing, and every open region ends here.
    is_unwinding: bool,
    aliases: FxHashMap<&'s str, AttrValue>,
    symbols: FxHashMap<&'s str, Token<'s>>,
    /// Each `type.decl` so far.
    object_types: FxHashMap<String, ObjectType>,
    symbol_uses: Vec<Token<'s>>,
    /// Symbols in text that was skipped, which may have defined them.
    skipped_symbols: FxHashSet<&'s str>,
    trail: Option<Trail>,
}

/// Parses and verifies a module.
pub fn module<'c>(context: &'c Context, file: &str, text: &str) -> Result<Module<'c>, Diagnostics> {
    let (module, errors, _) = read(context, file, text, None);
    Diagnostics(errors).into_result().map(|()| module)
}

/// The ops that could be read, the errors, and `trail` filled in.
pub fn read<'c>(
    context: &'c Context,
    file: &str,
    text: &str,
    trail: Option<Trail>,
) -> (Module<'c>, Vec<Diagnostic>, Option<Trail>) {
    let ctx = Ctx::of(context);
    ctx.load_loom_dialects();
    let loc = ctx.range_loc(file, (1, 1), (1, 1));
    let (module, scratch) = (Op::new_module(context, loc), ctx.scratch_module(loc));
    let root = Op::of_module(&module);
    let mut parser = Parser::new(Op::of_module(&scratch), file, text);
    parser.trail = trail;
    let (notes, whole) = parser.top_level(root.body());
    root.set_loc(loc.with_notes(&notes));

    parser.check_symbol_uses();
    let mut errors = parser.errors;
    errors.extend(verify::source(&whole));
    errors.sort_by_key(|error| error.span.as_ref().map(|span| (span.line, span.column)));
    if file.ends_with(".mlir") && !errors.is_empty() {
        let note = "the file is read as Loom; loom-opt and loom-translate read MLIR";
        errors = vec![errors.swap_remove(0).with_note(None, note)];
    }
    if errors.len() >= MAX_ERRORS {
        errors.truncate(MAX_ERRORS);
        let message = format!("{file}: stopped after {MAX_ERRORS} errors");
        errors.push(Diagnostic::error(None, message));
    }
    (module, errors, parser.trail)
}

/// Reads one attribute in Loom's syntax, such as the value of a configuration binding.
pub fn parse_attribute(ctx: Ctx, text: &str) -> Result<AttrValue, Diagnostics> {
    let scratch = ctx.scratch_module(ctx.unknown_loc());
    let mut parser = Parser::new(Op::of_module(&scratch), "<attribute>", text);
    let value = parser.attribute_value(0).and_then(|value| {
        parser.expect_class(Class::End, "the end of the attribute")?;
        Ok(value)
    });
    value.map_err(|Failed| Diagnostics(parser.errors))
}

impl<'s> Parser<'s> {
    /// `scratch` is an empty module, which holds stand-ins for values that do not exist yet.
    fn new(scratch: Op, file: &'s str, text: &'s str) -> Self {
        let mut lexer = Lexer::new(text);
        Self {
            ctx: scratch.ctx(),
            file,
            token: lexer.next(),
            lexer,
            previous_end: (1, 1),
            comments: Vec::new(),
            errors: Vec::new(),
            failures: 0,
            scope: Scope::default(),
            unbound: Unbound::new(scratch.body()),
            labels: Labels::default(),
            depth: 0,
            is_unwinding: false,
            aliases: FxHashMap::default(),
            symbols: FxHashMap::default(),
            object_types: FxHashMap::default(),
            symbol_uses: Vec::new(),
            skipped_symbols: FxHashSet::default(),
            trail: None,
        }
    }

    /// Returns the module's notes, and the ops that were read without an error.
    fn top_level(&mut self, block: Block) -> (Notes, Vec<Op>) {
        let mut notes = Notes {
            comments: self.header(),
            ..Notes::default()
        };
        let mut whole = Vec::new();
        while !self.at_end() {
            let (failures, last) = (self.failures, block.last());
            match self.token.class {
                Class::Hash => self.recovering(|parser| parser.alias(&mut notes)),
                _ => self.statement(block),
            }
            self.is_unwinding = false;
            if self.failures == failures && block.last() != last {
                whole.extend(block.last());
                if let Some(declaration) = block.last().filter(|it| it.is(Kind::TypeDecl)) {
                    let name = declaration.word(Field::SymName).into();
                    (self.object_types).insert(name, ObjectType::declared_by(declaration));
                }
            }
        }
        self.take_trailing_comments(&mut notes);
        (notes, whole)
    }

    /// Takes the file's first comments, if a blank line follows them.
    fn header(&mut self) -> Vec<String> {
        let trivia = self.token.trivia.trim_ascii_start();
        let lines = trivia.split_inclusive('\n');
        let paragraph = lines.take_while(|line| !line.trim_ascii().is_empty());
        let (header, rest) = trivia.split_at(paragraph.map(str::len).sum());
        if !rest.contains('\n') && self.token.class != Class::End {
            self.token.trivia = trivia;
            return Vec::new();
        }
        self.token.trivia = rest.trim_ascii_start();
        comments_in(header).map(str::to_owned).collect()
    }

    fn alias(&mut self, notes: &mut Notes) -> Parsed {
        let name = self.bump();
        self.expect("=")?;
        let value = self.family(0)?;
        let text = print_attribute(&value);
        Extra::Alias.add(notes, format!("{}={text}", name.name()));
        match self.aliases.insert(name.name(), value) {
            Some(_) => self.fail_at(name, format!("alias `{}` is already defined", name.text)),
            None => Ok(()),
        }
    }

    fn define_symbol(&mut self, name: Token<'s>) -> Parsed {
        if let Some(&first) = self.symbols.get(name.name()) {
            return self.fail_as_redefined("symbol", name, first.start, first.end);
        }
        self.symbols.insert(name.name(), name);
        Ok(())
    }

    fn check_symbol_uses(&mut self) {
        for used in std::mem::take(&mut self.symbol_uses) {
            let name = used.name();
            let is_known = self.symbols.contains_key(name) || self.skipped_symbols.contains(name);
            if !is_known && self.errors.len() < MAX_ERRORS {
                let hint = did_you_mean("@", name, self.symbols.keys().copied());
                let error = self.error_at(used, format!("undefined symbol `@{name}`{hint}"));
                self.errors.push(error);
            }
        }
    }
}

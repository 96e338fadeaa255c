//! The names in a text and what each refers to, for editors. The text need not be valid.
//!
//! The parser's word stands wherever it got to read a name. In what it skipped, names are matched
//! by the braces around them and by the shape of their lines.

use crate::{
    lexer::{Class, Lexer, Token},
    parse::{self, Trail, address},
};
use loom_dialects::{Context, Diagnostic, Kind, Module, Trait, Value};
use rustc_hash::FxHashMap;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    Value,
    Symbol,
    Alias,
    Label,
    Op(Kind),
}

/// One place where a name is written. Ranges count bytes.
#[derive(Clone, Debug)]
pub struct Name {
    pub sort: Sort,
    /// With the sigil.
    pub range: Range<usize>,
    /// A position in [`Outline::definitions`].
    pub definition: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Definition {
    /// A position in [`Outline::names`].
    pub name: usize,
    /// The op that defines it, with its regions.
    pub statement: Range<usize>,
    pub kind: Option<Kind>,
    /// Where it can be used, unless another name hides it.
    pub scope: Range<usize>,
    /// The type of a value whose op could be read.
    pub ty: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// In the order of the text.
    pub names: Vec<Name>,
    pub definitions: Vec<Definition>,
    /// The outermost pairs of braces.
    pub bodies: Vec<Range<usize>>,
}

/// All that could be made of a text.
pub struct Reading<'c> {
    pub outline: Outline,
    pub errors: Vec<Diagnostic>,
    /// The ops that could be read. If there are errors, they may not verify.
    pub module: Module<'c>,
    /// The module's named values, each with its position in [`Outline::definitions`].
    pub values: Vec<(Value, usize)>,
}

/// Reads text as [`crate::load_text`] does, and keeps what it found out even if there are errors.
pub fn read_outline<'c>(context: &'c Context, file: &str, text: &str) -> Reading<'c> {
    let (module, errors, trail) = parse::read(context, file, text, Some(Trail::default()));
    let trail = trail.unwrap_or_default();
    let mut scan = Scan {
        text,
        trail: &trail,
        outline: Outline::default(),
        frames: vec![Frame::default()],
        bound: Vec::new(),
        visible: FxHashMap::default(),
        defined_at: FxHashMap::default(),
        previous_end: 0,
    };
    scan.tokens();
    scan.link_names();
    let values = trail.values.iter();
    let values = values.filter_map(|(at, value)| Some((*value, *scan.defined_at.get(at)?)));
    Reading {
        values: values.collect(),
        outline: scan.outline,
        errors,
        module,
    }
}

impl Outline {
    /// The name that holds the byte, or else the one that ends before it.
    pub fn name_at(&self, offset: usize) -> Option<&Name> {
        let after = self.names.partition_point(|it| it.range.start <= offset);
        self.names[..after]
            .last()
            .filter(|it| offset <= it.range.end)
    }

    /// The name that a definition introduces.
    pub fn name_of(&self, definition: &Definition) -> &Name {
        &self.names[definition.name]
    }
}

/// The op that a scan is in.
#[derive(Default)]
struct Statement {
    start: usize,
    kind: Option<Kind>,
    /// Whether its name is still to come.
    awaits_op: bool,
    /// It is a label, whose arguments outlive it.
    is_label: bool,
    /// The brackets that are open in it, other than braces.
    brackets: usize,
    definitions: Vec<usize>,
    /// The values that become visible at its end.
    results: Vec<usize>,
}

/// The module, or what lies between two braces.
#[derive(Default)]
struct Frame {
    start: usize,
    holds_assembly: bool,
    statement: Statement,
    /// How many values were bound before its statement.
    bound_before: usize,
    /// Positions in [`Outline::names`].
    labels: Vec<usize>,
}

struct Scan<'s> {
    text: &'s str,
    trail: &'s Trail,
    outline: Outline,
    frames: Vec<Frame>,
    /// The definitions of the values in scope, each with the one that it hides.
    bound: Vec<(usize, Option<usize>)>,
    visible: FxHashMap<&'s str, usize>,
    /// The definitions of values, by the addresses of their names.
    defined_at: FxHashMap<usize, usize>,
    previous_end: usize,
}

impl<'s> Scan<'s> {
    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the module's frame stays")
    }

    fn range(&self, token: Token) -> Range<usize> {
        let start = address(token.text) - address(self.text);
        start..start + token.text.len()
    }

    fn spelling(&self, name: usize) -> &'s str {
        &self.text[self.outline.names[name].range.clone()]
    }

    fn tokens(&mut self) {
        let (mut lexer, mut previous) = (Lexer::new(self.text), "");
        loop {
            let token = lexer.next();
            let range = self.range(token);
            let is_first = token.starts_line() || previous.is_empty() || previous == "{";
            let defines_label = token.class == Class::Label
                && !matches!(previous, "," | "[" | "default" | "cfg.br");
            let is_symbol_op = is_first
                && token.class == Class::Word
                && Kind::from_name(token.text).is_some_and(Kind::is_top_level);
            if token.class == Class::End || is_symbol_op {
                while self.frames.len() > 1 {
                    self.close(range.start);
                }
            }
            if token.class == Class::End {
                return self.end_statement(range.start);
            }
            let is_start = self.trail.starts.contains(&address(token.text));
            if is_start || defines_label || is_first && self.starts_statement(token, lexer) {
                self.end_statement(range.start);
                self.frame().statement = Statement {
                    start: range.start,
                    awaits_op: matches!(token.class, Class::Value | Class::Word),
                    is_label: defines_label,
                    ..Statement::default()
                };
            }
            match token.class {
                Class::Value => self.value(token, { lexer }.next()),
                Class::Label => {
                    let name = self.add(Sort::Label, range.clone(), defines_label);
                    self.frame().labels.push(name);
                }
                Class::Hash => {
                    let defines = self.frame().statement.start == range.start;
                    self.add(
                        Sort::Alias,
                        range.clone(),
                        defines && { lexer }.next().text == "=",
                    );
                }
                Class::Symbol => self.symbol(range.clone()),
                Class::Word => self.word(token),
                _ => self.punctuation(token, previous),
            }
            (previous, self.previous_end) = (token.text, range.end);
        }
    }

    /// Whether a token that is first on its line starts an op, and does not continue one.
    fn starts_statement(&mut self, token: Token, mut rest: Lexer) -> bool {
        match token.class {
            Class::Value => {
                let (next, after) = (rest.next_after_names(), rest.next());
                next.text == "=" && (after.class == Class::Word || after.starts_line())
            }
            Class::Word => token.text.contains('.') || self.frame().holds_assembly,
            Class::Hash => rest.next().text == "=",
            _ => false,
        }
    }

    /// Returns the position of the name.
    fn add(&mut self, sort: Sort, range: Range<usize>, defines: bool) -> usize {
        let name = self.outline.names.len();
        let definition = defines.then_some(self.outline.definitions.len());
        if defines {
            self.outline.definitions.push(Definition {
                name,
                statement: range.clone(),
                kind: None,
                scope: 0..self.text.len(),
                ty: None,
            });
            self.frame().statement.definitions.extend(definition);
        }
        self.outline.names.push(Name {
            sort,
            range,
            definition,
        });
        name
    }

    fn word(&mut self, token: Token) {
        if std::mem::take(&mut self.frame().statement.awaits_op)
            && let Some(kind) = Kind::from_name(token.text)
        {
            self.frame().statement.kind = Some(kind);
            self.add(Sort::Op(kind), self.range(token), false);
        }
    }

    /// An op's own symbol is the first outside all brackets, even if its name is misspelt.
    fn symbol(&mut self, range: Range<usize>) {
        let statement = &self.frames[0].statement;
        let defines = self.frames.len() == 1
            && statement.brackets == 0
            && statement.definitions.is_empty()
            && statement.kind.is_none_or(|it| it.has(Trait::Symbol));
        self.add(Sort::Symbol, range, defines);
    }

    fn value(&mut self, token: Token<'s>, next: Token) {
        let (at, range) = (address(token.name()), self.range(token));
        let link = self.trail.links.get(&at).copied();
        let statement = &self.frame().statement;
        let is_result = statement.awaits_op || statement.is_label;
        let is_typed = next.text == ":" && next.trivia.is_empty();
        let looks_defined = statement.awaits_op
            || next.text == "="
            || is_typed && statement.brackets > 0 && statement.kind != Some(Kind::CfgBr);
        let defines = link.map_or(looks_defined, |definition| definition == at);
        let name = self.add(Sort::Value, range.clone(), defines);
        let Some(definition) = self.outline.names[name].definition else {
            let visible = self.visible.get(token.text).copied();
            self.outline.names[name].definition = visible.or_else(|| self.own_result(token.text));
            return;
        };
        self.defined_at.insert(at, definition);
        self.outline.definitions[definition].ty = self.trail.types.get(&at).cloned();
        match is_result {
            true => self.frame().statement.results.push(definition),
            false => self.bind(definition, range.end),
        }
    }

    /// A result of the op at hand, which the types of the others may mention.
    fn own_result(&self, spelling: &str) -> Option<usize> {
        /// Each mention searches them, so their number is bounded.
        const MAX_RESULTS: usize = 256;
        let results = &self.frames.last()?.statement.results;
        let is_wanted = |it: &usize| self.spelling(self.outline.definitions[*it].name) == spelling;
        let found = results.iter().take(MAX_RESULTS).copied().find(is_wanted);
        found.filter(|_| results.len() > 1)
    }

    fn punctuation(&mut self, token: Token, previous: &str) {
        let (range, bound) = (self.range(token), self.bound.len());
        let is_nested = self.frames.len() > 1;
        let statement = &mut self.frame().statement;
        statement.awaits_op &= matches!(token.text, "," | "=");
        match token.text {
            "(" | "[" | "<" => statement.brackets += 1,
            ")" | "]" | ">" => statement.brackets = statement.brackets.saturating_sub(1),
            "{" => self.frames.push(Frame {
                start: range.end,
                holds_assembly: previous == "asm",
                bound_before: bound,
                ..Frame::default()
            }),
            "}" if is_nested => self.close(range.start),
            _ => {}
        }
    }

    fn bind(&mut self, definition: usize, from: usize) {
        let defined = &mut self.outline.definitions[definition];
        defined.scope.start = from;
        let name = defined.name;
        let hidden = self.visible.insert(self.spelling(name), definition);
        self.bound.push((definition, hidden));
    }

    /// Ends the scopes of all values but the first `kept`.
    fn unbind(&mut self, kept: usize, at: usize) {
        for (definition, hidden) in self.bound.split_off(kept).into_iter().rev() {
            self.outline.definitions[definition].scope.end = at;
            let spelling = self.spelling(self.outline.definitions[definition].name);
            match hidden {
                Some(hidden) => self.visible.insert(spelling, hidden),
                None => self.visible.remove(spelling),
            };
        }
    }

    /// `next` is where the token after the statement starts.
    fn end_statement(&mut self, next: usize) {
        let statement = std::mem::take(&mut self.frame().statement);
        let (kept, end) = (self.frame().bound_before, self.previous_end);
        self.unbind(kept, next);
        for definition in statement.definitions {
            let definition = &mut self.outline.definitions[definition];
            (definition.statement, definition.kind) = (statement.start..end, statement.kind);
        }
        for result in statement.results {
            self.bind(result, end);
        }
        self.frame().bound_before = self.bound.len();
    }

    /// Leaves the innermost braces, and with them the parameters that came before them.
    fn close(&mut self, at: usize) {
        self.end_statement(at);
        let frame = self.frames.pop().expect("a brace is open");
        let kept = self.frame().bound_before;
        self.unbind(kept, at);
        self.link_by_spelling(&frame.labels);
        for name in frame.labels {
            if let Some(definition) = self.outline.names[name].definition {
                self.outline.definitions[definition].scope = frame.start..at;
            }
        }
        if self.frames.len() == 1 {
            self.outline.bodies.push(frame.start..at);
        }
    }

    /// Gives each of `names` that has no definition the first one among them that is spelt alike.
    fn link_by_spelling(&mut self, names: &[usize]) {
        let defined =
            |name: &usize| Some((self.spelling(*name), self.outline.names[*name].definition?));
        let first: FxHashMap<_, _> = names.iter().rev().filter_map(defined).collect();
        for &name in names {
            let found = first.get(self.spelling(name)).copied();
            let definition = &mut self.outline.names[name].definition;
            *definition = definition.or(found);
        }
    }

    /// Links the names whose definitions may come later in the text.
    fn link_names(&mut self) {
        let mut global = Vec::new();
        for (position, name) in self.outline.names.iter_mut().enumerate() {
            if matches!(name.sort, Sort::Symbol | Sort::Alias) {
                global.push(position);
            } else if let Some(link) = self
                .trail
                .links
                .get(&address(&self.text[name.range.start + 1..]))
            {
                name.definition = self.defined_at.get(link).copied();
            }
        }
        self.link_by_spelling(&global);
    }
}

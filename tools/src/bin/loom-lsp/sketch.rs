//! The names of MLIR text that does not parse, matched by the braces around them and by the shape of
//! their lines. That serves to navigate and to complete, and is not sure enough to rename by.

use super::{text::Bytes, tokens::Token};
use loom_dialects::Kind;
use loom_frontend::{Definition, Name, Outline, Sort};
use std::collections::HashMap;

/// What the name of one of Loom's dialects starts with in MLIR's syntax.
pub const MLIR_PREFIX: &str = "loom_";

/// Positions in [`Outline::definitions`].
type Definitions = Vec<usize>;

/// The op that a scan is in.
#[derive(Default)]
struct Statement {
    start: usize,
    kind: Option<Kind>,
    /// Its name has not come yet.
    awaits_op: bool,
    /// Only words have come so far, and the op is no call.
    awaits_symbol: bool,
    has_symbol: bool,
    is_label: bool,
    definitions: Definitions,
    /// The values that only its regions see.
    parameters: Definitions,
}

/// A part, or what lies between two braces.
#[derive(Default)]
struct Frame {
    start: usize,
    statement: Statement,
    values: Definitions,
    /// Positions in [`Outline::names`].
    labels: Vec<usize>,
}

struct Scan<'a> {
    source: &'a str,
    outline: &'a mut Outline,
    frames: Vec<Frame>,
    /// The definitions of each value in scope, the innermost last.
    visible: HashMap<&'a str, Definitions>,
    /// The symbols and the aliases, as positions in [`Outline::names`].
    global: Vec<usize>,
    part: Bytes,
    previous_end: usize,
}

/// Adds the names among `tokens`, which are those in `part` of `source`.
pub fn add_names(source: &str, part: &Bytes, tokens: &[Token], outline: &mut Outline) {
    let mut scan = Scan {
        source,
        outline,
        frames: vec![Frame {
            start: part.start,
            ..Frame::default()
        }],
        visible: HashMap::new(),
        global: Vec::new(),
        part: part.clone(),
        previous_end: part.start,
    };
    let starts = statement_starts(tokens);
    let mut precedes_region = vec![false; tokens.len() + 1];
    for (position, token) in tokens.iter().enumerate().rev() {
        let goes_on = starts.get(position + 1) == Some(&false) && token.text != "}";
        precedes_region[position] = token.text == "{" || goes_on && precedes_region[position + 1];
    }
    for (position, token) in tokens.iter().enumerate() {
        if starts[position] {
            scan.start_statement(token);
        }
        let next = tokens.get(position + 1).map_or("", |it| it.text);
        scan.token(token, next, precedes_region[position]);
        scan.previous_end = token.bytes().end;
    }
    while !scan.frames.is_empty() {
        scan.close(part.end);
    }
    let global = std::mem::take(&mut scan.global);
    scan.link_by_spelling(&global);
}

/// Whether each token starts an op, a block or an alias, and does not continue the line before.
fn statement_starts(tokens: &[Token]) -> Vec<bool> {
    // The end of the list of results that may start at each token.
    let (mut starts, mut end) = (vec![false; tokens.len()], tokens.len());
    for (position, token) in tokens.iter().enumerate().rev() {
        let is_number = token.text.starts_with(|it: char| it.is_ascii_digit());
        if !(token.has('%') || is_number || [",", ":"].contains(&token.text)) {
            end = position;
        }
        let before = position.checked_sub(1).map_or("{", |it| tokens[it].text);
        let is_assigned = |at: usize| tokens.get(at).is_some_and(|it| it.text == "=");
        starts[position] = (token.starts_line && before != "," && before != "=" || before == "{")
            && match token.text.as_bytes()[0] {
                b'%' => {
                    let op = tokens.get(end + 1);
                    is_assigned(end) && op.is_none_or(|it| it.is_word() || it.starts_line)
                }
                b'^' => true,
                b'#' | b'!' => is_assigned(position + 1),
                _ => {
                    let is_short = ["module", "return", "call"].contains(&token.text);
                    token.is_word() && (token.text.contains('.') || is_short)
                }
            };
    }
    starts
}

impl<'a> Scan<'a> {
    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the part's frame stays")
    }

    fn spelling(&self, name: usize) -> &'a str {
        &self.source[self.outline.names[name].range.clone()]
    }

    fn start_statement(&mut self, first: &Token) {
        self.end_statement(first.start);
        self.frame().statement = Statement {
            start: first.start,
            awaits_op: first.has('%') || first.is_word(),
            awaits_symbol: first.is_word()
                && !["call", "launch"].iter().any(|it| first.text.contains(it)),
            is_label: first.has('^'),
            ..Statement::default()
        };
    }

    fn token(&mut self, token: &Token<'a>, next: &str, precedes_region: bool) {
        let is_nested = self.frames.len() > 1;
        let statement = &mut self.frame().statement;
        let (is_first, awaits_symbol) = (statement.start == token.start, statement.awaits_symbol);
        statement.awaits_symbol &= token.is_word();
        if token.has('%') {
            self.value(token, next == ":", precedes_region);
        } else if token.has('@') {
            statement.has_symbol |= awaits_symbol;
            let name = self.add(Sort::Symbol, token, awaits_symbol);
            self.global.push(name);
        } else if (token.has('#') || token.has('!')) && !token.text.contains('.') {
            let name = self.add(Sort::Alias, token, is_first && next == "=");
            self.global.push(name);
        } else if token.has('^') {
            let name = self.add(Sort::Label, token, is_first);
            self.frame().labels.push(name);
        } else if token.is_word() && std::mem::take(&mut statement.awaits_op) {
            statement.kind = token
                .text
                .strip_prefix(MLIR_PREFIX)
                .and_then(Kind::from_name);
            if let Some(kind) = statement.kind {
                self.add(Sort::Op(kind), token, false);
            }
        } else if token.text == "{" {
            self.frames.push(Frame {
                start: token.bytes().end,
                ..Frame::default()
            });
        } else if token.text == "}" && is_nested {
            self.close(token.start);
        }
    }

    /// A value that is not known yet is taken for a parameter if a region follows.
    fn value(&mut self, token: &Token<'a>, is_typed: bool, precedes_region: bool) {
        let known = (self.visible.get(token.text)).and_then(|it| it.last().copied());
        let statement = &self.frame().statement;
        let outlives = statement.awaits_op || statement.is_label && is_typed;
        let defines =
            outlives || statement.has_symbol && is_typed || known.is_none() && precedes_region;
        let name = self.add(Sort::Value, token, defines);
        let Some(definition) = self.outline.names[name].definition else {
            self.outline.names[name].definition = known;
            return;
        };
        self.outline.definitions[definition].scope.start = token.bytes().end;
        self.visible.entry(token.text).or_default().push(definition);
        match outlives {
            true => self.frame().values.push(definition),
            false => self.frame().statement.parameters.push(definition),
        }
    }

    /// Returns the position of the name.
    fn add(&mut self, sort: Sort, token: &Token, defines: bool) -> usize {
        let name = self.outline.names.len();
        let definition = defines.then_some(self.outline.definitions.len());
        if defines {
            self.outline.definitions.push(Definition {
                name,
                statement: token.bytes(),
                kind: None,
                scope: self.part.clone(),
                ty: None,
            });
            self.frame().statement.definitions.extend(definition);
        }
        self.outline.names.push(Name {
            sort,
            range: token.bytes(),
            definition,
        });
        name
    }

    fn unbind(&mut self, values: Definitions, at: usize) {
        for value in values {
            self.outline.definitions[value].scope.end = at;
            let spelling = self.spelling(self.outline.definitions[value].name);
            self.visible.get_mut(spelling).and_then(Vec::pop);
        }
    }

    fn end_statement(&mut self, next: usize) {
        let statement = std::mem::take(&mut self.frame().statement);
        self.unbind(statement.parameters, next);
        for definition in statement.definitions {
            let definition = &mut self.outline.definitions[definition];
            definition.statement = statement.start..self.previous_end;
            definition.kind = statement.kind;
        }
    }

    fn close(&mut self, at: usize) {
        self.end_statement(at);
        let frame = self.frames.pop().expect("a frame is open");
        self.unbind(frame.values, at);
        for &name in &frame.labels {
            if let Some(definition) = self.outline.names[name].definition {
                self.outline.definitions[definition].scope = frame.start..at;
            }
        }
        self.link_by_spelling(&frame.labels);
    }

    /// Gives each of `names` that has no definition the first one among them that is spelt alike.
    fn link_by_spelling(&mut self, names: &[usize]) {
        let defined =
            |name: &usize| Some((self.spelling(*name), self.outline.names[*name].definition?));
        let first = HashMap::<_, _>::from_iter(names.iter().rev().filter_map(defined));
        for &name in names {
            let found = first.get(self.spelling(name)).copied();
            let definition = &mut self.outline.names[name].definition;
            *definition = definition.or(found);
        }
    }
}

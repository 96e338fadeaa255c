//! Reads a document in MLIR's syntax, with Loom's dialects and all of MLIR's.

use super::{
    foreign::{self, Crash, Found, Named},
    sketch,
    text::{Bytes, FILE, Text},
    tokens::{self, Token},
};
use loom_dialects::{
    Context, Ctx, Diagnostic, Op, Value, ir::capture_diagnostics, limits::SPECIALIZED_NESTING,
};
use loom_frontend::{Definition, Name, Outline, Sort};
use melior::dialect::DialectRegistry;
use std::collections::HashMap;

/// The line between the parts of a test's input, each of which is a module.
const SEPARATOR: &str = "// -----";

/// All that could be made of a text.
#[derive(Default)]
pub struct Reading {
    pub outline: Outline,
    pub errors: Vec<Diagnostic>,
    /// The parts that do not parse, whose names are only a sketch.
    pub unread: Vec<Bytes>,
}

/// Named values, each with its position in [`Outline::definitions`].
pub type Values = Vec<(Value, usize)>;

/// `visit` is given the module of each part that verifies.
pub fn read(text: &Text, mut visit: impl FnMut(Op, Values)) -> Reading {
    let registry = DialectRegistry::new();
    melior::utility::register_all_dialects(&registry);
    loom_dialects::register_dialects(&registry);
    let (source, mut reading) = (text.source(), Reading::default());
    for part in parts(&source) {
        // A context remembers the bodies of named types, which each part may define anew.
        let context = Context::new_with_registry(&registry, false);
        context.set_allow_unregistered_dialects(true);
        let tokens = tokens::of(&source, &part);
        let start = tokens.first().map_or(part.clone(), Token::bytes);
        let error =
            |bytes: &Bytes, message: String| text.loc(Ctx::of(&context), bytes).error(message);
        let crashed = |who: &str| error(&start, format!("MLIR's {who} crashes on this module"));

        // Empty lines keep the part at its place in the file.
        let lines = source[..part.start].matches('\n').count();
        let padded = "\n".repeat(lines) + &source[part.clone()];
        // MLIR's parser recurses with no limit.
        let parsed = match tokens::deeper_than(&tokens, SPECIALIZED_NESTING.most as usize) {
            Some(bytes) => Err(error(
                &bytes,
                SPECIALIZED_NESTING.exceeded("brackets nest too deep"),
            )),
            None => {
                let (parsed, errors) = capture_diagnostics(Ctx::of(&context), || {
                    foreign::read_names(&context, &padded, FILE)
                });
                (reading.errors).extend(errors.into_iter().map(|it| at_tokens(text, it)));
                parsed.map_err(|Crash| crashed("parser"))
            }
        };
        let Ok(Some((module, found))) = parsed else {
            reading.errors.extend(parsed.err());
            sketch::add_names(&source, &part, &tokens, &mut reading.outline);
            reading.unread.push(part);
            continue;
        };
        let mut names = Names {
            text,
            shift: part.start - lines,
            part,
            outline: &mut reading.outline,
            statements: HashMap::new(),
            values: Vec::new(),
        };
        names.add_all(&found);
        let module = Op::of_module(&module);
        match capture_diagnostics(module.ctx(), || foreign::verifies(module)) {
            (Ok(true), _) => visit(module, names.values),
            (Ok(false), errors) => reading.errors.extend(errors),
            (Err(Crash), _) => reading.errors.push(crashed("verifier")),
        }
    }
    reading.outline = in_order(reading.outline);
    reading
}

fn parts(source: &str) -> Vec<Bytes> {
    let (mut parts, mut start, mut end) = (Vec::new(), 0, 0);
    for line in source.split_inclusive('\n') {
        if line.trim() == SEPARATOR {
            parts.push(start..end);
            start = end;
        }
        end += line.len();
    }
    parts.push(start..end);
    parts
}

/// The parser gives points, in columns of bytes.
fn at_tokens(text: &Text, mut error: Diagnostic) -> Diagnostic {
    let notes = error.notes.iter_mut().filter_map(|it| it.span.as_mut());
    for span in error.span.as_deref_mut().into_iter().chain(notes) {
        if span.file == FILE {
            let token = text.token_at(span.line, span.column);
            (span.line, span.column) = text.place(token.start);
            (span.end_line, span.end_column) = text.place(token.end);
        }
    }
    error
}

/// Adds the names of one part to an outline.
struct Names<'a> {
    text: &'a Text,
    part: Bytes,
    /// From the parser's bytes to those of the document.
    shift: usize,
    outline: &'a mut Outline,
    statements: HashMap<Op, Bytes>,
    values: Values,
}

impl Names<'_> {
    /// The bytes of a name that starts with one of `sigils`.
    fn place(&self, bytes: &Bytes, sigils: &[char]) -> Option<Bytes> {
        let bytes = bytes.start + self.shift..bytes.end + self.shift;
        let spelling = self.text.as_str().get(bytes.clone())?;
        (!spelling.is_empty() && (sigils.is_empty() || spelling.starts_with(sigils)))
            .then_some(bytes)
    }

    fn add_all(&mut self, found: &[Found]) {
        for it in found {
            if let Named::Op(op, whole) = &it.named {
                (self.statements).extend(self.place(whole, &[]).map(|whole| (*op, whole)));
            }
        }
        found.iter().for_each(|it| _ = self.add(it));
    }

    fn add(&mut self, found: &Found) -> Option<()> {
        let statement = |op: Op| self.statements.get(&op).cloned();
        let (sort, sigils, op): (_, &[char], _) = match found.named {
            Named::Op(op, _) => (Sort::Symbol, &['@'], Some(op)),
            Named::Value(op, _) => (Sort::Value, &['%'], Some(op)),
            Named::Label(op) => (Sort::Label, &['^'], Some(op)),
            Named::Alias => (Sort::Alias, &['#', '!'], None),
        };
        let uses = Vec::from_iter(found.uses.iter().filter_map(|it| self.place(it, sigils)));
        let (whole, around) = (
            op.and_then(statement),
            op.and_then(|it| statement(it.parent()?)),
        );
        let around = around.unwrap_or(self.part.clone());
        let (name, scope, ty) = match found.named {
            Named::Op(op, _) => {
                self.add_op(op, self.place(&found.name, &[])?, whole.as_ref()?);
                let own = uses
                    .iter()
                    .filter(|it| whole.as_ref().is_some_and(|op| op.contains(&it.start)));
                (own.min_by_key(|it| it.start)?.clone(), around, None)
            }
            Named::Value(_, value) => {
                let scope = match value.defining_op() {
                    Some(_) => whole.as_ref()?.end..around.end,
                    None => whole.clone()?,
                };
                let name = self.place(&found.name, sigils)?;
                self.values.push((value, self.outline.definitions.len()));
                (name, scope, Some(value.mlir_type().to_string()))
            }
            Named::Label(_) => (self.place(&found.name, sigils)?, whole.clone()?, None),
            Named::Alias => (self.place(&found.name, sigils)?, around, None),
        };
        let whole = whole.unwrap_or(name.clone());
        let definition = Some(self.outline.definitions.len());
        self.outline.definitions.push(Definition {
            name: self.outline.names.len(),
            statement: whole.start.min(name.start)..whole.end,
            kind: op.and_then(Op::kind),
            scope,
            ty,
        });
        let places = [name].into_iter().chain(uses);
        (self.outline.names).extend(places.map(|range| Name {
            sort,
            range,
            definition,
        }));
        Some(())
    }

    /// Also moves the op to its place in this text, wherever its `loc` says that it came from.
    fn add_op(&mut self, op: Op, range: Bytes, whole: &Bytes) {
        let end = self.text.line_around(range.start).end.min(whole.end);
        op.set_loc(self.text.loc(op.ctx(), &(range.start..end)));
        (self.outline.names).extend(op.kind().map(|kind| Name {
            sort: Sort::Op(kind),
            range,
            definition: None,
        }));
    }
}

/// Sorts the names, and keeps one for each place.
fn in_order(mut outline: Outline) -> Outline {
    let starts = Vec::from_iter(
        outline
            .definitions
            .iter()
            .map(|it| outline.name_of(it).range.start),
    );
    outline.names.sort_by_key(|it| it.range.start);
    outline.names.dedup_by_key(|it| it.range.start);
    for (definition, start) in outline.definitions.iter_mut().zip(starts) {
        definition.name = outline.names.partition_point(|it| it.range.start < start);
    }
    outline
}

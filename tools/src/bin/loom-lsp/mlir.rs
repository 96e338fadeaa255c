//! Reads a document in MLIR's syntax, with Loom's dialects and all of MLIR's.

use super::{
    foreign::{self, Found, Named},
    text::{Bytes, FILE, Text},
};
use loom_dialects::{
    Context, Ctx, Diagnostic, Module, Op, Value, ir::capture_diagnostics,
    limits::SPECIALIZED_NESTING,
};
use loom_frontend::{Definition, Name, Outline, Sort};
use melior::dialect::DialectRegistry;
use std::collections::HashMap;

/// The line between the parts of a test's input, each of which is a module.
const SEPARATOR: &str = "// -----";

/// All that could be made of a text.
#[derive(Default)]
pub struct Reading<'c> {
    /// `None` if a part of the text does not parse.
    pub outline: Option<Outline>,
    pub errors: Vec<Diagnostic>,
    /// The parts that verify.
    pub modules: Vec<Module<'c>>,
    /// Their named values, each with its position in [`Outline::definitions`].
    pub values: Vec<(Value, usize)>,
}

pub fn new_context() -> Context {
    let registry = DialectRegistry::new();
    melior::utility::register_all_dialects(&registry);
    loom_dialects::register_dialects(&registry);
    Context::new_with_registry(&registry, false)
}

pub fn read<'c>(context: &'c Context, text: &Text) -> Reading<'c> {
    let source = text.source();
    let (mut reading, mut outline, mut is_whole) = (Reading::default(), Outline::default(), true);
    for part in parts(&source) {
        if let Some(offset) = too_deep(&source[part.clone()]).map(|it| part.start + it) {
            let message = SPECIALIZED_NESTING.exceeded("brackets nest too deep");
            let place = text.loc(Ctx::of(context), &(offset..offset + 1));
            reading.errors.push(place.error(message));
            is_whole = false;
            continue;
        }
        // Empty lines keep the part at its place in the file.
        let lines = source[..part.start].matches('\n').count();
        let padded = "\n".repeat(lines) + &source[part.clone()];
        let (parsed, errors) = capture_diagnostics(Ctx::of(context), || {
            foreign::read_names(context, &padded, FILE)
        });
        (reading.errors).extend(errors.into_iter().map(|it| at_tokens(text, it)));
        let Some((module, found)) = parsed else {
            is_whole = false;
            continue;
        };
        let mut names = Names {
            text,
            shift: part.start - lines,
            part,
            outline: &mut outline,
            statements: HashMap::new(),
            values: Vec::new(),
        };
        names.add_all(&found);
        match Op::of_module(&module).verify() {
            Ok(()) => {
                reading.values.append(&mut names.values);
                reading.modules.push(module);
            }
            Err(errors) => reading.errors.extend(errors.0),
        }
    }
    reading.outline = is_whole.then(|| in_order(outline));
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

/// MLIR's parser recurses with no limit, and would take the server down with it.
fn too_deep(source: &str) -> Option<usize> {
    let mut depth = 0u64;
    source.bytes().position(|byte| {
        match byte {
            b'{' | b'[' | b'(' | b'<' => depth += 1,
            b'}' | b']' | b')' | b'>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > SPECIALIZED_NESTING.most
    })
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
    values: Vec<(Value, usize)>,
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

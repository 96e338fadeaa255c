//! The symbols of all inputs, and the rules that tie a name to one of them.

use super::{Input, InputRole};
use crate::symbols::is_provider;
use loom_dialects::{Diagnostic, Dialect, Field, Kind, ObjectType, Op, Text, Trait};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A position in [`Linker::symbols`].
pub(super) type Id = usize;

/// A top-level op of one input.
#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    pub op: Op,
    /// The position of its input.
    pub input: usize,
}

impl Symbol {
    pub fn name(self) -> Text {
        self.op.word(Field::SymName)
    }

    pub fn is_declaration(self) -> bool {
        self.op.has(Trait::Declaration)
    }

    /// Whether the run time supplies it, and never another module.
    pub fn is_import(self) -> bool {
        self.op.is_set(Field::ImportModule) || self.op.is(Kind::KernelEntryDecl)
    }

    pub fn is_config(self) -> bool {
        self.op.is(Kind::ConfigDecl) || self.op.is(Kind::ConfigDef)
    }

    pub fn is_test(self) -> bool {
        self.op.is_in(Dialect::Check)
    }

    /// Whether it is a definition that a library offers to other modules.
    pub fn is_export(self) -> bool {
        let is_public = self.op.is_set(Field::Public) || self.op.is(Kind::KernelDef);
        is_public && !self.is_declaration() && !self.is_test()
    }

    /// Whether its name means the same in every module.
    pub fn is_global(self) -> bool {
        self.is_export()
            || self.is_declaration()
            || self.is_config()
            || self.op.is_set(Field::Linkonce)
    }

    /// Whether a declaration in another module may bind to it, if it lies in a library. Target
    /// records and read-only data have no `public`.
    fn is_available(self) -> bool {
        self.is_global() || self.op.has(Trait::TargetRecord) || self.op.is(Kind::GlobalRodataDef)
    }
}

/// An index of the inputs. It serves any number of links, for as long as the inputs live.
pub struct Linker {
    pub(super) inputs: Vec<Input>,
    pub(super) symbols: Vec<Symbol>,
    by_name: FxHashMap<Text, SmallVec<[Id; 1]>>,
    by_module: FxHashMap<(usize, Text), Id>,
    providers: FxHashMap<Text, Vec<Id>>,
    /// The `type.decl` that stands for all those of one type.
    pub(super) object_types: FxHashMap<ObjectType, Id>,
    /// The symbols of direct inputs that stay with no reference to them.
    pub(super) retained: Vec<Id>,
}

impl Linker {
    /// The inputs must be verified modules of one context.
    pub fn new(inputs: &[Input]) -> Self {
        let mut linker = Self {
            inputs: inputs.to_vec(),
            symbols: Vec::new(),
            by_name: FxHashMap::default(),
            by_module: FxHashMap::default(),
            providers: FxHashMap::default(),
            object_types: FxHashMap::default(),
            retained: Vec::new(),
        };
        for (input, Input { module, role, .. }) in inputs.iter().enumerate() {
            for op in module.body().ops() {
                let Some(name) = op.symbol_name() else {
                    continue;
                };
                let id = linker.symbols.len();
                linker.symbols.push(Symbol { op, input });
                linker.by_name.entry(name.clone()).or_default().push(id);
                linker.by_module.insert((input, name), id);
                if is_provider(op) {
                    linker
                        .providers
                        .entry(op.word(Field::Family))
                        .or_default()
                        .push(id);
                }
                if *role == InputRole::Direct && crate::symbols::is_retained(op) {
                    linker.retained.push(id);
                }
            }
        }
        let is_type = |id: &Id| linker.symbols[*id].op.is(Kind::TypeDecl);
        let mut types = Vec::from_iter((0..linker.symbols.len()).filter(is_type));
        types.sort_by_key(|id| match linker.is_direct(*id) {
            true => (false, None),
            false => (true, Some(linker.symbols[*id].name())),
        });
        for id in types {
            let object = ObjectType::declared_by(linker.symbols[id].op);
            linker.object_types.entry(object).or_insert(id);
        }
        linker
    }

    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// Every symbol, in the order of the inputs.
    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    pub(super) fn is_direct(&self, id: Id) -> bool {
        self.inputs[self.symbols[id].input].role == InputRole::Direct
    }

    pub(super) fn named(&self, name: &str) -> impl Iterator<Item = Id> + use<'_> {
        self.by_name.get(name).into_iter().flatten().copied()
    }

    /// The symbol that `name` means in the module of `user`.
    pub(super) fn beside(&self, user: Id, name: Text) -> Option<Id> {
        self.by_module
            .get(&(self.symbols[user].input, name))
            .copied()
    }

    /// Sorts symbols in a way that the order of the inputs does not affect.
    pub(super) fn sort(&self, ids: &mut [Id]) {
        let key = |id: Id| {
            let (name, input) = (self.symbols[id].name(), self.symbols[id].input);
            (
                name,
                !self.is_direct(id),
                self.is_direct(id).then_some(input),
            )
        };
        let own_text = |id: Id| self.symbols[id].op.to_string();
        // Equal providers may call different private helpers, which only their modules show.
        let module_text = |id: Id| {
            let Symbol { op, input, .. } = self.symbols[id];
            is_provider(op).then(|| self.inputs[input].module.to_string())
        };
        ids.sort_by(|&a, &b| {
            (key(a).cmp(&key(b)))
                .then_with(|| own_text(a).cmp(&own_text(b)))
                .then_with(|| module_text(a).cmp(&module_text(b)))
        });
    }

    pub(super) fn providers(&self, family: &str) -> Vec<Id> {
        let mut providers = self.providers.get(family).cloned().unwrap_or_default();
        self.sort(&mut providers);
        providers
    }

    /// The definition that a global symbol stands for, if there is one. Libraries count only if
    /// `search_libraries`.
    pub(super) fn definition(
        &self,
        id: Id,
        search_libraries: bool,
    ) -> Result<Option<Id>, Diagnostic> {
        let wanted = self.symbols[id];
        let definitions = || {
            self.named(&wanted.name())
                .filter(|it| !self.symbols[*it].is_declaration())
        };
        // A declaration binds to a private direct definition too, and then that one is global.
        let is_declared = self.named(&wanted.name()).any(|it| {
            let symbol = self.symbols[it];
            symbol.is_declaration() && !symbol.is_import() && !symbol.op.is(Kind::TemplateDecl)
        });
        let mut found: Vec<Id> = definitions()
            .filter(|it| self.is_direct(*it) && (is_declared || self.symbols[*it].is_global()))
            .collect();
        if found.is_empty() && search_libraries {
            found.extend(definitions().filter(|it| self.symbols[*it].is_available()));
        }
        self.sort(&mut found);
        let Some((&first, others)) = found.split_first() else {
            return Ok(None);
        };
        let chosen = self.symbols[first].op;
        for other in others.iter().map(|it| self.symbols[*it].op) {
            let is_once = chosen.is_set(Field::Linkonce) && other.is_set(Field::Linkonce);
            let is_same_record = chosen.region_count() == 0
                && chosen.kind() == other.kind()
                && chosen.attributes() == other.attributes();
            if is_once {
                super::compatible::check_signature(other, chosen)?;
            } else if !is_same_record {
                let message = match self.is_direct(first) {
                    true => "is defined by more than one direct input",
                    false => "is exported by more than one library",
                };
                let error = other.error(format!("'@{}' {message}", wanted.name()));
                return Err(error.with_note(chosen.loc().span(), "the other definition is here"));
            }
        }
        Ok(Some(first))
    }

    /// The symbol that a root's name stands for.
    pub(super) fn root(&self, name: &str) -> Result<Id, Diagnostic> {
        let error = |message: String| Diagnostic::error(None, message);
        if name.is_empty() {
            return Err(error("a root's name is empty".into()));
        }
        let mut ids: Vec<Id> = self.named(name).collect();
        self.sort(&mut ids);
        if ids.iter().any(|id| self.is_direct(*id)) {
            ids.retain(|id| self.is_direct(*id));
        }
        match (
            ids.iter().find(|id| self.symbols[**id].is_global()),
            &ids[..],
        ) {
            (Some(id), _) | (None, [id]) => Ok(*id),
            (None, []) => {
                let names = Vec::from_iter(self.symbols.iter().map(|it| it.name()));
                let names = names.iter().map(Text::as_str);
                let hint = super::nearest(name, names).map(|it| format!("; did you mean '@{it}'?"));
                Err(error(format!(
                    "root symbol '@{name}' was not found{}",
                    hint.unwrap_or_default()
                )))
            }
            (None, ids) => {
                let error = error(format!(
                    "root symbol '@{name}' is private in multiple modules"
                ));
                let spans = ids.iter().map(|id| self.symbols[*id].op.loc().span());
                Err(spans.fold(error, |error, span| error.with_note(span, "one is here")))
            }
        }
    }
}

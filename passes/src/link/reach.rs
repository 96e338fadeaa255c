//! Finds the symbols that the roots reach, and what each reference is bound to.

use super::{InputRole, LinkOptions, Linker, Reason, Symbol, compatible, index::Id};
use crate::symbols::unresolved;
use crate::{
    config,
    symbols::{Reference, each_object_type, each_reference, own_references},
};
use loom_dialects::{AttrValue, Diagnostic, Diagnostics, Field, Kind, ObjectType, Text};
use rustc_hash::{FxHashMap, FxHashSet};

/// A symbol that goes into the output.
pub(super) struct Live {
    pub id: Id,
    pub reason: Reason,
    pub cause: Option<usize>,
    /// The other declarations that are bound to it.
    pub declarations: Vec<Id>,
    /// The value of a configuration symbol that has one.
    pub value: Option<AttrValue>,
    /// Whether it is a kernel whose body is left out.
    pub is_hollow: bool,
}

pub(super) struct Reach<'a> {
    pub linker: &'a Linker,
    pub options: &'a LinkOptions,
    pub live: Vec<Live>,
    /// The row of `live` that each symbol met so far stands for.
    pub rows: FxHashMap<Id, usize>,
    /// The rows of the requested roots.
    pub roots: Vec<usize>,
    /// The first row for each name that is shared by declarations alone.
    declared: FxHashMap<(Text, bool), usize>,
    /// The definition of each global name that has been looked up.
    defined: FxHashMap<Text, Option<Id>>,
    /// Each family that is applied, with the row that applies it, until its providers are live.
    applied: Vec<(Text, usize)>,
    errors: Vec<Diagnostic>,
}

/// Whether a closed program must define the symbol.
pub(super) fn needs_definition(symbol: Symbol) -> bool {
    symbol.is_declaration()
        && !symbol.is_import()
        && !symbol.is_config()
        && !symbol.op.is(Kind::TemplateDecl)
}

impl<'a> Reach<'a> {
    pub fn from_roots(linker: &'a Linker, options: &'a LinkOptions) -> Result<Self, Diagnostics> {
        let mut reach = Self {
            linker,
            options,
            live: Vec::new(),
            rows: FxHashMap::default(),
            roots: Vec::new(),
            declared: FxHashMap::default(),
            defined: FxHashMap::default(),
            applied: Vec::new(),
            errors: Vec::new(),
        };
        reach.add_roots()?;
        let mut scanned = reach.scan_from(0);
        if !options.merge {
            // What only a provider needs may be missing, since the provider may never be chosen.
            let certain = reach.live.iter().map(|it| linker.symbols[it.id]);
            let open = certain.filter(|it| !options.allow_unresolved && needs_definition(*it));
            reach.errors.extend(open.map(|it| unresolved(it.op)));
            let mut families = FxHashSet::default();
            while !reach.applied.is_empty() {
                let mut applied = std::mem::take(&mut reach.applied);
                applied.retain(|(family, _)| families.insert(family.clone()));
                for (family, row) in applied {
                    for provider in linker.providers(&family) {
                        reach.add(provider, Reason::Provider, Some(row));
                    }
                }
                scanned = reach.scan_from(scanned);
            }
        }
        Diagnostics(std::mem::take(&mut reach.errors)).into_result()?;
        Ok(reach)
    }

    fn add_roots(&mut self) -> Result<(), Diagnostic> {
        let (linker, options) = (self.linker, self.options);
        for name in &options.roots {
            let id = linker.root(name.strip_prefix('@').unwrap_or(name))?;
            let row = self.add(id, Reason::Root, None);
            self.roots.push(row);
        }
        let has_root_library = linker
            .inputs
            .iter()
            .any(|it| it.role == InputRole::RootLibrary);
        if options.merge
            || options.include_input_exports
            || options.include_input_tests
            || has_root_library
        {
            let mut from_libraries = Vec::new();
            for (id, symbol) in linker.symbols.iter().enumerate() {
                let role = linker.inputs[symbol.input].role;
                let is_wanted = match symbol.is_test() {
                    true => options.include_input_tests,
                    false => options.include_input_exports && symbol.is_export(),
                };
                match role {
                    _ if options.strip_checks && symbol.is_test() => {}
                    InputRole::Direct if options.merge => _ = self.add(id, Reason::Merge, None),
                    InputRole::Direct if is_wanted => _ = self.add(id, Reason::Root, None),
                    InputRole::RootLibrary if symbol.is_export() => from_libraries.push(id),
                    _ => {}
                }
            }
            linker.sort(&mut from_libraries);
            from_libraries
                .into_iter()
                .for_each(|id| _ = self.add(id, Reason::Root, None));
        }
        if self.live.is_empty() && !options.merge {
            return Err(Diagnostic::error(None, "the link has no roots"));
        }
        // These matter to a module that is kept, and not to one entry that is about to be compiled.
        let wants_module = options.prune_providers
            || (self.live.iter()).any(|it| linker.symbols[it.id].op.is(Kind::FuncDef));
        for id in linker
            .retained
            .iter()
            .filter(|_| wants_module && !options.merge)
        {
            self.add(*id, Reason::Root, None);
        }
        Ok(())
    }

    /// Follows the references of each row from `first` on, and returns the number of rows.
    fn scan_from(&mut self, first: usize) -> usize {
        let mut row = first;
        while let Some(live) = self.live.get(row) {
            let (id, op) = (live.id, self.linker.symbols[live.id].op);
            let is_hollow = live.is_hollow;
            let mut follow = |reference: Reference| {
                if let Some(target) = self.linker.beside(id, reference.name.clone()) {
                    self.add(target, Reason::Dependency, Some(row));
                }
                if reference.op.is(Kind::TemplateApply) {
                    self.applied.push((reference.name.clone(), row));
                }
            };
            match op.block(Field::Workload).filter(|_| is_hollow) {
                Some(workload) => {
                    own_references(op, &mut follow);
                    workload
                        .ops()
                        .for_each(|it| each_reference(it, &mut follow));
                }
                None => each_reference(op, &mut follow),
            }
            let types = &self.linker.object_types;
            if !types.is_empty() {
                each_object_type(op, &mut |object| {
                    if let Some(declaration) = types.get(&object) {
                        self.add(*declaration, Reason::Dependency, Some(row));
                    }
                });
            }
            row += 1;
        }
        row
    }

    /// Makes live what a symbol stands for, and returns its row.
    fn add(&mut self, id: Id, reason: Reason, cause: Option<usize>) -> usize {
        if let Some(row) = self.rows.get(&id) {
            return *row;
        }
        let symbols = &self.linker.symbols;
        let symbol = symbols[id];
        if self.options.strip_checks && symbol.is_test() {
            let message = format!("'@{}' is needed, and is stripped as a check", symbol.name());
            self.errors.push(symbol.op.error(message));
        }
        let definition = self.definition(id);
        let key = (symbol.name(), symbol.is_import());
        let known = match definition {
            Some(definition) => self.rows.get(&definition),
            None => self.declared.get(&key),
        };
        let row = known.copied().unwrap_or(self.live.len());
        if row == self.live.len() {
            let id = definition.unwrap_or(id);
            let is_kernel = symbols[id].op.is(Kind::KernelDef);
            let mut live = Live {
                id,
                reason,
                cause,
                declarations: Vec::new(),
                value: None,
                is_hollow: is_kernel
                    && self.options.omit_kernel_bodies
                    && reason == Reason::Dependency,
            };
            if symbols[id].is_config()
                && let Err(error) = self.bind(&mut live)
            {
                self.errors.push(error);
            }
            self.live.push(live);
            self.rows.insert(id, row);
            if definition.is_none() {
                self.declared.insert(key, row);
            }
        }
        let chosen = self.live[row].id;
        if chosen != id && !symbol.is_config() {
            let mut agreement = compatible::check(symbol.op, symbols[chosen].op);
            if self.linker.is_direct(chosen) {
                agreement = agreement
                    .and_then(|()| compatible::check_export(symbol.op, symbols[chosen].op));
            }
            match agreement {
                Ok(()) if symbol.is_declaration() => self.live[row].declarations.push(id),
                Ok(()) => {}
                Err(error) => self.errors.push(error),
            }
        }
        self.rows.insert(id, row);
        row
    }

    /// `None` where the symbol is a declaration that stays one.
    fn definition(&mut self, id: Id) -> Option<Id> {
        let linker = self.linker;
        let symbol = linker.symbols[id];
        if symbol.op.is(Kind::TypeDecl) {
            return Some(linker.object_types[&ObjectType::declared_by(symbol.op)]);
        }
        if !symbol.is_global() {
            return Some(id);
        }
        if symbol.is_import() || symbol.is_config() || symbol.op.is(Kind::TemplateDecl) {
            return None;
        }
        *self.defined.entry(symbol.name()).or_insert_with(|| {
            linker
                .definition(id, !self.options.merge)
                .unwrap_or_else(|error| {
                    self.errors.push(error);
                    // Any definition will do to go on with, and none brings an error of its own.
                    (linker.named(&symbol.name())).find(|it| !linker.symbols[*it].is_declaration())
                })
        })
    }

    /// Finds the value of a configuration symbol, and checks it against every declaration.
    fn bind(&self, live: &mut Live) -> Result<(), Diagnostic> {
        let linker = self.linker;
        let symbol = linker.symbols[live.id];
        // A library's definition serves that library, and binds no other module's declaration.
        let counts = |it: &Id| {
            let other = linker.symbols[*it];
            let is_heard = linker.is_direct(*it) || (other.is_declaration() && !self.options.merge);
            other.is_config() && (is_heard || *it == live.id)
        };
        let mut ids: Vec<Id> = linker.named(&symbol.name()).filter(counts).collect();
        linker.sort(&mut ids);
        let ops = || ids.iter().map(|it| linker.symbols[*it].op);
        ops().try_for_each(|op| compatible::check_signature(op, symbol.op))?;
        let definition = ops().find(|op| op.is(Kind::ConfigDef));
        let bound = self.options.config.get(symbol.name().as_str());
        live.value = match bound {
            Some(text) => Some(config::read(symbol.op, text)?),
            None => definition.and_then(|op| Some(op.attr(Field::Value)?.decode())),
        };
        let Some(value) = &live.value else {
            live.declarations = ids.iter().copied().filter(|it| *it != live.id).collect();
            return Ok(());
        };
        let check = |op| match bound {
            Some(_) => config::check(op, value),
            None => config::check_agreement(op, value).and_then(|()| config::check(op, value)),
        };
        (ops().try_for_each(check)).map_err(|error| match definition {
            Some(source) if bound.is_none() => {
                error.with_note(source.loc().span(), "the value is defined here")
            }
            _ => error,
        })
    }
}

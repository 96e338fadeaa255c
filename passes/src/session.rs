//! What the entries of one module share while they are specialized: the symbols, and the work that
//! is left.

use crate::edit;
use crate::{
    Decisions, Facts, Profile,
    select::Family,
    structurize,
    symbols::{self, Symbols},
    target::{Place, Target},
};
use loom_dialects::{
    Builder, Diagnostic, Diagnostics, Dialect, Field, Kind, Loc, Mapping, Module, Op, Text,
    words::Convention,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{collections::VecDeque, rc::Rc};

/// An entry to specialize.
pub(crate) struct Job {
    pub op: Op,
    pub place: Place,
    /// `None` for the entry's own.
    pub target: Option<Target>,
    pub is_launch_only: bool,
}

/// What the entries of one module share.
pub(crate) struct Session<'a> {
    pub profile: Option<&'a Profile>,
    /// The symbols as they were written. The old body of a rebuilt one lies in `attic`.
    pub symbols: Symbols,
    pub decisions: &'a mut Decisions,
    /// Whether an entry has grown too large. Finding that out takes long, so once is enough.
    pub has_overflowed: bool,
    pub module: Op,
    attic: Module<'a>,
    families: FxHashMap<Text, Rc<Family>>,
    structured: FxHashSet<Op>,
    jobs: VecDeque<Job>,
    /// The symbols that have a job under their own names.
    claimed: FxHashSet<Text>,
    /// The name of the copy of each function that stays a call, for each kind of caller.
    variants: FxHashMap<(Text, Place, Option<Target>), String>,
    /// The calls that stay in device code, by the name of the caller.
    device_calls: FxHashMap<Text, Vec<(String, Loc)>>,
    unbound: Vec<(Text, Loc)>,
    /// The providers that won or may win, where a link asks for them.
    pub winners: Option<FxHashSet<Text>>,
}

impl<'a> Session<'a> {
    pub fn new(module: &'a Op, profile: Option<&'a Profile>, decisions: &'a mut Decisions) -> Self {
        Self {
            profile,
            symbols: Symbols::of(*module),
            decisions,
            has_overflowed: false,
            module: *module,
            attic: module.scratch_sibling(),
            families: FxHashMap::default(),
            structured: FxHashSet::default(),
            jobs: VecDeque::new(),
            claimed: FxHashSet::default(),
            variants: FxHashMap::default(),
            device_calls: FxHashMap::default(),
            unbound: Vec::new(),
            winners: None,
        }
    }

    /// Queues the roots, and returns the names of all symbols that must stay.
    pub fn add_roots(&mut self, roots: &[String]) -> Result<Vec<String>, Diagnostic> {
        let names = symbols::with_retained(self.module, roots);
        let mut others = Vec::new();
        for name in &names {
            let missing =
                || Diagnostic::error(None, format!("root symbol '@{name}' was not found"));
            let op = self.symbols.get(name).ok_or_else(missing)?;
            let place = match op.kind() {
                Some(Kind::KernelDef | Kind::TemplateDef) => Place::Device,
                Some(Kind::CommandProgramDef) => Place::Program,
                Some(Kind::FuncDef) if Convention::find(op) == Some(Convention::Device) => {
                    Place::Device
                }
                Some(Kind::FuncDef) => Place::Host,
                _ => {
                    others.push(op);
                    continue;
                }
            };
            self.claim(op, place, None, false);
        }
        // A check stays as it is, and what it runs must stay correct.
        while let Some(op) = others.pop().filter(|_| self.winners.is_some()) {
            symbols::each_reference(
                op,
                &mut |reference| match self.symbols.get(&reference.name) {
                    Some(callee) if callee.is(Kind::KernelDef) => {
                        _ = self.claim(callee, Place::Device, None, false)
                    }
                    Some(callee) if callee.is(Kind::FuncDef) => {
                        _ = self.claim(callee, Place::Host, None, false)
                    }
                    Some(callee) if callee.is(Kind::CommandProgramDef) => {
                        _ = self.claim(callee, Place::Program, None, false)
                    }
                    callee => others.extend(callee.filter(|it| it.is_in(Dialect::Check))),
                },
            );
        }
        Ok(names)
    }

    /// Queues a symbol to be specialized under its own name, unless it has been.
    fn claim(
        &mut self,
        op: Op,
        place: Place,
        target: Option<Target>,
        is_launch_only: bool,
    ) -> bool {
        let name = op.word(Field::SymName);
        let is_new = self.claimed.insert(name.clone());
        if is_new {
            self.jobs.push_back(Job {
                op,
                place,
                target,
                is_launch_only,
            });
            if op.is(Kind::FuncDef) {
                self.variants
                    .insert((name.clone(), place, target), name.to_string());
            }
        }
        is_new
    }

    pub fn next_job(&mut self) -> Option<Job> {
        self.jobs.pop_front()
    }

    /// Moves the regions of an entry to a copy of it in the attic. Returns the copy, and whether it
    /// now stands for the symbol, so that later callers inline the body as it was written.
    pub fn set_aside(&mut self, entry: Op) -> (Op, bool) {
        let name = entry.word(Field::SymName);
        let attic = Builder::at_end(Op::of_module(&self.attic).body(), entry.loc());
        let source = attic.insert(Mapping::default().clone_without_regions(entry));
        (entry.regions().zip(source.regions())).for_each(|(from, to)| to.take_body(from));
        let is_original = self.symbols.get(&name) == Some(entry)
            && entry.is(Kind::FuncDef) | entry.is(Kind::CommandProgramDef);
        if is_original {
            self.symbols.by_name.insert(name, source);
            self.structured.insert(source);
        }
        (source, is_original)
    }

    /// Makes a body one block with no early exit, once.
    pub fn structurize(&mut self, symbol: Op) -> Result<(), Diagnostic> {
        match self.structured.insert(symbol) {
            true => structurize::structurize(symbol)
                .inspect(|()| edit::mark_rewritten(symbol))
                .inspect_err(|_| _ = self.structured.remove(&symbol)),
            false => Ok(()),
        }
    }

    pub fn family(&mut self, name: Text) -> Result<Option<Rc<Family>>, Diagnostic> {
        let is_new = |op: &Op| op.is(Kind::TemplateDecl) && !self.families.contains_key(&name);
        if let Some(declaration) = self.symbols.get(&name).filter(is_new) {
            let family = Family::new(declaration, &self.symbols);
            family.check_targets(self.profile, &self.symbols, self.decisions)?;
            self.families.insert(name.clone(), Rc::new(family));
        }
        Ok(self.families.get(&name).cloned())
    }

    /// Notes that an entry launches a kernel, whose launch region must then be specialized.
    pub fn launch(&mut self, name: &str) {
        if let Some(kernel) = self.symbols.get(name).filter(|it| it.is(Kind::KernelDef)) {
            self.claim(kernel, Place::Device, None, true);
        }
    }

    /// The name of the copy of `callee` that serves `call`, which stays a call.
    pub fn outline(
        &mut self,
        caller: Op,
        call: Op,
        callee: Op,
        (place, target): (Place, Target),
    ) -> String {
        let name = callee.word(Field::SymName);
        let target = (place == Place::Device).then_some(target);
        let variant = match self.variants.get(&(name.clone(), place, target)).cloned() {
            Some(variant) => variant,
            None if self.claim(callee, place, target, false) => name.to_string(),
            None => {
                let mut fresh = (1..).map(|it| format!("{name}${it}"));
                let variant = fresh
                    .find(|it| self.symbols.get(it).is_none())
                    .unwrap_or_default();
                let copy = Builder::at_end(self.module.body(), callee.loc())
                    .clone_op(callee, &mut Mapping::default());
                copy.set_attr(Field::SymName, copy.ctx().string(&variant));
                [Field::Public, Field::Export, Field::ExportOptions]
                    .into_iter()
                    .for_each(|it| copy.remove_attr(it));
                self.symbols.by_name.insert(copy.word(Field::SymName), copy);
                self.claim(copy, place, target, false);
                self.variants.insert((name, place, target), variant.clone());
                variant
            }
        };
        if place == Place::Device {
            let calls = self
                .device_calls
                .entry(caller.word(Field::SymName))
                .or_default();
            calls.push((variant.clone(), call.loc()));
        }
        variant
    }

    /// Notes providers that won a site, or that may yet win one in a caller of this kind.
    pub fn note_winners(&mut self, providers: &[Op], undecided_in: Option<(Place, Target)>) {
        let Some(winners) = &mut self.winners else {
            return;
        };
        winners.extend(providers.iter().map(|it| it.word(Field::SymName)));
        let Some((place, target)) = undecided_in else {
            return;
        };
        // What such a provider applies in turn may win too.
        for provider in providers.iter().filter(|it| it.is(Kind::TemplateDef)) {
            let key = (provider.word(Field::SymName), place, Some(target));
            if self.variants.insert(key, String::new()).is_none() {
                let attic = Builder::at_end(Op::of_module(&self.attic).body(), provider.loc());
                let op = attic.clone_op(*provider, &mut Mapping::default());
                self.jobs.push_back(Job {
                    op,
                    place,
                    target: Some(target),
                    is_launch_only: false,
                });
            }
        }
    }

    pub fn has_unbound(&self) -> bool {
        !self.unbound.is_empty()
    }

    pub fn note_unbound(&mut self, name: Text, at: Loc) {
        if self.unbound.iter().all(|it| it.0 != name) {
            self.unbound.push((name, at));
        }
    }

    pub fn check_bound(&self) -> Result<(), Diagnostics> {
        let total = self.unbound.len();
        let errors = self.unbound.iter().map(|(name, at)| {
            at.error(format!("unresolved config '@{name}' remains for final compilation ({total} unresolved in total)"))
                .with_note(None, format!("bind it with `--config={name}=VALUE` or a `config.def`"))
        });
        Diagnostics(errors.collect()).into_result()
    }

    /// A device has no stack of unknown depth. Peels off the functions that call no other one.
    pub fn device_recursion(&mut self) -> Option<Diagnostic> {
        let mut calls = std::mem::take(&mut self.device_calls);
        loop {
            let callers: FxHashSet<Text> = calls.keys().cloned().collect();
            calls.retain(|_, made| {
                made.retain(|it| callers.contains(it.0.as_str()));
                !made.is_empty()
            });
            if calls.len() == callers.len() {
                break;
            }
        }
        // Every caller that is left leads into a cycle, and a long enough walk ends on one.
        let first = calls.keys().min().map(|name| &calls[name][0]);
        let (name, at) = std::iter::successors(first, |it| calls.get(it.0.as_str())?.first())
            .nth(calls.len())?;
        Some(at.error(format!(
            "'@{name}' is recursive, which device code may not be"
        )))
    }
}

impl Job {
    pub fn facts(&self) -> Facts {
        Facts::with_geometry(
            self.op,
            self.target.map(|it| it.geometry).unwrap_or_default(),
        )
    }
}

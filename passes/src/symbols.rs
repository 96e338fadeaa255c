//! References between symbols, and the removal of what the roots do not reach.

use loom_dialects::{
    Diagnostic, Field, Kind, ObjectType, Op, Text, ops::AttrShape, words::Convention,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// One attribute that names a symbol.
#[derive(Clone)]
pub(crate) struct Reference {
    pub op: Op,
    pub field: Field,
    pub name: Text,
}

/// Visits each reference in an op and in all that it holds.
pub(crate) fn each_reference(root: Op, visit: &mut impl FnMut(Reference)) {
    root.walk(&mut |op| own_references(op, visit));
}

/// Visits the references in the attributes of this op alone.
pub(crate) fn own_references(op: Op, visit: &mut impl FnMut(Reference)) {
    let attributes = op.kind().map_or(&[][..], |kind| kind.def().attributes);
    for def in attributes.iter().filter(|it| it.shape == AttrShape::Symbol) {
        if let Some(name) = op.text(def.field) {
            let field = def.field;
            visit(Reference { op, field, name });
        }
    }
}

/// Visits the host's type behind each handle that an op defines, or any op in it.
pub(crate) fn each_object_type(root: Op, visit: &mut impl FnMut(ObjectType)) {
    root.walk(&mut |op| {
        let types = op.own_values().into_iter().map(|it| it.ty());
        types.filter_map(|it| it.object()).for_each(&mut *visit);
    });
}

pub(crate) fn is_provider(op: Op) -> bool {
    op.is(Kind::TemplateDef) || op.is(Kind::TemplateUkernel)
}

/// Whether the symbol is kept for its own sake: see `retain`, `initializer` and `deinitializer`.
pub(crate) fn is_retained(op: Op) -> bool {
    op.is_set(Field::Retain)
        || matches!(
            Convention::find(op),
            Some(Convention::Initializer | Convention::Deinitializer)
        )
}

/// The error for a declaration that is needed and that nothing defines.
pub(crate) fn unresolved(declaration: Op) -> Diagnostic {
    let name = declaration.symbol_name().unwrap_or_default();
    let error = declaration.error(format!("unresolved exact declaration '@{name}'"));
    match declaration.is(Kind::PipelineDecl) {
        true => error.with_note(None, format!("it is {A_PIPELINE}")),
        false => error,
    }
}

pub(crate) const A_PIPELINE: &str =
    "a pipeline for the XDNA NPU, which this compiler has no back end for";

/// The symbols of a module by name, and the providers of each family.
#[derive(Default)]
pub(crate) struct Symbols {
    pub by_name: FxHashMap<Text, Op>,
    pub providers: FxHashMap<Text, Vec<Op>>,
}

impl Symbols {
    pub fn of(module: Op) -> Self {
        let mut symbols = Self::default();
        for op in module.body().ops() {
            symbols
                .by_name
                .extend(op.symbol_name().map(|name| (name, op)));
            if is_provider(op) {
                let family = op.word(Field::Family);
                symbols.providers.entry(family).or_default().push(op);
            }
        }
        symbols
    }

    pub fn get(&self, name: &str) -> Option<Op> {
        self.by_name.get(name).copied()
    }

    /// Visits each op in `root`, and in each function and provider that it may reach.
    pub fn walk_reached(&self, root: Op, visit: &mut impl FnMut(Op)) {
        let (mut pending, mut seen) = (vec![root], FxHashSet::default());
        while let Some(next) = pending.pop() {
            next.walk(&mut |op| {
                visit(op);
                own_references(op, &mut |reference| {
                    let providers = self.providers.get(&reference.name);
                    let providers = providers.filter(|_| op.is(Kind::TemplateApply));
                    let reached = providers.into_iter().flatten().copied();
                    let reached = reached.chain(self.get(&reference.name));
                    pending.extend(reached.filter(|it| seen.insert(*it)));
                });
            });
        }
    }
}

/// `roots` without their `@`. If a function is among them, so are the functions that are retained.
pub(crate) fn with_retained(module: Op, roots: &[String]) -> Vec<String> {
    let names = roots.iter().map(|it| it.strip_prefix('@').unwrap_or(it));
    let mut names = Vec::from_iter(names.map(String::from));
    let functions = || module.body().ops().filter(|op| op.is(Kind::FuncDef));
    let named = FxHashSet::from_iter(names.iter().map(String::as_str));
    if functions().any(|it| named.contains(it.word(Field::SymName).as_str())) {
        let retained = functions().filter(|it| is_retained(*it));
        names.extend(retained.map(|it| it.word(Field::SymName).into()));
    }
    names
}

/// Erases the symbols that neither `roots` nor the attributes of other dialects reach.
pub(crate) fn prune(module: Op, roots: &[String], may_win: impl Fn(Op) -> bool) {
    let foreign = module.foreign_references().into_iter();
    let roots = roots.iter().cloned().chain(foreign.map(|it| it.1.into()));
    keep_reached(module, &Vec::from_iter(roots), may_win);
}

/// Erases the Loom symbols that `roots` do not reach. An application reaches the providers of its
/// family that `may_win` accepts. The ops of other dialects stay, and so does what Loom ops in them name.
pub(crate) fn keep_reached(module: Op, roots: &[String], may_win: impl Fn(Op) -> bool) {
    let mut symbols = Symbols::of(module);
    let mut pending: Vec<Op> = roots.iter().filter_map(|name| symbols.get(name)).collect();
    pending.extend(module.body().ops().filter(|op| op.kind().is_none()));
    let mut reached = FxHashSet::default();
    while let Some(symbol) = pending.pop() {
        if !reached.insert(symbol) {
            continue;
        }
        each_reference(symbol, &mut |reference| {
            pending.extend(symbols.get(&reference.name));
            if reference.op.is(Kind::TemplateApply) {
                let providers = symbols.providers.remove(&reference.name);
                pending.extend(providers.into_iter().flatten().filter(|it| may_win(*it)));
            }
        });
    }
    let types = || module.body().ops().filter(|it| it.is(Kind::TypeDecl));
    if types().next().is_some() {
        let mut used = FxHashSet::default();
        for symbol in &reached {
            each_object_type(*symbol, &mut |it| _ = used.insert(it));
        }
        reached.extend(types().filter(|it| used.contains(&ObjectType::declared_by(*it))));
    }
    for op in module.body().ops() {
        if op.symbol_name().is_some() && !reached.contains(&op) {
            op.erase();
        }
    }
}

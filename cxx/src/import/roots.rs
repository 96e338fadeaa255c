//! Which functions a unit exports.

use super::{Imported, Importer};
use crate::{
    Unit,
    ast::{Constant, DeclId, Declarations},
    parse::INSTANCE_PREFIX,
    source::symbol_of,
};
use loom_dialects::{Diagnostic, Diagnostics, Op};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
struct Roots {
    required: Vec<DeclId>,
    /// These are exported only if they can be imported.
    optional: Vec<DeclId>,
    /// The unit or the tool names them, so that the other kernels are left out.
    are_chosen: bool,
}

impl Importer<'_> {
    /// The functions that the unit defines, apart from methods.
    fn definitions(&self) -> Vec<DeclId> {
        let mut seen = FxHashSet::default();
        let all = self.ast.top_level.iter().copied().filter(|it| {
            let decl = &self.ast[*it];
            decl.qualified.is_some() && decl.body.is_some() && !decl.has_this && seen.insert(*it)
        });
        all.collect()
    }

    /// The function that the root with this number among the unit's instances names.
    fn instance(&self, index: usize) -> Option<DeclId> {
        let name = format!("{INSTANCE_PREFIX}{index}");
        let pointer = self
            .ast
            .top_level
            .iter()
            .rfind(|it| self.ast[**it].name == name)?;
        match self.ast[*pointer].value {
            Some(Constant::Function(function)) => self.ast[function].body.map(|_| function),
            _ => None,
        }
    }

    /// The functions that the unit's `roots` name, and the instances that a tool wants.
    fn named_roots(&mut self, unit: &Unit, all: &[DeclId]) -> Imported<Vec<DeclId>> {
        let undefined = |this: &Self, name: &str| {
            this.error(format!("the root '{name}' is not defined in this unit"))
        };
        let (instances, mut named) = (unit.instances(), Vec::new());
        for (index, name) in instances.iter().enumerate() {
            let id = self.instance(index).ok_or_else(|| undefined(self, name))?;
            self.export(id, Some(name))?;
            named.push(id);
        }
        for name in (unit.source.roots.iter()).filter(|it| !instances.contains(&it.as_str())) {
            let is_named = |it: &&DeclId| self.ast[**it].qualified.as_ref() == Some(name);
            let before = named.len();
            named.extend(all.iter().filter(is_named));
            if named.len() == before {
                return Err(undefined(self, name));
            }
        }
        Ok(named)
    }

    fn roots(&mut self, unit: &Unit) -> Imported<Roots> {
        let (all, mut roots) = (self.definitions(), Roots::default());
        roots.required = self.named_roots(unit, &all)?;
        let wanted = FxHashSet::from_iter(unit.wanted.iter().map(|it| symbol_of(it)));
        let is_wanted = |id: &DeclId| {
            let name = self.plain_name(*id);
            self.ast[*id].has("kernel") && name.is_ok_and(|it| wanted.contains(&symbol_of(&it)))
        };
        let has_chosen = unit.is_hip() && all.iter().any(is_wanted);
        roots.are_chosen = has_chosen || !unit.source.roots.is_empty();
        let named = roots.required.clone();
        for &id in all.iter().filter(|it| !named.contains(it)) {
            let decl = &self.ast[id];
            let is_helper = ["device", "inline", "force_inline"]
                .iter()
                .any(|it| decl.has(it));
            if decl.has("template_def") {
                roots.required.push(id);
            } else if !unit.source.roots.is_empty()
                || has_chosen && decl.has("kernel") && !is_wanted(&id)
            {
                continue;
            } else if decl.has("kernel")
                || decl.has("symbol")
                || decl.is_visible && !is_helper && !unit.is_hip()
            {
                roots.required.push(id);
            } else if decl.is_visible && (is_helper || !unit.is_cu()) {
                roots.optional.push(id);
            }
        }
        // Overloaded helpers share one name, so none of them is exported.
        let mut uses = FxHashMap::<_, usize>::default();
        all.iter()
            .for_each(|it| *uses.entry(&self.ast[*it].qualified).or_default() += 1);
        roots
            .optional
            .retain(|it| uses[&self.ast[*it].qualified] == 1);
        Ok(roots)
    }

    /// Imports a function and all that it calls, or else leaves the module as it was.
    fn try_import(&mut self, id: DeclId) -> Diagnostics {
        let symbols = self.symbols.clone();
        let before = FxHashSet::from_iter(self.module.body().ops());
        let errors = self.import_reached(id);
        if !errors.0.is_empty() {
            self.symbols = symbols;
            let added = Vec::from_iter(self.module.body().ops().filter(|it| !before.contains(it)));
            added.into_iter().for_each(Op::discard);
        }
        errors
    }

    /// The errors of some of the declarations that were left out.
    fn left_out(&self, counts: impl Fn(&Declarations) -> bool) -> Diagnostics {
        let counted = self.ast.left_out.iter().filter(|it| counts(it.0));
        Diagnostics(counted.flat_map(|it| it.1.clone()).collect())
    }

    /// Why a HIP file gives nothing. `refusals` are the errors of its optional functions.
    fn explain_emptiness(&self, refusals: Vec<Diagnostic>) -> Vec<Diagnostic> {
        let Some((name, at)) = self.ast.kernel_templates.first() else {
            return [self.left_out(|_| true).0, refusals].concat();
        };
        let message = format!(
            "the unit's kernels are templates; name an instance, as in --root='{name}<...>'"
        );
        vec![self.error_at(*at, message)]
    }

    /// An error, or all those of the body that it is the first of.
    fn with_its_kin(&self, error: Diagnostic) -> Vec<Diagnostic> {
        let kin = self
            .ast
            .unread
            .values()
            .find(|it| it.first() == Some(&error));
        kin.cloned().unwrap_or(vec![error])
    }

    pub(super) fn import_roots(&mut self, unit: &Unit) -> Result<(), Diagnostics> {
        let asked = unit.source.roots.iter().chain(&unit.wanted);
        let asked = Vec::from_iter(asked.map(|it| symbol_of(it)));
        let is_asked = |name: &String| asked.iter().any(|it| it.rsplit('.').next() == Some(name));
        (self.left_out(|it| it.names.iter().any(is_asked))).into_result()?;
        let Roots {
            required,
            optional,
            are_chosen,
        } = self.roots(unit)?;
        self.left_out(|it| it.has_kernel && !are_chosen)
            .into_result()?;
        (required.iter().chain(&optional)).try_for_each(|it| self.export(*it, None))?;
        let (mut errors, mut refusals) = (Vec::new(), Vec::new());
        for &id in &self.ast.top_level {
            if self.ast[id].has("config") {
                errors.extend(self.define_config(id).err());
            }
        }
        for id in required {
            errors.extend(self.import_reached(id).0);
        }
        for id in optional {
            refusals.extend(self.try_import(id).0);
        }
        if unit.is_hip() && errors.is_empty() && self.module.body().first().is_none() {
            errors = self.explain_emptiness(refusals);
        }
        Diagnostics(
            errors
                .into_iter()
                .flat_map(|it| self.with_its_kin(it))
                .collect(),
        )
        .into_result()
    }
}

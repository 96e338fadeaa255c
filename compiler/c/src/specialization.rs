//! Target specializations: the rows that give each root of a module its target.

use crate::{
    abi::*,
    foreign::{extension, required, slice, text},
    status::{Result, Status, refuse_if},
};
use loom_compiler::{Compiler, Specialization};
use std::ffi::c_void;

/// Roots, and the one target that they are for.
#[derive(Clone)]
pub struct Targeted {
    pub compiler: Compiler,
    /// Without `@`.
    pub roots: Vec<String>,
}

impl Targeted {
    /// `None` if the chain has no row.
    pub unsafe fn read(next: *const c_void) -> Result<Option<Self>> {
        let Some(options) = extension::<loomc_target_specialization_options_t>(next)? else {
            return Ok(None);
        };
        let has_bindings = options.target_binding_count > 0;
        refuse_if(has_bindings, "the binding of a target.decl to a profile")?;
        let (mut compiler, mut roots) = (None, Vec::new());
        for row in slice(options.specializations, options.specialization_count)? {
            let profile = row.target_profile.cast::<Compiler>().as_ref();
            let profile = required(profile, "the target profile of a specialization")?;
            let differs = *compiler.get_or_insert(profile) != profile;
            refuse_if(differs, "several targets in one module")?;
            roots.push(text(row.function_symbol)?);
        }
        Ok(compiler.map(|compiler| Self {
            compiler: compiler.clone(),
            roots: bare(&roots),
        }))
    }

    /// Checks that the rows name all the `roots` of a module, and nothing else.
    pub fn check_covers(&self, roots: &[String]) -> Result<()> {
        let roots = bare(roots);
        if let Some(other) = self.roots.iter().find(|it| !roots.contains(it)) {
            let message = format!("'@{other}' is given a target, and is no root of the module");
            return Err(Status::new(LOOMC_STATUS_NOT_FOUND, message));
        }
        match roots.iter().find(|it| !self.roots.contains(it)) {
            Some(root) => Err(Status::unimplemented(format!(
                "a root with no target specialization, as '@{root}' is"
            ))),
            None => Ok(()),
        }
    }
}

fn bare(symbols: &[impl AsRef<str>]) -> Vec<String> {
    Specialization::for_symbols(symbols).symbols().into()
}

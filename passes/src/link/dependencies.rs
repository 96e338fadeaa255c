//! Says where the definition of each thing that the direct inputs declare comes from.

use super::{Linker, Symbol, compatible, reach::needs_definition};
use loom_dialects::Diagnostic;
use rustc_hash::FxHashSet;

#[derive(Clone, Debug)]
pub struct Dependency {
    pub declaration: Symbol,
    /// The position of the input that defines it, if one does. It is an error if definitions
    /// compete, or the only one does not match.
    pub supplier: Result<Option<usize>, Diagnostic>,
}

impl Linker {
    /// The exact declarations of the direct inputs, one for each name.
    pub fn dependencies(&self) -> Vec<Dependency> {
        let mut seen = FxHashSet::default();
        (self.symbols.iter().copied().enumerate())
            .filter(|(id, it)| {
                self.is_direct(*id) && needs_definition(*it) && seen.insert(it.name())
            })
            .map(|(id, declaration)| Dependency {
                declaration,
                supplier: self.supplier(id),
            })
            .collect()
    }

    fn supplier(&self, declaration: usize) -> Result<Option<usize>, Diagnostic> {
        let Some(definition) = self.definition(declaration, true)? else {
            return Ok(None);
        };
        let Symbol { op, input, .. } = self.symbols[definition];
        compatible::check(self.symbols[declaration].op, op)?;
        Ok(Some(input))
    }
}

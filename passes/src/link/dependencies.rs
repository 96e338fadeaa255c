//! Says where the definition of each thing that the direct inputs declare comes from.

use super::{InputRole, Linker, Symbol, compatible, reach::needs_definition};
use loom_dialects::Diagnostic;
use rustc_hash::FxHashSet;

#[derive(Clone, Debug)]
pub enum Supply {
    /// A direct input defines it. Each case with a number holds the position of an input.
    Local(usize),
    Direct(usize),
    /// Only a library that is not a declared dependency defines it.
    Transitive(usize),
    Missing,
    /// Definitions compete, or the only one does not match.
    Invalid(Diagnostic),
}

#[derive(Clone, Debug)]
pub struct Dependency {
    pub declaration: Symbol,
    pub supply: Supply,
}

impl Linker {
    /// The exact declarations of the direct inputs, one for each name.
    pub fn dependencies(&self) -> Vec<Dependency> {
        let mut seen = FxHashSet::default();
        (self.symbols.iter().copied().enumerate())
            .filter(|(id, it)| self.is_direct(*id) && needs_definition(*it) && seen.insert(it.name))
            .map(|(id, declaration)| Dependency {
                declaration,
                supply: self.supply(id).unwrap_or_else(Supply::Invalid),
            })
            .collect()
    }

    fn supply(&self, declaration: usize) -> Result<Supply, Diagnostic> {
        let Some(definition) = self.definition(declaration, true)? else {
            return Ok(Supply::Missing);
        };
        let Symbol { op, input, .. } = self.symbols[definition];
        compatible::check(self.symbols[declaration].op, op)?;
        Ok(match self.inputs[input].role {
            InputRole::Direct => Supply::Local(input),
            InputRole::Library | InputRole::RootLibrary => Supply::Direct(input),
            InputRole::TransitiveLibrary => Supply::Transitive(input),
        })
    }
}

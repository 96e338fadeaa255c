//! What the parser finds out about each name of a value, kept only if an editor asks.

use loom_dialects::{Ty, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// A name is known by its address, as it is a slice of the text.
pub fn address(name: &str) -> usize {
    name.as_ptr().addr()
}

#[derive(Default)]
pub struct Trail {
    /// The first token of each op, label and alias.
    pub starts: FxHashSet<usize>,
    /// The address of the definition for each name. A definition has its own.
    pub links: FxHashMap<usize, usize>,
    pub types: FxHashMap<usize, String>,
    /// The values that are in the module, in the order of their making.
    pub values: Vec<(usize, Value)>,
    /// The names that stand-ins were made for, which the op being read will define.
    waiting: Vec<(usize, Value)>,
}

impl Trail {
    /// Returns what [`Self::abandon`] needs.
    pub fn begin(&mut self, token: &str) -> usize {
        self.starts.insert(address(token));
        self.values.len()
    }

    pub fn link(&mut self, name: &str, definition: &str) {
        self.links.insert(address(name), address(definition));
    }

    pub fn define(&mut self, name: &str, value: Option<&(Value, Ty)>) {
        self.link(name, name);
        if let Some((value, ty)) = value {
            self.types.insert(address(name), ty.to_string());
            self.values.push((address(name), *value));
        }
    }

    pub fn wait(&mut self, name: &str, stand_in: Value) {
        self.waiting.push((address(name), stand_in));
    }

    pub fn resolve(&mut self, stand_in: Value, definition: &str) {
        let names = self.waiting.extract_if(.., |it| it.1 == stand_in);
        self.links
            .extend(names.map(|it| (it.0, address(definition))));
    }

    /// Forgets what belonged to an op that failed, before which there were `count` values.
    pub fn abandon(&mut self, count: usize) {
        self.values.truncate(count);
        self.waiting.clear();
    }
}

//! Chooses the names of values.
//!
//! A value keeps its name unless its region already has one like it. It may hide an outer name, as
//! in the source. If the hidden value then turns out to be needed, the one that hides it is marked
//! for a suffix and the symbol is printed again.

use crate::lexer::is_part;
use loom_dialects::{Block, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

#[derive(Default)]
pub struct Names {
    /// The values so far, whose count numbers the next one.
    pub count: usize,
    chosen: FxHashMap<Value, Rc<str>>,
    /// A name's value, and the position of its binding.
    visible: FxHashMap<Rc<str>, (Value, usize)>,
    bindings: Vec<Binding>,
    region_start: usize,
    suffixed: FxHashSet<Value>,
    has_conflict: bool,
}

struct Binding {
    name: Rc<str>,
    hidden: Option<(Value, usize)>,
}

impl Names {
    /// Ends a symbol. False if it must be printed again.
    pub fn settle(&mut self) -> bool {
        self.close(0);
        self.chosen = FxHashMap::default();
        if !self.has_conflict {
            self.suffixed.clear();
        }
        !std::mem::take(&mut self.has_conflict)
    }

    /// Starts a region. Returns what [`Self::close`] needs.
    pub fn open(&mut self) -> usize {
        std::mem::replace(&mut self.region_start, self.bindings.len())
    }

    pub fn close(&mut self, outer_start: usize) {
        for Binding { name, hidden } in self.bindings.drain(self.region_start..).rev() {
            match hidden {
                Some(hidden) => self.visible.insert(name, hidden),
                None => self.visible.remove(&name),
            };
        }
        self.region_start = outer_start;
    }

    pub fn bind(&mut self, value: Value) {
        let name = self.definition(value);
        let hidden = (self.visible).insert(name.clone(), (value, self.bindings.len()));
        self.bindings.push(Binding { name, hidden });
    }

    /// Names values that are defined together. `first_rival` is the position of the first binding
    /// that shares their region.
    fn pick(&mut self, values: impl Iterator<Item = (Value, Option<String>)>, first_rival: usize) {
        let mut siblings: Vec<Rc<str>> = Vec::new();
        for (value, written) in values {
            let is_taken = |name: &str, first: usize| {
                self.visible.get(name).is_some_and(|it| it.1 >= first)
                    || siblings.iter().any(|it| **it == *name)
            };
            let name = match written.filter(|it| !it.is_empty() && it.bytes().all(is_part)) {
                Some(name) if !is_taken(&name, first_rival) && !self.suffixed.contains(&value) => {
                    name
                }
                written => {
                    let mut name = written.map_or_else(String::new, |it| it + "$");
                    name += &self.count.to_string();
                    while is_taken(&name, 0) {
                        name += "$1";
                    }
                    name
                }
            };
            self.count += 1;
            let name = Rc::<str>::from(name);
            self.chosen.insert(value, name.clone());
            siblings.push(name);
        }
    }

    pub fn pick_results(&mut self, op: Op, written: &[String]) {
        let named = op.results().enumerate();
        let named = named.map(|(position, value)| (value, written.get(position).cloned()));
        self.pick(named, self.region_start);
    }

    /// Names the arguments of a later block of the current region.
    pub fn pick_arguments(&mut self, block: Block) {
        let named = block.arguments().map(|value| (value, value.name()));
        self.pick(named, self.region_start);
    }

    /// Names the parameters of a region that has not been opened yet.
    pub fn pick_params(&mut self, values: impl Iterator<Item = Value>) {
        self.pick(values.map(|value| (value, value.name())), usize::MAX);
    }

    /// Names the arguments of an entry block, unless its op has done so.
    pub fn pick_missing(&mut self, block: Block) {
        if (block.arguments()).any(|value| !self.chosen.contains_key(&value)) {
            self.pick_params(block.arguments());
        }
    }

    /// Gives a suffix to every one of the values whose name another has too, as upstream does with
    /// the two parameter lists of a kernel's declaration.
    pub fn suffix_duplicates(&mut self, values: &[Value]) {
        let mut first = FxHashMap::default();
        for &value in values {
            if let Some(earlier) = value.name().and_then(|name| first.insert(name, value)) {
                self.suffixed.extend([earlier, value]);
            }
        }
    }

    /// The name where the value is defined. A value from outside what is printed gets one here.
    pub fn definition(&mut self, value: Value) -> Rc<str> {
        if let Some(name) = self.chosen.get(&value) {
            return name.clone();
        }
        self.pick_params([value].into_iter());
        self.chosen[&value].clone()
    }

    /// The name where the value is used.
    pub fn usage(&mut self, value: Value) -> Rc<str> {
        let name = self.definition(value);
        if let Some(&(seen, _)) = self.visible.get(&name)
            && seen != value
        {
            self.has_conflict |= self.suffixed.insert(seen);
        }
        name
    }
}

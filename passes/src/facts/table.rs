//! The fact of each value. Facts are large, so a hash table of them would be mostly empty space,
//! and would move them all each time it grew.

use super::Fact;
use loom_dialects::Value;
use rustc_hash::FxHashMap;
use std::ops::Index;

#[derive(Default)]
pub(super) struct Table {
    places: FxHashMap<Value, usize>,
    facts: Vec<Fact>,
}

impl Table {
    pub fn get(&self, value: &Value) -> Option<&Fact> {
        Some(&self.facts[*self.places.get(value)?])
    }

    /// Returns the fact that the value had.
    pub fn insert(&mut self, value: Value, fact: Fact) -> Option<Fact> {
        let place = *self.places.entry(value).or_insert(self.facts.len());
        match self.facts.get_mut(place) {
            Some(old) => Some(std::mem::replace(old, fact)),
            None => {
                self.facts.push(fact);
                None
            }
        }
    }
}

impl Index<&Value> for Table {
    type Output = Fact;

    fn index(&self, value: &Value) -> &Fact {
        &self.facts[self.places[value]]
    }
}

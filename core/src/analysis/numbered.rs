//! Numbers distinct values in order of appearance.

use std::hash::Hash;
use std::ops::Index;

use hashbrown::HashMap;

pub(crate) struct Numbered<T> {
    pub values: Vec<T>,
    ids: HashMap<T, u32>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { values: Vec::new(), ids: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    pub fn number(&mut self, value: T) -> u32 {
        *self.ids.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }

    pub fn find(&self, value: &T) -> Option<u32> {
        self.ids.get(value).copied()
    }
}

impl<T> Index<u32> for Numbered<T> {
    type Output = T;

    fn index(&self, number: u32) -> &T {
        &self.values[number as usize]
    }
}

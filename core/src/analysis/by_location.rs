//! A few values for each location, such as one for each of its frames, in one array.

use std::ops::{Index, Range};

use crate::load::LocationId;

pub(crate) struct ByLocation<T> {
    pub values: Vec<T>,
    /// Where each location's values start, and where the last one's end.
    starts: Vec<u32>,
}

impl<T> Default for ByLocation<T> {
    fn default() -> Self {
        Self { values: Vec::new(), starts: vec![0] }
    }
}

impl<T> ByLocation<T> {
    /// Adds those of the next location.
    pub fn push(&mut self, values: impl IntoIterator<Item = T>) {
        self.values.extend(values);
        self.starts.push(self.values.len() as u32);
    }

    #[inline]
    pub fn range(&self, LocationId(location): LocationId) -> Range<u32> {
        self.starts[location as usize]..self.starts[location as usize + 1]
    }
}

impl<T> Index<LocationId> for ByLocation<T> {
    type Output = [T];

    #[inline]
    fn index(&self, location: LocationId) -> &[T] {
        let Range { start, end } = self.range(location);
        &self.values[start as usize..end as usize]
    }
}

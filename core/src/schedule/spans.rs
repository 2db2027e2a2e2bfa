//! Sets of times.

/// Disjoint spans, in order.
#[derive(Default)]
pub(crate) struct Spans(Vec<(u64, u64)>);

impl Spans {
    /// Adds a span that ends no earlier than those before.
    pub fn add(&mut self, mut start: u64, mut end: u64) {
        while let Some(last) = self.0.pop_if(|last| last.1 >= start) {
            (start, end) = (start.min(last.0), end.max(last.1));
        }
        self.0.push((start, end));
    }

    /// Whether one holds `time`, with both its ends.
    pub fn contains(&self, time: u64) -> bool {
        self.0.get(self.0.partition_point(|span| span.1 < time)).is_some_and(|span| span.0 <= time)
    }

    /// Their parts between `start` and `end`.
    pub fn within(&self, start: u64, end: u64) -> impl Iterator<Item = (u64, u64)> {
        let later = &self.0[self.0.partition_point(|span| span.1 <= start)..];
        later
            .iter()
            .take_while(move |span| span.0 < end)
            .map(move |span| (span.0.max(start), span.1.min(end)))
    }
}

impl FromIterator<(u64, u64)> for Spans {
    fn from_iter<I: IntoIterator<Item = (u64, u64)>>(spans: I) -> Self {
        let (mut sorted, mut all) = (Vec::from_iter(spans), Self::default());
        sorted.sort_unstable_by_key(|(_, end)| *end);
        sorted.into_iter().for_each(|(start, end)| all.add(start, end));
        all
    }
}

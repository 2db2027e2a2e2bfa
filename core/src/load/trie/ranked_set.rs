//! Sets of small numbers, at two bits for each number.

/// A set of numbers that tells at once how many of them precede one.
#[derive(Clone, Debug, Default)]
pub(crate) struct RankedSet {
    /// For each 32 numbers: which are in the set, and how many smaller ones are.
    words: Vec<(u32, u32)>,
    count: u32,
}

impl RankedSet {
    /// The set of `members`, which are at most `largest`.
    pub fn of(largest: u32, members: impl Iterator<Item = u32>) -> Self {
        let mut words = vec![(0_u32, 0); largest as usize / 32 + 1];
        members.for_each(|member| words[member as usize / 32].0 |= 1 << (member % 32));
        let mut count = 0;
        for (bits, before) in &mut words {
            *before = count;
            count += bits.count_ones();
        }
        Self { words, count }
    }

    /// Adds a number that is larger than all members.
    #[inline]
    pub fn push(&mut self, number: u32) {
        let word = number as usize / 32;
        if self.words.len() <= word {
            self.words.resize(word + 1, (0, self.count));
        }
        self.words[word].0 |= 1 << (number % 32);
        self.count += 1;
    }

    #[inline]
    pub fn contains(&self, number: u32) -> bool {
        self.words.get(number as usize / 32).is_some_and(|(bits, _)| bits >> (number % 32) & 1 == 1)
    }

    /// How many members are at most `number`.
    #[inline]
    pub fn count_to(&self, number: u32) -> usize {
        let (bits, before) =
            self.words.get(number as usize / 32).copied().unwrap_or((0, self.count));
        (before + (bits << (31 - number % 32)).count_ones()) as usize
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        (0_u32..).zip(&self.words).flat_map(|(word, (bits, _))| {
            let without_lowest = |bits: &u32| Some(bits & bits.wrapping_sub(1));
            let rests = std::iter::successors(Some(*bits), without_lowest);
            rests.take_while(|bits| *bits != 0).map(move |bits| 32 * word + bits.trailing_zeros())
        })
    }
}

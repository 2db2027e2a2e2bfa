//! The order in which to run the things that are compared.

/// `rounds` rounds, each of which holds every side (`0..sides`) once, in shuffled order.
///
/// A machine's speed drifts, so the sides take turns; and what runs first may find a colder cache,
/// so the turns are shuffled.
pub fn schedule(sides: usize, rounds: usize, seed: u64) -> impl Iterator<Item = usize> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..rounds).flat_map(move |_| {
        let mut round: Vec<usize> = (0..sides).collect();
        random.shuffle(&mut round);
        round
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn sides_take_shuffled_turns() {
        let order: Vec<_> = super::schedule(2, 200, 1).collect();
        assert!(order.len() == 400 && order.chunks(2).all(|round| round[0] + round[1] == 1));
        let old_first = order.chunks(2).filter(|round| round[0] == 0).count();
        assert!((70..130).contains(&old_first), "{old_first}");
    }
}

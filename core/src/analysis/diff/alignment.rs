//! Pairs two ascending lists of positions, such as lines, after an edit has shifted some of them.

use hashbrown::HashMap;

/// Longer lists than this are not aligned, since the work grows with the product of their lengths.
const MAX_CELLS: usize = 1 << 20;

/// The pairs of indices, in order, with the highest sum of `likeness`, less `shift_cost` for each
/// place where the distance between partners changes. `None` if the lists are too long.
pub fn align(
    old: &[u64],
    new: &[u64],
    shift_cost: f64,
    likeness: impl Fn(usize, usize) -> Option<f64>,
) -> Option<Vec<(usize, usize)>> {
    if old.len().saturating_mul(new.len()) > MAX_CELLS {
        return None;
    }
    // A chain of pairs is its score and the index of its last link.
    type Chain = (f64, Option<usize>);
    let better = |a: Chain, b: Chain| if b.0 > a.0 { b } else { a };
    let mut links: Vec<((usize, usize), Option<usize>)> = Vec::new();
    let mut by_shift: HashMap<u64, Chain> = [(0, (0.0, None))].into();
    // At N, the best chain among the old positions so far and the first N new ones.
    let mut best: Vec<Chain> = vec![(0.0, None); new.len() + 1];
    for (i, from) in old.iter().enumerate() {
        let mut before = best[0];
        for (j, to) in new.iter().enumerate() {
            let mut here = better(best[j + 1], best[j]);
            if let Some(score) = likeness(i, j) {
                let shifted = (before.0 - shift_cost, before.1);
                let unshifted = by_shift.entry(to.wrapping_sub(*from)).or_insert(shifted);
                let (sum, previous) = better(*unshifted, shifted);
                links.push(((i, j), previous));
                *unshifted = (sum + score, Some(links.len() - 1));
                here = better(here, *unshifted);
            }
            before = std::mem::replace(&mut best[j + 1], here);
        }
    }
    let chain = std::iter::successors(best[new.len()].1, |link| links[*link].1);
    let mut pairs: Vec<_> = chain.map(|link| links[link].0).collect();
    pairs.reverse();
    Some(pairs)
}

#[cfg(test)]
mod tests {
    #[test]
    fn keeps_one_shift_where_it_can() {
        let pairs = super::align(&[10, 11, 15, 19], &[13, 18, 20, 22], 0.6, |_, _| Some(1.0));
        assert_eq!(pairs.unwrap(), [(0, 0), (2, 1), (3, 3)]);
    }
}

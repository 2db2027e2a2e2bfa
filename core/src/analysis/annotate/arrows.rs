//! Draws jumps as arrows in a margin.

use std::collections::BTreeMap;

const MAX_LANES: usize = 6;

/// The margin of each of `rows` rows, all equally wide, for jumps from one row to another. Short
/// jumps lie innermost, and those that find no room are left out.
pub(super) fn draw(rows: usize, mut jumps: Vec<(usize, usize)>) -> Vec<String> {
    jumps.sort_by_key(|(from, to)| from.abs_diff(*to));
    // By lane, the last row of each arrow by its first.
    let mut lanes = vec![BTreeMap::<usize, usize>::new(); MAX_LANES];
    let mut tips = vec![' '; rows];
    for (from, to) in jumps {
        let (top, bottom) = (from.min(to), from.max(to));
        let is_free = |lane: &&mut BTreeMap<usize, usize>| {
            lane.range(..=bottom).next_back().is_none_or(|(_, end)| *end < top)
        };
        if let Some(lane) = lanes.iter_mut().find(is_free) {
            lane.insert(top, bottom);
            tips[from] = if tips[from] == ' ' { '─' } else { tips[from] };
            tips[to] = '▸';
        }
    }
    lanes.retain(|lane| !lane.is_empty());
    let margin = |(row, tip): (usize, char)| {
        let mut turned = false;
        let cells = lanes.iter().rev().map(|lane| {
            let arrow = lane.range(..=row).next_back().filter(|(_, bottom)| row <= **bottom);
            let ends = arrow.map(|(top, bottom)| (row == *top, row == *bottom));
            let cell = match (ends, turned) {
                (None, false) => ' ',
                (None, true) | (Some((true, true)), _) => '─',
                (Some((true, false)), false) => '╭',
                (Some((true, false)), true) => '┬',
                (Some((false, true)), false) => '╰',
                (Some((false, true)), true) => '┴',
                (Some((false, false)), _) => '│',
            };
            turned |= ends.is_some_and(|(top, bottom)| top || bottom);
            cell
        });
        cells.chain([tip]).collect()
    };
    tips.into_iter().enumerate().map(margin).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn short_jumps_lie_innermost() {
        let margins = super::draw(5, vec![(4, 0), (1, 3)]);
        assert_eq!(margins, ["╭─▸", "│╭─", "││ ", "│╰▸", "╰──"]);
    }
}

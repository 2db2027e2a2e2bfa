//! Live bytes over time, in bounded memory.

/// Stretches are joined in pairs when there are more.
const MOST_STRETCHES: usize = 2048;

/// A time, and the bytes that were live from then on.
type Point = (u64, u64);

/// The estimated bytes that were live, in the threads that pass the filters.
#[derive(Clone, Debug, Default)]
pub struct HeapTimeline {
    /// Each stretch is 2 to this power nanoseconds long.
    scale: u32,
    /// The highest and the last point of each stretch that has any.
    stretches: Vec<[Point; 2]>,
}

impl HeapTimeline {
    /// Times in order, each with the bytes that were live from then on. Of many changes close
    /// together it gives the highest and the last, and so at most 4,096 points.
    pub fn points(&self) -> Vec<(u64, u64)> {
        let mut points = self.stretches.as_flattened().to_vec();
        points.dedup();
        points
    }

    /// When the most was live, and how much.
    pub fn peak(&self) -> Option<(u64, u64)> {
        self.stretches.iter().rev().map(|[highest, _]| *highest).max_by_key(|(_, bytes)| *bytes)
    }

    pub(super) fn add(&mut self, time: u64, bytes: u64) {
        let time = self.stretches.last().map_or(time, |[_, last]| time.max(last.0));
        let point = [(time, bytes); 2];
        if !self.stretches.last_mut().is_some_and(|open| absorb(open, point, self.scale)) {
            self.stretches.push(point);
        }
        while self.stretches.len() > MOST_STRETCHES {
            self.scale += 1;
            self.stretches.dedup_by(|next, open| absorb(open, *next, self.scale));
        }
    }
}

/// Joins a later stretch to `open`, if they are one at this scale.
fn absorb(open: &mut [Point; 2], [highest, last]: [Point; 2], scale: u32) -> bool {
    let is_same = open[1].0 >> scale == last.0 >> scale;
    if is_same {
        *open = [if highest.1 > open[0].1 { highest } else { open[0] }, last];
    }
    is_same
}

#[cfg(test)]
mod tests {
    #[test]
    fn many_changes_keep_their_peak_and_their_end() {
        let mut timeline = super::HeapTimeline::default();
        for time in 0..100_000 {
            timeline.add(time, if time == 54_321 { 5000 } else { time % 1000 });
        }
        let points = timeline.points();
        assert!((1024..=4096).contains(&points.len()) && points.is_sorted());
        assert_eq!((timeline.peak(), points.last()), (Some((54_321, 5000)), Some(&(99_999, 999))));
    }
}

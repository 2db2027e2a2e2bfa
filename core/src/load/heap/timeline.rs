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
        self.push([(time, bytes); 2]);
        while self.stretches.len() > MOST_STRETCHES {
            self.scale += 1;
            std::mem::take(&mut self.stretches).into_iter().for_each(|stretch| self.push(stretch));
        }
    }

    fn push(&mut self, [highest, last]: [Point; 2]) {
        match self.stretches.last_mut() {
            Some(open) if open[1].0 >> self.scale == last.0 >> self.scale => {
                *open = [if highest.1 > open[0].1 { highest } else { open[0] }, last];
            }
            _ => self.stretches.push([highest, last]),
        }
    }
}

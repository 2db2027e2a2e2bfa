//! The forms of `--time`.

use std::str::FromStr;

use crate::event::{Malformed, RecordKind};
use crate::perfdata::{ReadError, Reader};

const FORMS: Malformed = Malformed(
    "give START,END in seconds as `script` prints them (5.25,6), in seconds after the first sample \
     (+0.5,+2), as percentages (10%-20%), or as a slice (10%/2); START or END may be left out",
);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    Absolute(u64),
    AfterFirst(u64),
    Share(f64),
}

/// Spans of time, each of which includes its ends.
#[derive(Clone, Debug, PartialEq)]
pub struct TimeRanges(Vec<[Moment; 2]>);

impl TimeRanges {
    /// Whether they depend on the times of the first and the last sample.
    pub(super) fn is_relative(&self) -> bool {
        self.0.as_flattened().iter().any(|moment| !matches!(moment, Moment::Absolute(_)))
    }

    /// Reads a recording for the times of its first and last sample. A wait counts from its start.
    pub(super) fn anchor_to(&mut self, mut reader: Reader) -> Result<(), ReadError> {
        let (mut first, mut last) = (u64::MAX, 0);
        while let Some(record) = reader.next_record()? {
            if record.kind == RecordKind::SAMPLE {
                let event = reader.metadata().events.get(record.event());
                let wait = event.filter(|event| event.description().is_stretch());
                let wait =
                    wait.and_then(|_| reader.decoder().sample(record.raw(), record.event()).ok());
                let start = record.time.saturating_sub(wait.map_or(0, |wait| wait.period));
                (first, last) = (first.min(start), last.max(record.time));
            }
        }
        self.anchor(first.min(last), last);
        Ok(())
    }

    fn anchor(&mut self, first: u64, last: u64) {
        for moment in self.0.as_flattened_mut() {
            *moment = Moment::Absolute(match *moment {
                Moment::Absolute(time) => time,
                Moment::AfterFirst(delay) => first.saturating_add(delay),
                Moment::Share(share) => {
                    first.saturating_add((share * (last - first) as f64) as u64)
                }
            });
        }
    }

    /// The spans in nanoseconds, once a loader has anchored those that are relative.
    pub fn spans(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0.iter().filter_map(|range| match *range {
            [Moment::Absolute(start), Moment::Absolute(end)] => Some((start, end)),
            _ => None,
        })
    }

    pub(super) fn contains(&self, time: u64) -> bool {
        self.spans().any(|(start, end)| (start..=end).contains(&time))
    }
}

impl FromStr for TimeRanges {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let text = text.split(',').map(str::trim).collect::<Vec<_>>().join(",");
        let ranges: Option<Vec<_>> = match text.contains('%') {
            true => text.split(',').map(parse_shares).collect(),
            false => text.split_whitespace().map(parse_times).collect(),
        };
        let ranges = ranges.filter(|ranges| !ranges.is_empty()).ok_or(FORMS)?;
        let backwards = |range: &[Moment; 2]| match *range {
            [Moment::Absolute(start), Moment::Absolute(end)]
            | [Moment::AfterFirst(start), Moment::AfterFirst(end)] => start > end,
            [Moment::Share(start), Moment::Share(end)] => start > end,
            _ => false,
        };
        if ranges.iter().any(backwards) {
            return Err(Malformed("a range ends before it starts; swap its ends"));
        }
        Ok(Self(ranges))
    }
}

fn parse_shares(text: &str) -> Option<[Moment; 2]> {
    let share = |text: &str| Some(text.trim().trim_end_matches('%').parse::<f64>().ok()? / 100.0);
    let ends = match text.split_once('-') {
        Some((start, end)) => [share(start)?, share(end)?],
        None => {
            let (width, slice) = text.split_once('/').unwrap_or((text, "1"));
            let slice = f64::from(slice.parse::<u32>().ok()?);
            [share(width)? * (slice - 1.0), share(width)? * slice]
        }
    };
    ends.iter().all(|end| (0.0..=1.0 + 1e-9).contains(end)).then(|| ends.map(Moment::Share))
}

fn parse_times(text: &str) -> Option<[Moment; 2]> {
    let moment = |text: &str, open: u64| match text.strip_prefix('+') {
        _ if text.is_empty() => Some(Moment::Absolute(open)),
        Some(delay) => nanoseconds(delay).map(Moment::AfterFirst),
        None => nanoseconds(text).map(Moment::Absolute),
    };
    let (start, end) = text.split_once(',')?;
    Some([moment(start, 0)?, moment(end, u64::MAX)?])
}

/// Not by way of a float, which would lose the last digits of a long uptime.
fn nanoseconds(seconds: &str) -> Option<u64> {
    let seconds = seconds.strip_suffix(['s', ':']).unwrap_or(seconds);
    let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, ""));
    format!("0{whole}{fraction:0<9}").parse().ok().filter(|_| fraction.len() <= 9)
}

#[cfg(test)]
mod tests {
    use super::TimeRanges;

    fn spans(text: &str) -> Vec<(u64, u64)> {
        let mut ranges: TimeRanges = text.parse().unwrap();
        ranges.anchor(1_000, 2_000);
        ranges.spans().collect()
    }

    #[test]
    fn reads_every_form() {
        assert_eq!(spans("9000000.000000001, "), [(9_000_000_000_000_001, u64::MAX)]);
        assert_eq!(spans(",.5 1,2"), [(0, 500_000_000), (1_000_000_000, 2_000_000_000)]);
        assert_eq!(spans("+0,+1s"), [(1_000, 1_000_001_000)]);
        assert_eq!(spans("0%-10%,25%/4"), [(1_000, 1_100), (1_750, 2_000)]);
    }

    #[test]
    fn refuses_the_rest() {
        for text in ["", "5", "2,1", "a,b", "1,2,3", "50%/3", "10%/0", "20%-10%", "nan%"] {
            assert!(text.parse::<TimeRanges>().is_err(), "{text}");
        }
    }
}

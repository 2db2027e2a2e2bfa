//! What a count means beside the others.

use crate::event::{Attr, AttrFlags, EventType};

const CYCLES: u64 = 0;
const INSTRUCTIONS: u64 = 1;
const CACHE_REFERENCES: u64 = 2;
const CACHE_MISSES: u64 = 3;
const BRANCHES: u64 = 4;
const BRANCH_MISSES: u64 = 5;
const STALLED_FRONTEND: u64 = 7;
const STALLED_BACKEND: u64 = 8;
/// What tells a cache's misses from its accesses.
const MISSES: u64 = 1 << 16;
/// On a hybrid CPU the upper half of a config names the kind of core.
const KIND_OF_CORE: u64 = !0 << 32;

/// A count in proportion to another, or to time.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Rate {
    /// `None` if there is nothing to divide by.
    #[serde(rename = "rate")]
    pub value: Option<f64>,
    /// Such as `per cycle`.
    #[serde(rename = "rate_unit")]
    pub unit: Option<&'static str>,
}

/// What an event counts, in the kernel's generic terms. A PMU has some of those events under codes
/// of its own too, and on a hybrid CPU one event may be given in each way.
pub fn meaning(name: &str, attr: Attr) -> Attr {
    let config = match name.split('/').nth(1) {
        _ if matches!(attr.kind, EventType::HARDWARE | EventType::CACHE) => return attr,
        Some("cycles" | "cpu-cycles" | "cpu_cycles") => CYCLES,
        Some("instructions" | "inst_retired") => INSTRUCTIONS,
        Some("cache-references") => CACHE_REFERENCES,
        Some("cache-misses") => CACHE_MISSES,
        Some("branches" | "branch-instructions") => BRANCHES,
        Some("branch-misses") => BRANCH_MISSES,
        _ => return attr,
    };
    Attr { kind: EventType::HARDWARE, config, ..attr }
}

/// The usual rate for `count` events of `attr`, given all that was counted in `elapsed` ns, by the
/// same kind of core or by the kernel. `own_time` is how long it could be counted.
pub fn rate(
    attr: &Attr,
    count: f64,
    own_time: f64,
    all: &[(Attr, f64)],
    elapsed: f64,
) -> Option<Rate> {
    let levels = |attr: &Attr| attr.flags & (AttrFlags::EXCLUDE_USER | AttrFlags::EXCLUDE_KERNEL);
    let sibling = |config: u64| {
        let wanted = (attr.kind, config, levels(attr));
        all.iter()
            .find(|(other, _)| (other.kind, other.config & !KIND_OF_CORE, levels(other)) == wanted)
            .map(|found| found.1)
    };
    let per = |whole: Option<f64>, scale: f64, unit| {
        let whole = whole.filter(|whole| *whole > 0.0)?;
        Some(Rate { value: Some(scale * count / whole), unit: Some(unit) })
    };
    let cpu_time = all.iter().find(|(other, _)| other.is_clock()).map(|found| found.1);
    let usual = match (attr.kind, attr.config & !KIND_OF_CORE) {
        _ if attr.is_clock() => return per(Some(elapsed), 1.0, "CPUs used"),
        (EventType::HARDWARE, CYCLES) => per(Some(own_time), 1.0, "GHz"),
        (EventType::HARDWARE, INSTRUCTIONS) => per(sibling(CYCLES), 1.0, "per cycle"),
        (EventType::HARDWARE, BRANCH_MISSES) => per(sibling(BRANCHES), 100.0, "% of branches"),
        (EventType::HARDWARE, CACHE_MISSES) => {
            per(sibling(CACHE_REFERENCES), 100.0, "% of accesses")
        }
        (EventType::HARDWARE, STALLED_FRONTEND | STALLED_BACKEND) => {
            per(sibling(CYCLES), 100.0, "% of cycles")
        }
        (EventType::CACHE, config) if config & MISSES != 0 => {
            per(sibling(config & !MISSES), 100.0, "% of accesses")
        }
        _ => None,
    };
    usual
        .or_else(|| per(cpu_time, 1e9, "per CPU second"))
        .or_else(|| per(Some(elapsed), 1e9, "per second"))
}

#[cfg(test)]
mod tests {
    use crate::capture::EventParser;

    #[test]
    fn rates_pair_events_of_the_same_privilege_level() {
        let counts = [
            ("task-clock", 2e9, 0.5, "CPUs used"),
            ("cycles", 6e9, 3.0, "GHz"),
            ("instructions", 9e9, 1.5, "per cycle"),
            ("instructions:u", 8e9, 4e9, "per CPU second"),
            ("branches", 1e9, 5e8, "per CPU second"),
            ("branch-misses", 2e7, 2.0, "% of branches"),
            ("LLC-loads", 400.0, 200.0, "per CPU second"),
            ("LLC-load-misses", 100.0, 25.0, "% of accesses"),
        ];
        let parser = EventParser::default();
        let all = counts.map(|(name, count, ..)| (parser.parse(name).unwrap()[0].attr, count));
        for ((attr, count), (name, _, value, unit)) in all.iter().zip(counts) {
            let rate = super::rate(attr, *count, 2e9, &all, 4e9).unwrap();
            assert_eq!((rate.value, rate.unit), (Some(value), Some(unit)), "{name}");
        }
    }
}

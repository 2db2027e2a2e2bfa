//! The story of the inner recorder's rings.

use std::collections::BTreeMap;

use super::outcome::{Drain, Ring};
use super::watch::WatchedRun;
use crate::phases::Fields;

/// A drain from the fields of its event.
pub fn drain(fields: &Fields, time_ns: u64, tid: i32, recorder_cpu: Option<u32>) -> Option<Drain> {
    let (old_head, new_head) = (fields.number("old_head")?, fields.number("new_head")?);
    let (bytes, capacity) = (new_head.checked_sub(old_head)?, fields.number("capacity")?);
    Some(Drain {
        time_ns,
        tid,
        ring: fields.number("cpu")?.try_into().ok()?,
        recorder_cpu,
        old_head,
        new_head,
        bytes,
        capacity,
        fill: (bytes + fields.number("held").unwrap_or(0)) as f64 / capacity.max(1) as f64,
        delay_ns: fields.number("watermark_time").map(|passed| time_ns.saturating_sub(passed)),
        dropped_copies: fields.number("dropped_copies").unwrap_or(0),
        dropped_records: fields.number("dropped_records").unwrap_or(0),
        wakeup_chain: None,
    })
}

/// The recorder's drains in order of time, each with the wake-up that its watermark caused.
pub fn drains(recorder: &WatchedRun) -> Vec<Drain> {
    let wakeups = &recorder.wakeups.hits;
    let mut drains = recorder.ledger.drains.clone();
    drains.sort_by_key(|drain| drain.time_ns);
    for drain in &mut drains {
        let Some(delay) = drain.delay_ns else { continue };
        let first = wakeups.partition_point(|hit| hit.time_ns < drain.time_ns - delay);
        let mut between = wakeups[first..].iter().take_while(|hit| hit.time_ns < drain.time_ns);
        let wakeup = between.find(|hit| {
            hit.cpu == Some(drain.ring)
                && hit.fields.get("pid").is_some_and(|tid| *tid == drain.tid)
        });
        drain.wakeup_chain = wakeup.map(|hit| hit.chain.clone());
    }
    drains
}

pub fn summary(drains: &[Drain], lost_samples: u64) -> Ring {
    let mut delays: Vec<u64> = drains.iter().filter_map(|drain| drain.delay_ns).collect();
    delays.sort_unstable();
    let mut chains = BTreeMap::<&Vec<String>, u64>::new();
    for chain in drains.iter().filter_map(|drain| drain.wakeup_chain.as_ref()) {
        *chains.entry(chain).or_default() += 1;
    }
    let sum = |of: fn(&Drain) -> u64| drains.iter().map(of).sum();
    Ring {
        drains: drains.len() as u64,
        bytes: sum(|drain| drain.bytes),
        capacity: drains.first().map_or(0, |drain| drain.capacity),
        peak_fill: drains.iter().map(|drain| drain.fill).fold(0.0, f64::max),
        lost_samples,
        dropped_copies: sum(|drain| drain.dropped_copies),
        dropped_records: sum(|drain| drain.dropped_records),
        woken_drains: delays.len() as u64,
        median_delay_ns: delays.get(delays.len() / 2).copied(),
        longest_delay_ns: delays.last().copied(),
        drains_on_workload_cpu: sum(|drain| (drain.recorder_cpu == Some(drain.ring)).into()),
        wakeup_chain: chains
            .into_iter()
            .max_by_key(|(_, times)| *times)
            .map(|(chain, _)| chain.clone()),
    }
}

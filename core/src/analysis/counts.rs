//! The means, errors and rates of repeated counts. These structures are the JSON of `stat`.

use std::collections::BTreeMap;

use super::rates::{Rate, meaning, rate};
use super::statistics::mean_and_error;
use crate::capture::Ending;
use crate::capture::counting::{Count, CountedEvent, Counts, ThreadCounts, Uncounted};
use crate::event::{Attr, EventType};
use crate::sys::Exit;
use serde::Serialize;

/// What perf lets people name as events, though no counter gives them.
pub const TIMES: [&str; 3] = ["duration_time", "user_time", "system_time"];

#[derive(Serialize)]
pub struct Figures {
    pub events: Vec<EventFigures>,
    pub threads: Vec<ThreadFigures>,
    pub runs: usize,
    pub elapsed_ns: u64,
    pub elapsed_error: Option<f64>,
    pub charged: Option<Charged>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct EventFigures {
    pub name: String,
    pub status: &'static str,
    /// Scaled, and the mean of the runs.
    pub count: Option<u64>,
    /// The mean's standard error, as a share of it.
    pub error: Option<f64>,
    pub counted_share: Option<f64>,
    pub user_only: bool,
    #[serde(flatten)]
    pub rate: Rate,
    #[serde(skip)]
    pub attr: Attr,
    /// For how long it could be counted: on a hybrid CPU, the time on its kind of core.
    #[serde(skip)]
    pub own_time: f64,
}

#[derive(Serialize)]
pub struct ThreadFigures {
    pub tid: i32,
    pub comm: String,
    pub events: Vec<EventFigures>,
}

/// What the kernel's own accounts say of a command, which they tell any user.
#[derive(Serialize)]
pub struct Charged {
    pub user_ns: u64,
    pub kernel_ns: u64,
    pub voluntary_switches: u64,
    pub forced_switches: u64,
    pub peak_rss_bytes: u64,
}

impl Figures {
    /// Takes at least one run.
    pub fn of(all: &[Counts], command_is_target: bool) -> Self {
        let is_whole = |run: &Counts| run.ending != Ending::Stopped && run.exit_code() == 0;
        let runs = &all[..all.iter().take_while(|run| is_whole(run)).count().max(1)];
        let elapsed: Vec<_> = runs.iter().map(|run| run.elapsed.as_nanos() as f64).collect();
        let (elapsed, elapsed_error) = mean_and_error(&elapsed);
        let first = &runs[0];
        let events = describe(&first.events, elapsed, |event| {
            runs.iter().filter_map(|run| run.events[event].total.clone().ok()).collect()
        });
        let of_thread = |thread: &ThreadCounts| ThreadFigures {
            tid: thread.tid,
            comm: thread.comm.clone().unwrap_or_else(|| format!(":{}", thread.tid)),
            events: describe(&first.events, elapsed, |event| vec![thread.counts[event]]),
        };
        let mut threads: Vec<_> = first.threads.iter().map(of_thread).collect();
        threads.sort_by_key(|thread| {
            (std::cmp::Reverse(thread.events.iter().find_map(|event| event.count)), thread.tid)
        });
        let exits: Vec<_> = runs.iter().filter_map(|run| run.workload).collect();
        let mut warnings = what_was_not_counted(&first.events);
        warnings.extend(first.warnings.iter().cloned());
        if runs.len() < all.len() {
            warnings.push(format!("run {} failed or was interrupted, and is left out", all.len()));
        }
        Self {
            events,
            threads,
            runs: runs.len(),
            elapsed_ns: elapsed as u64,
            elapsed_error,
            charged: command_is_target.then(|| Charged::mean_of(&exits)),
            warnings,
        }
    }

    /// Adds one of [`TIMES`] to the events.
    pub fn add_time(&mut self, name: &str) {
        let (count, error) = match name {
            "duration_time" => (Some(self.elapsed_ns), self.elapsed_error),
            "user_time" => (self.charged.as_ref().map(|charged| charged.user_ns), None),
            _ => (self.charged.as_ref().map(|charged| charged.kernel_ns), None),
        };
        self.events.push(EventFigures {
            name: name.into(),
            status: if count.is_some() { "counted" } else { "not supported" },
            count,
            error,
            counted_share: count.map(|_| 1.0),
            user_only: false,
            rate: Rate::default(),
            attr: Attr { kind: EventType::SOFTWARE, ..Attr::default() },
            own_time: count.unwrap_or(0) as f64,
        });
    }
}

impl Charged {
    fn mean_of(exits: &[Exit]) -> Self {
        let mean = |figure: fn(&Exit) -> u64| {
            exits.iter().map(figure).sum::<u64>() / exits.len().max(1) as u64
        };
        Self {
            user_ns: mean(|exit| exit.user.as_nanos() as u64),
            kernel_ns: mean(|exit| exit.system.as_nanos() as u64),
            voluntary_switches: mean(|exit| exit.voluntary_switches),
            forced_switches: mean(|exit| exit.forced_switches),
            peak_rss_bytes: mean(|exit| exit.peak_rss_bytes),
        }
    }
}

fn describe(
    events: &[CountedEvent],
    elapsed: f64,
    counts_of: impl Fn(usize) -> Vec<Count>,
) -> Vec<EventFigures> {
    let figures = events.iter().enumerate().map(|(index, event)| {
        let counts = if event.total.is_ok() { counts_of(index) } else { Vec::new() };
        let scaled: Vec<_> = counts.iter().filter_map(Count::scaled).collect();
        let shares: Vec<_> = counts.iter().map(Count::counted_share).collect();
        let times: Vec<_> = counts.iter().map(|count| count.enabled as f64).collect();
        let (mean, error) = mean_and_error(&scaled);
        EventFigures {
            name: event.name.clone(),
            status: match event.total {
                Err(Uncounted::Unsupported(_)) => "not supported",
                Err(Uncounted::Refused(_)) => "not permitted",
                Ok(_) if scaled.is_empty() => "not counted",
                Ok(_) => "counted",
            },
            count: (!scaled.is_empty()).then(|| mean.round() as u64),
            error,
            counted_share: (!shares.is_empty()).then(|| mean_and_error(&shares).0),
            user_only: event.lacks_kernel,
            rate: Rate::default(),
            attr: event.attr,
            own_time: mean_and_error(&times).0,
        }
    });
    let mut figures: Vec<_> = figures.collect();
    let counted: Vec<_> = (figures.iter().zip(events))
        .filter_map(|(figures, event)| Some((event, figures.count? as f64)))
        .collect();
    let pmu = |event: &CountedEvent| event.name.split_once('/').map(|(pmu, _)| pmu.to_owned());
    for (figures, event) in figures.iter_mut().zip(events) {
        let others = counted.iter().filter(|(other, _)| {
            pmu(other).zip(pmu(event)).is_none_or(|(theirs, own)| theirs == own)
        });
        let others: Vec<_> =
            others.map(|(other, count)| (meaning(&other.name, other.attr), *count)).collect();
        let attr = meaning(&event.name, event.attr);
        let own_time = figures.own_time;
        let rate =
            figures.count.and_then(|count| rate(&attr, count as f64, own_time, &others, elapsed));
        figures.rate = rate.unwrap_or_default();
    }
    figures
}

/// One warning for each cause.
fn what_was_not_counted(events: &[CountedEvent]) -> Vec<String> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for event in events {
        let cause = match &event.total {
            Err(Uncounted::Unsupported(reason) | Uncounted::Refused(reason)) => reason,
            Ok(count) if count.scaled().is_none() => {
                "the CPU had no counter free; count fewer events at once, or in smaller groups"
            }
            Ok(_) => continue,
        };
        by_cause.entry(cause).or_default().push(event.name.as_str());
    }
    let warning =
        |(cause, names): (_, Vec<_>)| format!("cannot count {}: {cause}", names.join(", "));
    by_cause.into_iter().map(warning).collect()
}

//! How far a recording can be trusted, in figures and in words.

use std::collections::BTreeMap;

use super::feed::Ending;
use super::naming::Namer;
use super::running::{RunningTime, Unsampled};
use super::{Catalog, FunctionKind, LocationId, Notice, Recording, counted, runtimes};
use crate::binary::ModuleKind;
use crate::capture::Sampler;
use crate::event::{Attr, AttrFlags, Origin, Record, UNSEEN_HEAP};
use crate::perfdata::{Metadata, RecorderWarning};
use crate::process::{Detached, ModuleId};
use crate::symbol::{Detail, Symbolizer};
use crate::unwind::{Cut, PRECISE_STACKS};

const MODULES_EXPLAINED: usize = 5;

/// What a recording lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Quality {
    /// Samples and other records that never reached the file.
    pub lost_samples: u64,
    /// Samples whose stacks are cut.
    pub truncated_stacks: u64,
    /// Samples whose own address has no name.
    pub unresolved_samples: u64,
    /// Whether the recording was read to its proper end.
    pub whole_file: bool,
    /// Running time that no sample stands for, if switch records tell.
    pub unsampled_ns: Option<u64>,
    /// How often the kernel paused an event that fired too often.
    pub throttles: u64,
}

/// Counts, while loading, what [`Quality`] and the warnings are made from.
#[derive(Default)]
pub(super) struct Tally {
    pub running: RunningTime,
    samples: u64,
    by_location: Vec<u64>,
    cuts: BTreeMap<Cut, u64>,
    lost_in_rings: u64,
    /// perf ends a recording with each event's total loss, which repeats what the rings reported.
    /// Some kernels add the merged ticks of a clock, which are no loss.
    lost_in_totals: u64,
    lost_elsewhere: u64,
    throttles: u64,
    detached: Detached,
}

impl Tally {
    #[inline]
    pub fn sample(&mut self, top: LocationId, cut: Option<Cut>) {
        let top = top.0 as usize;
        if self.by_location.len() <= top {
            self.by_location.resize(top + 1, 0);
        }
        self.by_location[top] += 1;
        self.samples += 1;
        if let Some(cut) = cut {
            *self.cuts.entry(cut).or_default() += 1;
        }
    }

    pub fn record(&mut self, origin: &Origin, record: &Record) {
        self.running.record(origin, record);
        self.detached.follow(record);
        let (sum, count) = match *record {
            Record::Lost { count, .. } => (&mut self.lost_in_rings, count),
            Record::LostSamples(count) if origin.time == 0 => (&mut self.lost_in_totals, count),
            Record::LostSamples(count) => (&mut self.lost_elsewhere, count),
            Record::Throttle(true) => (&mut self.throttles, 1),
            _ => return,
        };
        *sum = sum.saturating_add(count);
    }

    pub fn conclude(&self, ending: Ending, namer: &Namer, recording: &mut Recording) {
        let symbolizer = &namer.symbolizer;
        let events = &recording.metadata.events;
        let unsampled = self.running.unsampled(events);
        let lost_in_totals = self.lost_in_totals.saturating_sub(self.running.merged_ticks(events));
        let unnamed = self.unnamed_by_module(&recording.catalog);
        let quality = Quality {
            lost_samples: self
                .lost_in_rings
                .max(lost_in_totals)
                .saturating_add(self.lost_elsewhere),
            truncated_stacks: self.cuts.values().sum(),
            unresolved_samples: unnamed.iter().map(|(_, samples)| samples).sum(),
            whole_file: ending.gap.is_none(),
            unsampled_ns: unsampled.as_ref().map(|time| time.unsampled),
            throttles: self.throttles,
        };
        recording.gap.clone_from(&ending.gap);
        let runtimes = runtimes::Runtimes::new(&recording.catalog, symbolizer, &self.by_location);
        let mut notices = describe_ending(ending);
        notices.extend(self.describe_losses(&quality));
        notices.extend(self.cuts.iter().map(|(cut, samples)| {
            let why = runtimes.explain_cut(*cut, &recording.metadata, quality.lost_samples > 0);
            let message = format!("the stacks of {} are cut: {why}", self.share(*samples));
            Notice::new("cut-stacks", message).touching(*samples, self.samples)
        }));
        notices.extend(self.describe_unnamed(&unnamed, &recording.catalog, symbolizer));
        if namer.detail == Detail::Lines {
            notices.extend(self.describe_missing_lines(&recording.catalog, symbolizer));
        }
        notices.extend(unsampled.and_then(|time| describe_unsampled(time, &quality)));
        let of_recorder = recording.notes.iter().filter_map(|note| note.get::<RecorderWarning>());
        let has_all_mappings = Sampler::of_recording(&recording.notes) == Sampler::Perf
            && events.iter().any(|event| event.attr.flags.contains(AttrFlags::MMAP));
        let detached = self.detached.warning().filter(|_| has_all_mappings);
        let of_recorder = of_recorder.filter(|warning| Some(&warning.text) != detached.as_ref());
        let of_recorder = of_recorder.filter(|warning| warning.text != PRECISE_STACKS);
        notices.extend(describe_precise_copies(&recording.metadata));
        notices.extend(describe_recorder(of_recorder));
        notices.extend(detached.map(|message| Notice::new("detached-program", message)));
        notices.extend(runtimes.notices());
        recording.cores.time_per_cycle = self.running.time_per_cycle(events);
        recording.quality = quality;
        notices.into_iter().for_each(|notice| recording.notify(notice));
    }

    fn share(&self, samples: u64) -> String {
        let percent = 100.0 * samples as f64 / self.samples.max(1) as f64;
        format!("{samples} of {} ({percent:.1}%)", counted(self.samples, "sample"))
    }

    fn describe_losses(&self, quality: &Quality) -> impl Iterator<Item = Notice> {
        let Quality { lost_samples: lost, throttles, .. } = quality;
        let lost = (*lost > 0).then(|| {
            let what = if *lost == 1 {
                "sample or other record was"
            } else {
                "samples or other records were"
            };
            let message = format!(
                "{lost} {what} lost while recording, so shares may be \
                 skewed; record with larger rings (-m) or at a lower rate (-F)"
            );
            Notice::new("lost-records", message).touching(*lost, lost.saturating_add(self.samples))
        });
        let throttled = (*throttles > 0).then(|| {
            let times = counted(*throttles, "time");
            let message = format!(
                "the kernel paused sampling {times} because it was too frequent, so busy \
                 stretches are under-counted; record at a lower rate (-F)"
            );
            Notice::new("throttled", message)
        });
        lost.into_iter().chain(throttled)
    }

    /// Every module with unnamed addresses, and the samples taken at them, most first.
    fn unnamed_by_module(&self, catalog: &Catalog) -> Vec<(ModuleId, u64)> {
        let mut by_module: BTreeMap<ModuleId, u64> = BTreeMap::new();
        for (index, location) in catalog.locations.iter().enumerate() {
            if matches!(catalog[location.physical_function()].kind, FunctionKind::Unnamed) {
                *by_module.entry(location.place.module).or_default() +=
                    self.by_location.get(index).unwrap_or(&0);
            }
        }
        let mut modules: Vec<_> = by_module.into_iter().collect();
        modules.sort_by_key(|(_, samples)| std::cmp::Reverse(*samples));
        modules
    }

    /// Only for binaries that hold a fifth of the samples, and have names.
    fn describe_missing_lines(&self, catalog: &Catalog, symbolizer: &Symbolizer) -> Vec<Notice> {
        let mut by_module: BTreeMap<ModuleId, u64> = BTreeMap::new();
        for (location, samples) in catalog.locations.iter().zip(&self.by_location) {
            let is_named =
                matches!(catalog[location.physical_function()].kind, FunctionKind::Physical(_));
            let module = &catalog[location.place.module];
            if is_named && module.key.kind == ModuleKind::File && !runtimes::is_runtime(module) {
                *by_module.entry(location.place.module).or_default() += samples;
            }
        }
        let hot = by_module.into_iter().filter(|(_, samples)| *samples > self.samples / 5);
        hot.filter_map(|(id, samples)| {
            let problem = symbolizer.line_problem(&catalog[id].key)?;
            let message = format!("{} has no lines or inlined frames: {problem}", catalog[id].name);
            Some(Notice::new("no-lines", message).touching(samples, self.samples))
        })
        .collect()
    }

    fn describe_unnamed(
        &self,
        unnamed: &[(ModuleId, u64)],
        catalog: &Catalog,
        symbolizer: &Symbolizer,
    ) -> Vec<Notice> {
        let describe = |&(id, samples): &(ModuleId, u64)| {
            let module = &catalog[id];
            let problem = match id {
                ModuleId::UNKNOWN => None,
                _ if matches!(module.key.kind, ModuleKind::Anonymous { .. }) => symbolizer
                    .problem(&module.key)
                    .map(|problem| runtimes::with_own_flags(problem, catalog)),
                _ => symbolizer.problem(&module.key),
            };
            let which = match samples {
                0 if problem.is_none() => return None,
                0 => "some callers".into(),
                _ => self.share(samples),
            };
            let message = match (id, problem) {
                (ModuleId::UNKNOWN, _) => format!("{which} lie outside every recorded mapping"),
                (_, problem) => format!(
                    "{which} have no name in {}: {}",
                    module.name,
                    problem.as_deref().unwrap_or("no symbol covers their addresses")
                ),
            };
            Some((message, samples))
        };
        let mut lines: Vec<_> = unnamed.iter().filter_map(describe).collect();
        if lines.len() > MODULES_EXPLAINED + 1 {
            let rest = lines.split_off(MODULES_EXPLAINED);
            let message =
                format!("{} more binaries lack names; --dsos NAME tells why for one", rest.len());
            lines.push((message, rest.iter().map(|(_, samples)| samples).sum()));
        }
        let notice = |(message, samples)| {
            Notice::new("unnamed-code", message).touching(samples, self.samples)
        };
        lines.into_iter().map(notice).collect()
    }
}

/// The recorder tells at once why it cannot see a heap, and again at its end, with all programs.
fn describe_recorder(warnings: impl Iterator<Item = RecorderWarning>) -> Vec<Notice> {
    let mut notices = Vec::new();
    let mut of_heap = BTreeMap::new();
    for RecorderWarning { text } in warnings {
        match text.strip_prefix(UNSEEN_HEAP).and_then(|rest| rest.rsplit_once(": ")) {
            Some((_, cause)) => _ = of_heap.insert(cause.to_owned(), text),
            None => notices.push(Notice::new("recorder", text)),
        }
    }
    notices.extend(of_heap.into_values().map(|text| Notice::new("unseen-heap", text)));
    notices
}

fn describe_ending(ending: Ending) -> Vec<Notice> {
    let tallied = |kind, count: u64, text: &str| {
        (count > 0).then(|| Notice::new(kind, format!("{text}: {count}")))
    };
    let skipped = ending.skipped;
    [
        ending.gap.map(|gap| {
            let message =
                format!("the recording is not whole, and what precedes its end is shown: {gap}");
            Notice::new("not-whole", message)
        }),
        skipped.text_from.map(|offset| {
            let message = format!(
                "text follows the last record, from offset {offset:#x} on, and was ignored; keep \
                 the recorder's standard error out of the file"
            );
            Notice::new("skipped-data", message)
        }),
        tallied("skipped-data", skipped.records, "records of unknown types were skipped"),
        tallied("skipped-data", skipped.features, "unknown feature sections were skipped"),
        tallied("skipped-data", skipped.trace_payloads, "hardware trace payloads were skipped"),
        tallied(
            "late-records",
            ending.late_records,
            "changes of threads or mappings came too late to be put in order",
        ),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn describe_precise_copies(metadata: &Metadata) -> Option<Notice> {
    let is_x86 = metadata.arch.as_deref().is_none_or(|arch| arch.contains("86"));
    // The recorder lifts the limit on frames from the chains that it makes from copies.
    let is_unwound = |attr: &Attr| attr.has_stack_copy() || attr.sample_max_stack == u16::MAX;
    let mut attrs = metadata.events.iter().map(|event| &event.attr);
    (is_x86 && attrs.any(|attr| attr.asks_hardware_for_precision() && is_unwound(attr)))
        .then(|| Notice::new("precise-stacks", PRECISE_STACKS))
}

/// Every thread leaves up to one period unsampled, so a little is not worth a word.
fn describe_unsampled(time: Unsampled, quality: &Quality) -> Option<Notice> {
    if time.unsampled < time.running / 10 || time.unsampled / 10 < time.period {
        return None;
    }
    let milliseconds = |nanoseconds: u64| nanoseconds as f64 / 1e6;
    let cause = if time.in_short_threads > time.unsampled / 2 {
        format!(
            "threads ended within the sampling period of {:.2} ms; record at a higher rate (-F), \
             or see `selfprof threads` for their exact times",
            milliseconds(time.period)
        )
    } else if time.excludes_kernel {
        "time in the kernel was not sampled; record as root, and without :u, to see it".into()
    } else if quality.lost_samples > 0 || quality.throttles > 0 {
        "samples were lost or paused; record at a lower rate (-F)".into()
    } else {
        "the timer's interrupts did not come, as when a hypervisor takes the CPU".into()
    };
    let message = format!(
        "{:.1} ms of {:.1} ms of running time went unsampled: {cause}",
        milliseconds(time.unsampled),
        milliseconds(time.running)
    );
    Some(Notice::new("unsampled-time", message).touching(time.unsampled, time.running))
}

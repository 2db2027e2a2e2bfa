//! How far a recording can be trusted, in figures and in words.

use std::collections::BTreeMap;

use super::feed::Ending;
use super::naming::Namer;
use super::running::{RunningTime, Unsampled};
use super::{Catalog, FunctionKind, LocationId, Recording};
use crate::binary::ModuleKind;
use crate::event::{Origin, Record};
use crate::perfdata::RecorderWarning;
use crate::process::ModuleId;
use crate::symbol::{Detail, Symbolizer};
use crate::unwind::Cut;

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
        let attrs = recording.metadata.events.iter().map(|it| &it.attr);
        let unsampled = self.running.unsampled(attrs.clone());
        let lost_in_totals = self.lost_in_totals.saturating_sub(self.running.merged_ticks(attrs));
        let unnamed = self.unnamed_by_module(&recording.catalog);
        let quality = Quality {
            lost_samples: self
                .lost_in_rings
                .max(lost_in_totals)
                .saturating_add(self.lost_elsewhere),
            truncated_stacks: self.cuts.values().sum(),
            unresolved_samples: unnamed.iter().map(|(_, samples)| samples).sum(),
            whole_file: ending.gap.is_none(),
            unsampled_ns: unsampled.as_ref().map(|it| it.unsampled),
            throttles: self.throttles,
        };
        recording.gap.clone_from(&ending.gap);
        let mut warnings = describe_ending(ending);
        warnings.extend(self.describe_losses(&quality));
        warnings.extend(self.cuts.iter().map(|(cut, samples)| {
            format!("the stacks of {} are cut: {cut}", self.share(*samples))
        }));
        warnings.extend(self.describe_unnamed(&unnamed, &recording.catalog, symbolizer));
        if namer.detail == Detail::Lines {
            warnings.extend(self.describe_missing_lines(&recording.catalog, symbolizer));
        }
        warnings.extend(unsampled.and_then(describe_unsampled));
        warnings.extend(
            recording.notes.iter().filter_map(|note| Some(note.get::<RecorderWarning>()?.text)),
        );
        (recording.quality, recording.warnings) = (quality, warnings);
    }

    fn share(&self, samples: u64) -> String {
        let percent = 100.0 * samples as f64 / self.samples.max(1) as f64;
        format!("{samples} of {} samples ({percent:.1}%)", self.samples)
    }

    fn describe_losses(&self, quality: &Quality) -> impl Iterator<Item = String> {
        let Quality { lost_samples: lost, throttles, .. } = quality;
        let lost = (*lost > 0).then(|| {
            format!(
                "{lost} samples or other records were lost while recording, so shares may be \
                 skewed; record with larger rings (-m) or at a lower rate (-F)"
            )
        });
        let throttled = (*throttles > 0).then(|| {
            format!(
                "the kernel paused sampling {throttles} times because it was too frequent, so busy \
                 stretches are under-counted; record at a lower rate (-F)"
            )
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
    fn describe_missing_lines(&self, catalog: &Catalog, symbolizer: &Symbolizer) -> Vec<String> {
        let mut by_module: BTreeMap<ModuleId, u64> = BTreeMap::new();
        for (location, samples) in catalog.locations.iter().zip(&self.by_location) {
            let is_named =
                matches!(catalog[location.physical_function()].kind, FunctionKind::Physical(_));
            if is_named && catalog[location.place.module].key.kind == ModuleKind::File {
                *by_module.entry(location.place.module).or_default() += samples;
            }
        }
        let hot = by_module.into_iter().filter(|(_, samples)| *samples > self.samples / 5);
        hot.filter_map(|(id, _)| {
            let problem = symbolizer.line_problem(&catalog[id].key)?;
            Some(format!("{} has no lines or inlined frames: {problem}", catalog[id].name))
        })
        .collect()
    }

    fn describe_unnamed(
        &self,
        unnamed: &[(ModuleId, u64)],
        catalog: &Catalog,
        symbolizer: &Symbolizer,
    ) -> Vec<String> {
        let describe = |&(id, samples): &(ModuleId, u64)| {
            let module = &catalog[id];
            let problem = match id {
                ModuleId::UNKNOWN => None,
                _ => symbolizer.problem(&module.key),
            };
            let which = match samples {
                0 if problem.is_none() => return None,
                0 => "some callers".into(),
                _ => self.share(samples),
            };
            Some(match (id, problem) {
                (ModuleId::UNKNOWN, _) => format!("{which} lie outside every recorded mapping"),
                (_, problem) => format!(
                    "{which} have no name in {}: {}",
                    module.name,
                    problem.as_deref().unwrap_or("no symbol covers their addresses")
                ),
            })
        };
        let mut lines: Vec<String> = unnamed.iter().filter_map(describe).collect();
        if lines.len() > MODULES_EXPLAINED + 1 {
            let more = lines.split_off(MODULES_EXPLAINED).len();
            lines.push(format!("{more} more binaries lack names; --dsos NAME tells why for one"));
        }
        lines
    }
}

fn describe_ending(ending: Ending) -> Vec<String> {
    let counted = |count: u64, text: &str| (count > 0).then(|| format!("{text}: {count}"));
    let skipped = ending.skipped;
    [
        ending.gap.map(|gap| {
            format!("the recording is not whole, and what precedes its end is shown: {gap}")
        }),
        skipped.text_from.map(|offset| {
            format!(
                "text follows the last record, from offset {offset:#x} on, and was ignored; keep \
                 the recorder's standard error out of the file"
            )
        }),
        counted(skipped.records, "records of unknown types were skipped"),
        counted(skipped.features, "unknown feature sections were skipped"),
        counted(skipped.trace_payloads, "hardware trace payloads were skipped"),
        counted(
            ending.late_records,
            "changes of threads or mappings came too late to be put in order",
        ),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Every thread leaves up to one period unsampled, so a little is not worth a word.
fn describe_unsampled(time: Unsampled) -> Option<String> {
    if time.unsampled < time.running / 10 || time.unsampled / 10 < time.period {
        return None;
    }
    let milliseconds = |nanoseconds: u64| nanoseconds as f64 / 1e6;
    let cause = if time.in_short_threads > time.unsampled / 2 {
        format!(
            "threads that run for less than the sampling period of {:.2} ms go unsampled; record \
             at a higher rate (-F), and see `selfprof threads` for their exact times",
            milliseconds(time.period)
        )
    } else if time.excludes_kernel {
        "time in the kernel was not sampled; record as root, and without :u, to see it".into()
    } else {
        "samples were lost or paused, or the hypervisor took the CPU; record at another rate (-F)"
            .into()
    };
    Some(format!(
        "{:.1} ms of {:.1} ms of running time went unsampled: {cause}",
        milliseconds(time.unsampled),
        milliseconds(time.running)
    ))
}

//! The Firefox Profiler's processed format, which keeps each sample with its time.

mod cpu;
mod spool;
mod track;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::ControlFlow;

use serde_json::json;

use self::cpu::CpuTime;
use self::spool::Spool;
use self::track::{CATEGORIES, Track};
use crate::event::{EventKind, Origin, Record, Sample, Unit};
use crate::load::{LoadedSample, LocationId, Recording, Sink};
use crate::process::ThreadId;

/// The viewer brings older versions of the format up to date.
const FORMAT_VERSION: u32 = 55;

/// The sink that builds it. Each thread has a track for each of its events. Beyond a few megabytes,
/// samples and stacks wait in a temporary file. It keeps no stack's id.
#[derive(Default)]
pub struct FirefoxBuilder {
    start: Option<u64>,
    frequency: Option<u64>,
    /// By process: its name, and the time of its first sample.
    processes: BTreeMap<i32, (String, u64)>,
    /// By process, thread and event.
    tracks: BTreeMap<(i32, i32, usize), Track>,
    spool: Spool,
    /// Why the spool could not be written.
    failure: Option<String>,
    cpu_time: CpuTime,
    /// The running time that the sample in hand stands for, if it counts cycles.
    ran: Option<u64>,
    path: Vec<LocationId>,
}

impl FirefoxBuilder {
    /// Writes it as JSON.
    pub fn write(self, out: &mut impl Write) -> io::Result<()> {
        let _phase = tracing::info_span!("report.export").entered();
        if let Some(why) = self.failure {
            return Err(io::Error::other(format!(
                "cannot keep the samples in {}: {why}; set TMPDIR to a folder with room",
                std::env::temp_dir().display()
            )));
        }
        let categories = CATEGORIES
            .map(|(name, color)| json!({"name": name, "color": color, "subcategories": ["Other"]}));
        let meta = json!({
            "product": "selfprof", "preprocessedProfileVersion": FORMAT_VERSION, "version": 24,
            "interval": 1000.0 / self.frequency.unwrap_or(1000) as f64, "startTime": 0.0,
            "categories": categories, "symbolicated": true, "debug": false, "processType": 0,
            "sampleUnits": {"time": "ms", "eventDelay": "ms", "threadCPUDelta": "µs"},
            "extensions": {"length": 0, "baseURL": [], "id": [], "name": []},
            "pausedRanges": [], "markerSchema": [],
            "usesOnlyOneStackType": true, "sourceCodeIsNotOnSearchfox": true,
        });
        write!(
            out,
            r#"{{"meta":{meta},"libs":[],"pages":[],"profilerOverhead":[],"counters":[],"#
        )?;
        out.write_all(br#""threads":["#)?;
        let mut tracks = Vec::from_iter(&self.tracks);
        tracks.sort_by_key(|((pid, ..), track)| {
            (self.processes[pid].1, *pid, !track.is_main, track.start)
        });
        for (index, (&(pid, tid, event), track)) in tracks.into_iter().enumerate() {
            let (process_name, process_start) = &self.processes[&pid];
            // Each track needs a number of its own.
            let earlier = self.tracks.range((pid, tid, 0)..(pid, tid, event)).count();
            let tid = if earlier == 0 { tid.to_string() } else { format!("{tid}.{earlier}") };
            let identity = json!({
                "name": track.name, "pid": pid.to_string(), "tid": tid,
                "processName": process_name, "processStartupTime": *process_start as f64 / 1e6,
            });
            out.write_all(if index == 0 { b"" } else { b"," })?;
            track.write(&identity, &self.spool, out)?;
        }
        out.write_all(b"]}")
    }
}

impl Sink for FirefoxBuilder {
    fn needs_names(&self) -> bool {
        true
    }

    fn sample(&mut self, recording: &Recording, sample: &LoadedSample) -> ControlFlow<()> {
        let catalog = &recording.catalog;
        let event = &recording.metadata.events[sample.event];
        let thread = &catalog[sample.thread];
        let description = event.description();
        if self.start.is_none() {
            self.frequency = event.attr.frequency().filter(|hertz| *hertz > 0);
        }
        let time = sample.recorded.origin.time;
        let time = time.saturating_sub(*self.start.get_or_insert(time));
        let (process_name, _) =
            self.processes.entry(thread.pid).or_insert_with(|| (thread.name().into(), time));
        let is_main = thread.pid == thread.tid && sample.event == 0;
        let track = (self.tracks.entry((thread.pid, thread.tid, sample.event)))
            .or_insert_with(|| Track::new(time, is_main, description, &mut self.spool));
        if track.named_after.replace(sample.thread) != Some(sample.thread) {
            track.name = match sample.event {
                0 => thread.name().into(),
                _ => format!("{} [{}]", thread.name(), event.name),
            };
            if is_main {
                process_name.clone_from(&track.name);
            }
        }
        let weight = match description.kind() {
            _ if description.is_stretch() => sample.period.saturating_add(500_000) / 1_000_000,
            _ if description.unit() == Unit::Bytes => sample.period,
            // To keep a rate, the kernel varies the period, and starts each thread with tiny ones.
            EventKind::Cycles | EventKind::Counter if event.attr.frequency().is_some() => {
                sample.period
            }
            _ => 1,
        };
        let cpu = match description.kind() {
            EventKind::Clock => sample.period,
            EventKind::Cycles => self.ran.unwrap_or_else(|| {
                description.time_per_sample().unwrap_or(0).min(time.saturating_sub(track.last_time))
            }),
            _ => 0,
        };
        self.path.clear();
        self.path.extend(catalog.walk(sample.stack));
        let stack = track.stack(&self.path, catalog, &mut self.spool);
        track.add_sample(stack, time, weight, cpu, &mut self.spool);
        if self.spool.is_full() {
            self.tracks.values_mut().for_each(Track::forget_stacks);
            if let Err(why) = self.spool.spill() {
                self.failure = Some(why.to_string());
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    }

    fn unfiltered(&mut self, recording: &Recording, event: usize, _: ThreadId, sample: &Sample) {
        if recording.metadata.events[event].description().kind() == EventKind::Cycles {
            self.ran = self.cpu_time.since_last_sample(&sample.origin);
        }
    }

    fn record(&mut self, _: &Recording, origin: &Origin, _: Option<ThreadId>, record: &Record) {
        self.cpu_time.follow(origin, record);
    }
}

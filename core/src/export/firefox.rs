//! The Firefox Profiler's processed format, which keeps each sample with its time.

use std::io::{self, Write};
use std::ops::ControlFlow;

use fxprof_processed_profile::{
    CategoryColor, CategoryHandle, CpuDelta, Frame, FrameFlags, FrameInfo, ProcessHandle, Profile,
    ReferenceTimestamp, SamplingInterval, StackHandle, ThreadHandle, Timestamp, WeightType,
};
use hashbrown::HashMap;

use crate::binary::ModuleKind;
use crate::load::{Catalog, FunctionKind, LoadedSample, Recording, Sink, StackId};
use crate::process::ThreadId;

struct Track {
    handle: ThreadHandle,
    named_after: Option<ThreadId>,
    stacks: HashMap<StackId, StackHandle>,
}

/// The sink that builds it. Each thread has a track for each of its events.
pub struct FirefoxBuilder {
    profile: Profile,
    /// User code, the kernel, and JIT code.
    categories: [CategoryHandle; 3],
    start: Option<u64>,
    processes: HashMap<i32, ProcessHandle>,
    tracks: HashMap<(i32, i32, usize), Track>,
}

impl Default for FirefoxBuilder {
    fn default() -> Self {
        let epoch = ReferenceTimestamp::from_millis_since_unix_epoch(0.0);
        let mut profile = Profile::new("selfprof", epoch, SamplingInterval::from_millis(1));
        profile.set_symbolicated(true);
        let colors = [
            ("User", CategoryColor::Yellow),
            ("Kernel", CategoryColor::Orange),
            ("JIT", CategoryColor::Green),
        ];
        let categories = colors.map(|(name, color)| profile.add_category(name, color));
        Self { profile, categories, start: None, processes: HashMap::new(), tracks: HashMap::new() }
    }
}

impl FirefoxBuilder {
    /// Writes it as JSON.
    pub fn write(self, out: &mut impl Write) -> io::Result<()> {
        let _phase = tracing::info_span!("report.export").entered();
        Ok(serde_json::to_writer(out, &self.profile)?)
    }
}

impl Sink for FirefoxBuilder {
    fn needs_names(&self) -> bool {
        true
    }

    fn sample(&mut self, recording: &Recording, sample: &LoadedSample) -> ControlFlow<()> {
        let Self { profile, categories, start, processes, tracks } = self;
        let (event, thread) =
            (&recording.metadata.events[sample.event], &recording.catalog[sample.thread]);
        if let (None, Some(frequency @ 1..)) = (&start, event.attr.frequency()) {
            profile.set_interval(SamplingInterval::from_hz(frequency as f32));
        }
        let time = sample.recorded.origin.time;
        let time =
            Timestamp::from_nanos_since_reference(time.saturating_sub(*start.get_or_insert(time)));
        let process = *processes
            .entry(thread.pid)
            .or_insert_with(|| profile.add_process(&thread.name(), thread.pid as u32, time));
        let is_main = thread.pid == thread.tid && sample.event == 0;
        let track = tracks.entry((thread.pid, thread.tid, sample.event)).or_insert_with(|| Track {
            handle: profile.add_thread(process, thread.tid as u32, time, is_main),
            named_after: None,
            stacks: HashMap::new(),
        });
        if track.named_after.replace(sample.thread) != Some(sample.thread) {
            let suffix =
                if sample.event == 0 { String::new() } else { format!(" [{}]", event.name) };
            profile.set_thread_name(track.handle, &format!("{}{suffix}", thread.name()));
            if is_main {
                profile.set_process_name(process, &thread.name());
            }
        }
        let mut weight = 1;
        if event.description().is_stretch() {
            profile.set_thread_samples_weight_type(track.handle, WeightType::TracingMs);
            weight =
                (sample.period.saturating_add(500_000) / 1_000_000).try_into().unwrap_or(i32::MAX);
        }
        let stack = track.intern(profile, categories, &recording.catalog, sample.stack);
        let cpu = if event.attr.is_clock() {
            CpuDelta::from_nanos(sample.period)
        } else {
            CpuDelta::ZERO
        };
        profile.add_sample(track.handle, time, stack, cpu, weight);
        ControlFlow::Continue(())
    }
}

impl Track {
    fn intern(
        &mut self,
        profile: &mut Profile,
        [user, kernel, jit]: &[CategoryHandle; 3],
        catalog: &Catalog,
        stack: StackId,
    ) -> Option<StackHandle> {
        let (mut new, mut known) = (Vec::new(), stack);
        while let Some((callers, top)) =
            catalog.pop(known).filter(|_| !self.stacks.contains_key(&known))
        {
            new.push((known, top));
            known = callers;
        }
        let mut handle = self.stacks.get(&known).copied();
        for (stack, top) in new.into_iter().rev() {
            let module = &catalog[catalog[top].place.module];
            let category = match module.key.kind {
                ModuleKind::Anonymous { .. } => jit,
                _ if module.key.is_kernel() => kernel,
                _ => user,
            };
            for function in catalog[top].frames.iter().rev().map(|frame| &catalog[frame.function]) {
                let name = match function.kind {
                    FunctionKind::Unnamed => {
                        profile.intern_string(&format!("{} in {}", function.name, module.name))
                    }
                    _ => profile.intern_string(&function.name),
                };
                let info = FrameInfo {
                    frame: Frame::Label(name),
                    category_pair: (*category).into(),
                    flags: FrameFlags::empty(),
                };
                let frame = profile.intern_frame(self.handle, info);
                handle = Some(profile.intern_stack(self.handle, handle, frame));
            }
            self.stacks.extend(handle.map(|handle| (stack, handle)));
        }
        handle
    }
}

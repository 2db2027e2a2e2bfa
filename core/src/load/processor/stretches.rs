//! Delivers what lasts a while: waits, and the parts of the event `wall-clock`.

use super::Processor;
use super::delivery::{give, spaces_of};
use crate::event::{EventKind, Origin, Sample, WaitDetail, WaitKind};
use crate::load::chain::Chain;
use crate::load::stacks::{Depth, Interned};
use crate::load::waits::{Activity, Part, Seen, Wait};
use crate::load::{LoadedSample, Notice, Sink, StackId};
use crate::process::ThreadId;
use crate::schedule::State;

impl<S: Sink> Processor<'_, S> {
    /// The index of `wall-clock` and the depth of its stacks, if it is wanted.
    fn wall_event(&self) -> Option<(usize, Depth)> {
        self.wall.as_ref()?;
        Some((self.depths.len() - 1, (*self.depths.last()?)?))
    }

    /// Gives the sink the parts of a wait that the window shows.
    pub(super) fn deliver_wait(
        &mut self,
        (event, period): (usize, u64),
        thread: ThreadId,
        sample: &Sample,
        chain: &Chain,
    ) {
        let Origin { tid, time, .. } = sample.origin;
        let parts = self.window.parts(tid, time.saturating_sub(period), time);
        let length = parts.iter().map(|(start, end)| end - start).sum();
        if let Some(wall) = &mut self.wall {
            wall.waited(tid, length);
        }
        let events = [self.depths[event].map(|depth| (event, depth)), self.wall_event()];
        let Some((_, depth)) = events.into_iter().flatten().next() else { return };
        if parts.is_empty() || !self.allows(thread, &sample.origin) {
            return;
        }
        let found = match self.explainer.is_some() {
            true => self.explain(depth, period, sample, chain),
            false => self.intern(depth, &sample.origin, chain).map(|interned| (interned, None)),
        };
        let Some((Interned { stack, top, cut }, wait)) = found else { return };
        self.tally.sample(top, cut);
        let is_sampled = WaitDetail::parse(sample.raw).is_some_and(|detail| detail.is_sampled);
        for sum in &mut self.blocked_time[..=usize::from(is_sampled)] {
            *sum = sum.saturating_add(length);
        }
        self.recording.activity = Some(Activity { state: State::Blocked, wait, has_stack: true });
        for (event, _) in events.into_iter().flatten() {
            for &(start, time) in &parts {
                let origin = Origin { time, ..sample.origin };
                self.give(
                    event,
                    thread,
                    stack,
                    &Sample { origin, period: time - start, ..*sample },
                );
            }
        }
    }

    pub(super) fn describe_sampled_waits(&self) -> Option<Notice> {
        let [all, sampled] = self.blocked_time;
        let message = format!(
            "{:.0}% of the blocked time is in short waits that were sampled, so only their sums hold; \
             as root, with perf events, each is recorded",
            100.0 * sampled as f64 / all as f64
        );
        (sampled > all / 10).then(|| Notice::new("sampled-waits", message).touching(sampled, all))
    }

    /// A wait's stack and its story; `None` if the shape or the filters drop it.
    fn explain(
        &mut self,
        depth: Depth,
        length: u64,
        sample: &Sample,
        chain: &Chain,
    ) -> Option<(Interned, Option<Wait>)> {
        let explainer = self.explainer.as_mut()?;
        let catalog = &mut self.recording.catalog;
        let spaces = spaces_of(&self.machine, &self.namer, &sample.origin);
        let (top, cut) = self.stacks.locate(chain, &spaces, catalog);
        self.namer.name_new_locations(catalog);
        let path = &mut self.stacks.path;
        let code = (spaces.user, &*self.options.binaries);
        let mut wait = explainer.explain(sample, path, catalog, code);
        let is_kept = self.shaper.as_mut().is_none_or(|shaper| shaper.apply(path, catalog));
        if !is_kept || !self.options.filters.allows_code(catalog, top) {
            return None;
        }
        let site = explainer.site(path, catalog);
        wait.site = site.map(|(depth, inlined)| catalog[path[depth]].frames[inlined].clone());
        let Origin { tid, time, .. } = sample.origin;
        let waker = self.wakers.take(tid, time.saturating_sub(length), time);
        wait.released_by = waker.filter(|_| wait.kind == WaitKind::Lock);
        if self.charges_waits {
            self.stand_ins.charge(&wait, site, path, catalog);
        }
        if depth != Depth::Whole {
            path.truncate(1);
        }
        Some((Interned { stack: self.stacks.intern_path(catalog), top, cut }, Some(wait)))
    }

    /// Notes which function woke a thread, if that is what the sample tells.
    pub(super) fn note_waker(&mut self, event: usize, sample: &Sample, chain: &Chain) {
        let woken = self.wakers.woken_by(event, sample, self.recording.byte_order);
        let (Some(woken), Some(explainer)) = (woken, &mut self.explainer) else { return };
        let catalog = &mut self.recording.catalog;
        self.stacks.locate(chain, &spaces_of(&self.machine, &self.namer, &sample.origin), catalog);
        self.namer.name_new_locations(catalog);
        if let Some((depth, inlined)) = explainer.site(&self.stacks.path, catalog) {
            let waker = catalog[self.stacks.path[depth]].frames[inlined].function;
            self.wakers.add(woken, sample.origin.time, waker);
        }
    }

    /// Tells the wall clock where a thread ran, if that is what the sample tells.
    pub(super) fn note_running(
        &mut self,
        (event, period): (usize, u64),
        thread: ThreadId,
        sample: &Sample,
        chain: &Chain,
    ) {
        let is_timer = self.wall.as_ref().is_some_and(|wall| wall.is_timer(event));
        let Some((_, depth)) = self.wall_event().filter(|_| is_timer) else { return };
        let origin = &sample.origin;
        let is_wanted = self.options.filters.allows_thread(&self.recording.catalog[thread]);
        let interned = is_wanted.then(|| self.intern(depth, origin, chain)).flatten();
        if let Some(Interned { top, cut, .. }) = interned
            && self.depths[event].is_none()
            && self.window.contains(origin.tid, origin.time)
        {
            self.tally.sample(top, cut);
        }
        let description = self.recording.metadata.events[event].description();
        let time = match description.kind() {
            EventKind::Clock => Some(period),
            _ => description.time_per_sample(),
        };
        let stack = interned.map(|interned| interned.stack);
        if let Some(wall) = &mut self.wall {
            let seen = Seen { stack, mode: sample.mode, ip: sample.ip };
            wall.sample((origin, thread), seen, time, &self.window);
        }
        self.deliver_wall_parts();
    }

    pub(super) fn deliver_wall_parts(&mut self) {
        let Some(wall) = self.wall.as_mut().filter(|wall| !wall.parts.is_empty()) else { return };
        let parts = std::mem::take(&mut wall.parts);
        let Some((event, _)) = self.wall_event() else { return };
        for Part { origin, thread, state, length, seen } in parts {
            if !self.allows(thread, &origin) {
                continue;
            }
            let Some(stack) = seen.map_or_else(|| self.unseen_stack(state), |seen| seen.stack)
            else {
                continue;
            };
            let wait = (state == State::Blocked).then(Wait::default);
            self.recording.activity = Some(Activity { state, wait, has_stack: seen.is_some() });
            let (mode, ip) = seen.map(|seen| (seen.mode, seen.ip)).unwrap_or_default();
            let sample = Sample { origin, mode, ip, period: length, ..Sample::default() };
            self.give(event, thread, stack, &sample);
        }
    }

    /// `None` if the shape or the filters ask for certain code.
    fn unseen_stack(&mut self, state: State) -> Option<StackId> {
        let catalog = &mut self.recording.catalog;
        let location = self.stand_ins.unseen(state, catalog);
        let shaper = self.shaper.as_mut();
        (shaper.is_none_or(|shaper| shaper.apply(&mut vec![location], catalog))
            && self.options.filters.allows_code(catalog, location))
        .then(|| catalog.intern_stack(StackId::EMPTY, location))
    }

    fn give(&mut self, event: usize, thread: ThreadId, stack: StackId, recorded: &Sample) {
        let period = recorded.period;
        let loaded = LoadedSample { event, thread, stack, period, branches: &[], recorded };
        self.stopped = self.stopped || give(self.sink, &mut self.recording, &loaded);
    }
}

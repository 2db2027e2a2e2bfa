//! Counting where perf events are refused, from the accounts that the kernel keeps anyway.

use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use super::counters::starts_at_exec;
use super::period::count_until_end;
use super::{Count, CountedEvent, Counts, ThreadCounts, Uncounted};
use crate::capture::ending::Endings;
use crate::capture::events::software;
use crate::capture::ptrace::{ThreadAccount, TracerThread};
use crate::capture::workload::{PausedWorkload, end_workload};
use crate::capture::{Error, EventSpec, Options, Refusal, Scope, Target};
use crate::event::{AttrFlags, EventType};
use crate::sys::{Stop, Usage};

/// Does what [`count`](super::count) does. A whole command needs only `getrusage`; for anything
/// else its threads are followed with ptrace, so that each one's account is read before it ends.
pub(super) fn count(
    options: &Options,
    per_thread: bool,
    stop: &Stop,
    refusal: &Refusal,
) -> Result<Counts, Error> {
    let reason = refusal.to_string();
    let watches_threads =
        options.cpus.is_none() && !matches!(options.target, Target::System | Target::Cgroups(_));
    if !watches_threads || options.events.iter().all(|event| figure_of(event).is_none()) {
        let event = options.events.first().map_or("any event", |event| &event.name).into();
        return Err(Error::Refused { event, reason });
    }
    let waiting = PausedWorkload::start(options)?;
    let scope = Scope::resolve(&options.target, waiting.as_ref().map(PausedWorkload::pid), None)?;
    let needs_tracer = per_thread || !starts_at_exec(options);
    let mut tracer = needs_tracer.then(|| TracerThread::counting(options, &scope)).transpose()?;
    let enable = || tracer.iter().for_each(TracerThread::enable);

    let before = usage_of_children()?;
    let started = Instant::now();
    options.delay.is_zero().then(enable);
    let workload = waiting.map(PausedWorkload::release).transpose()?;
    let mut endings = Endings::new([stop, stop], workload.as_ref(), &options.target);
    let enable = |_: &mut ()| {
        enable();
        Ok(())
    };
    let wait = |_: &(), deadline| endings.wait(deadline);
    let (ending, started) = count_until_end(options, started, &mut (), enable, wait)?;
    let mut traced = tracer.as_mut().map(TracerThread::finish).unwrap_or_default();
    let elapsed = started.elapsed();
    let workload = workload.map(|child| end_workload(child, ending)).transpose()?;

    if !needs_tracer {
        let text = "the counts come from getrusage, so they leave out children that nobody waited \
                    for; --per-thread follows those too";
        traced.warnings.push(text.into());
    }
    let usages = match needs_tracer {
        true => traced.accounts.iter().map(|account| account.usage).collect(),
        false => vec![usage_of_children()?.since(before)],
    };
    let conclude = |event: &EventSpec| CountedEvent {
        name: event.name.clone(),
        attr: event.attr,
        lacks_kernel: false,
        total: count_of(event, &usages).ok_or_else(|| Uncounted::Refused(reason.clone())),
    };
    let of_thread = |account: ThreadAccount| ThreadCounts {
        counts: (options.events.iter())
            .map(|event| count_of(event, &[account.usage]).unwrap_or_default())
            .collect(),
        tid: account.tid,
        comm: Some(account.comm),
    };
    Ok(Counts {
        events: options.events.iter().map(conclude).collect(),
        threads: traced.accounts.into_iter().filter(|_| per_thread).map(of_thread).collect(),
        elapsed,
        ending,
        workload,
        warnings: traced.warnings,
    })
}

fn count_of(event: &EventSpec, usages: &[Usage]) -> Option<Count> {
    let running = usages.iter().map(|usage| usage.running_ns).sum();
    Some(Count { seen: usages.iter().map(figure_of(event)?).sum(), enabled: running, running })
}

/// The accounts do not tell user code from the kernel, and neither do the clocks.
fn figure_of(event: &EventSpec) -> Option<fn(&Usage) -> u64> {
    let attr = &event.attr;
    let is_limited = attr.flags.intersects(AttrFlags::EXCLUDE_USER | AttrFlags::EXCLUDE_KERNEL);
    Some(match attr.config {
        _ if attr.is_clock() => |usage| usage.running_ns,
        _ if attr.kind != EventType::SOFTWARE || is_limited => return None,
        software::PAGE_FAULTS => |usage| usage.minor_faults + usage.major_faults,
        software::MINOR_FAULTS => |usage| usage.minor_faults,
        software::MAJOR_FAULTS => |usage| usage.major_faults,
        software::CONTEXT_SWITCHES => |usage| usage.voluntary_switches + usage.forced_switches,
        _ => return None,
    })
}

/// Of all that this process has waited for.
fn usage_of_children() -> Result<Usage, Error> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).map_err(std::io::Error::from);
    let usage = usage.map_err(Error::failed_to("ask what the command used"))?;
    Ok(Usage {
        running_ns: (usage.user_time() + usage.system_time()).num_nanoseconds() as u64,
        voluntary_switches: usage.voluntary_context_switches() as u64,
        forced_switches: usage.involuntary_context_switches() as u64,
        minor_faults: usage.minor_page_faults() as u64,
        major_faults: usage.major_page_faults() as u64,
        ..Usage::default()
    })
}

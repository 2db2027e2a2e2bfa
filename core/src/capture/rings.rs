//! One ring for each CPU, as large as the events need and this user may have.

use nix::sys::resource::{Resource, getrlimit};

use super::plan::{Planned, on_common_clock};
use super::{Error, EventSpec};
use crate::event::{Attr, AttrFlags, EventType};
use crate::sys::{Ring, Watched, page_size, perf_setting};

/// Switch records come at any rate: this holds a quarter of a second of 200,000 a second.
const SMALLEST_DEFAULT: usize = 2 << 20;
const LARGEST_DEFAULT: usize = 16 << 20;
/// What all default rings together may take, on a machine with many CPUs.
const TOTAL_DEFAULT: usize = 256 << 20;
const FEW_BYTES: usize = 32 << 20;
/// What is assumed of an event whose rate is not known.
const BURST_HERTZ: u64 = 5000;
const PLAIN_SAMPLE_BYTES: usize = 512;

#[derive(Debug)]
pub(super) struct CpuRing {
    pub cpu: u32,
    pub ring: Ring,
    /// Whether it fills so slowly that stack copies may stay in it while they are unwound.
    pub lends: bool,
}

/// How many bytes arrive between two wake-ups of a ring's reader.
pub(super) fn watermark(capacity: usize) -> usize {
    capacity / 4
}

/// Maps a ring for each of `cpus`: of `asked` bytes, or else of the best size that is granted.
pub(super) fn map_rings(
    cpus: &[u32],
    events: &[Planned],
    asked: Option<usize>,
) -> Result<Vec<CpuRing>, Error> {
    let attrs = || events.iter().filter(|event| event.has_samples()).map(|event| &event.spec.attr);
    let largest_sample = attrs().map(sample_bytes).max().unwrap_or(0);
    let smallest = largest_sample.next_power_of_two().max(page_size());
    let mut capacity = match asked {
        Some(bytes) if bytes.next_power_of_two() < smallest => {
            return Err(Error::Impossible(format!(
                "a ring of {} kB cannot hold one sample; use at least `-m {}K`, or `--call-graph fp`",
                bytes >> 10,
                smallest >> 10
            )));
        }
        Some(bytes) => bytes.next_power_of_two(),
        None => default_capacity(bytes_in_a_tenth(attrs()), cpus.len()),
    };
    loop {
        let lends = capacity >= bytes_in_a_tenth(attrs());
        let map = |&cpu| Ok(CpuRing { cpu, ring: map_ring(cpu, capacity)?, lends });
        match cpus.iter().map(map).collect() {
            Err(Error::System { cause, .. })
                if matches!(cause.raw_os_error(), Some(libc::EPERM | libc::ENOMEM)) =>
            {
                if asked.is_some() || capacity / 2 < 2 * smallest {
                    return Err(over_limit(capacity, cpus.len()));
                }
                capacity /= 2;
            }
            result => return result,
        }
    }
}

fn sample_bytes(attr: &Attr) -> usize {
    (attr.sample_stack_user as usize + PLAIN_SAMPLE_BYTES).min(u16::MAX.into())
}

/// What a busy CPU writes in a tenth of a second.
fn bytes_in_a_tenth<'a>(attrs: impl Iterator<Item = &'a Attr>) -> usize {
    let hertz = |attr: &Attr| match attr.frequency() {
        Some(hertz) if attr.is_clock() || attr.kind != EventType::SOFTWARE => hertz,
        None if attr.is_clock() => 1_000_000_000 / attr.sample_period.max(10_000),
        // Other software events come in bursts, whatever their average.
        _ => BURST_HERTZ,
    };
    attrs.map(|attr| sample_bytes(attr) * hertz(attr).min(1 << 20) as usize / 10).sum()
}

fn default_capacity(bytes: usize, cpus: usize) -> usize {
    // Twice as much halves the reader's wake-ups, which are much of its cost.
    let bytes = if cpus * bytes <= FEW_BYTES { 2 * bytes } else { bytes };
    let share = 1 << (TOTAL_DEFAULT / cpus.max(1)).ilog2();
    bytes.next_power_of_two().min(LARGEST_DEFAULT).min(share).max(SMALLEST_DEFAULT)
}

/// The ring belongs to an idle event of our own thread, so it outlives any of the target's.
fn map_ring(cpu: u32, capacity: usize) -> Result<Ring, Error> {
    let mut owner = EventSpec { name: "any event".into(), ..EventSpec::dummy() };
    owner.attr = on_common_clock(owner.attr);
    owner.attr.flags |= AttrFlags::DISABLED | AttrFlags::WATERMARK;
    owner.attr.wakeup = watermark(capacity).try_into().unwrap_or(u32::MAX);
    let owner = owner.open(&Watched::Thread(0), Some(cpu), None)?;
    Ring::map(owner, capacity).map_err(Error::failed_to("map a ring"))
}

fn over_limit(capacity: usize, cpus: usize) -> Error {
    let locked = getrlimit(Resource::RLIMIT_MEMLOCK).map_or(0, |(soft, _)| soft >> 10);
    Error::Impossible(format!(
        "cannot map {cpus} rings of {} kB: a user's recorders share kernel.perf_event_mlock_kb \
         ({} kB a CPU), and each may add its `ulimit -l` ({locked} kB); raise one of them, stop \
         another recorder, or ask for less with -m",
        capacity >> 10,
        perf_setting("perf_event_mlock_kb").unwrap_or(0),
    ))
}

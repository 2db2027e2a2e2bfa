//! Hearing of an exec at once. The sampler's rings are read only every few milliseconds, by when a
//! brief process has taken its arguments with it. These rings wake their reader with each record.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use super::Arguments;
use crate::capture::pipeline::{first_record, spawn, waiting};
use crate::capture::plan::on_common_clock;
use crate::capture::{EventSpec, Scope, Target};
use crate::event::{AttrFlags, ByteOrder, Decoder, Event, Record};
use crate::sys::{PerfEvent, Ring, Stop, Watched, favour_this_thread, page_size, wait_readable};

const RING_BYTES: usize = 16 << 10;
/// The kernel tells of an exec before it has laid out the arguments. The pause grows.
const FIRST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// The kernel also tells of each thread's start and end. After so many wake-ups for those alone,
/// the reader rests between them.
const IDLE_WAKE_UPS: u32 = 64;
const REST: Duration = Duration::from_millis(5);

/// Dropping it ends its thread.
pub(in crate::capture) struct ExecWatch {
    halt: Stop,
    thread: Option<JoinHandle<()>>,
    _events: Vec<PerfEvent>,
}

impl ExecWatch {
    /// `None` if there is nothing to watch, or if the sampler has left no files or locked memory for
    /// it. Brief processes are then known by their names alone.
    pub fn start(target: &Target, scope: &Scope, arguments: &Arc<Arguments>) -> Option<Self> {
        arguments.0.as_ref()?;
        let watched = match target {
            Target::Threads(_) => return None,
            // A file for each of a server's threads and each CPU would be too dear.
            Target::Processes(_) => {
                scope.processes.iter().flatten().copied().map(Watched::Thread).collect()
            }
            _ => scope.watched.clone(),
        };
        let mut owner = EventSpec::dummy();
        owner.attr = on_common_clock(owner.attr);
        let mut listener = owner.clone();
        listener.attr.flags |= AttrFlags::COMM | AttrFlags::COMM_EXEC;
        listener.attr.flags.set(AttrFlags::INHERIT, target.is_inherited());
        owner.attr.flags |= AttrFlags::DISABLED | AttrFlags::WATERMARK;
        owner.attr.wakeup = 1;
        let mut rings = Vec::new();
        let mut events = Vec::new();
        for &cpu in &scope.cpus {
            let owner = owner.open(&Watched::Thread(0), Some(cpu), None).ok()?;
            let ring = Ring::map(owner, RING_BYTES.max(page_size())).ok()?;
            let opened = watched.iter().filter_map(|one| listener.open(one, Some(cpu), None).ok());
            events.extend(opened.filter(|event| event.write_to(&ring).is_ok()));
            rings.push(ring);
        }
        let event = Event { name: listener.name, attr: listener.attr, ids: Vec::new() };
        let decoder = Decoder::new(&[event], ByteOrder::NATIVE);
        let halt = Stop::new().ok()?;
        let halted = halt.clone();
        let arguments = arguments.clone();
        let thread = spawn("arguments", move || listen(rings, &decoder, &halted, &arguments));
        Some(Self { halt, thread: Some(thread.ok()?), _events: events })
    }
}

impl Drop for ExecWatch {
    fn drop(&mut self) {
        self.halt.request();
        self.thread.take().map(JoinHandle::join);
    }
}

/// An exec whose arguments have not been read yet.
struct Unread {
    pid: i32,
    time: u64,
    pause: Duration,
}

fn listen(mut rings: Vec<Ring>, decoder: &Decoder, halt: &Stop, arguments: &Arguments) {
    favour_this_thread();
    let mut unread = Vec::<Unread>::new();
    let mut spare = Vec::new();
    let mut idle_wake_ups = 0;
    loop {
        let (listened_to, timeout) = match idle_wake_ups > IDLE_WAKE_UPS {
            true => (&[][..], Some(REST)),
            false => (&rings[..], unread.iter().map(|exec| exec.pause).min()),
        };
        let fds: Vec<_> =
            [halt.as_fd()].into_iter().chain(listened_to.iter().map(AsFd::as_fd)).collect();
        if matches!(waiting(|| wait_readable(&fds, timeout)), Ok(Some(0)) | Err(_)) {
            return;
        }
        let _span = tracing::info_span!("record.arguments").entered();
        let records: usize =
            rings.iter_mut().map(|ring| read_execs(ring, decoder, &mut spare, &mut unread)).sum();
        idle_wake_ups = if records > 0 && unread.is_empty() { idle_wake_ups + 1 } else { 0 };
        unread.retain_mut(|exec| {
            exec.pause = (exec.pause * 3 / 2).max(FIRST_PAUSE);
            !arguments.look_at_new(exec.pid, exec.time) && exec.pause <= LONGEST_PAUSE
        });
    }
}

/// Empties a ring, and returns how many records it held.
fn read_execs(
    ring: &mut Ring,
    decoder: &Decoder,
    spare: &mut Vec<u8>,
    unread: &mut Vec<Unread>,
) -> usize {
    let length = (ring.head() - ring.tail()) as usize;
    let (mut bytes, mut records) = (ring.bytes(ring.tail(), length, spare).unwrap_or_default(), 0);
    while let Some(record) = first_record(bytes) {
        match decoder.decode(record, 0) {
            Ok((origin, Record::Comm(comm))) if comm.exec => {
                unread.push(Unread { pid: comm.pid, time: origin.time, pause: Duration::ZERO });
            }
            Ok((_, Record::Exit(task))) => unread.retain(|exec| exec.pid != task.tid),
            _ => {}
        }
        (bytes, records) = (&bytes[record.size()..], records + 1);
    }
    ring.release(0);
    records
}

//! Good requests, each on a thread of its own.

use std::io::ErrorKind;
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};
use std::thread::{Builder, Scope};
use std::time::{Duration, SystemTime};

use selfprof_core::capture::{History, Window};
use selfprof_core::export::pprof;
use selfprof_core::symbol::{Detail, KnownNames};
use selfprof_core::sys::now;

use super::reply::Reply;
use super::request::Wanted;
use super::scrapes::Scrapes;
use crate::input::{Needs, ReadingArgs};
use crate::live::FirstWarnings;
use crate::output::{tell, without_spinner};

const LIVE_HEAP: &str = "heap-leaked";
const INDEX: &str = "\
/debug/pprof/profile?seconds=N  where the time of the next N seconds goes
/debug/pprof/heap               the live heap, if selfprof was started with --heap";

pub struct Answers<'a> {
    scrapes: &'a Scrapes<'a>,
    heap: Option<(History, KnownNames)>,
    reading: ReadingArgs,
    /// Windows are loaded one at a time, so that memory does not follow the number of clients.
    loading: Mutex<()>,
    max_clients: usize,
    clients: AtomicUsize,
    warnings: FirstWarnings,
}

/// Counts a client until it is dropped.
struct ClientGuard<'a>(&'a AtomicUsize);

impl Drop for ClientGuard<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl<'a> Answers<'a> {
    pub fn new(
        scrapes: &'a Scrapes<'a>,
        heap: Option<(History, KnownNames)>,
        reading: ReadingArgs,
        max_clients: usize,
    ) -> Self {
        let (loading, clients, warnings) = Default::default();
        Self { scrapes, heap, reading, loading, max_clients, clients, warnings }
    }

    /// Takes over the client, or returns a short answer. It never waits.
    pub fn admit<'scope>(
        &'scope self,
        wanted: Wanted,
        client: &TcpStream,
        threads: &'scope Scope<'scope, '_>,
    ) -> Option<Reply> {
        match wanted {
            Wanted::Index => return Some(Reply::text(200, INDEX)),
            Wanted::Heap if self.heap.is_none() => {
                let why = "allocations are not sampled; start `selfprof serve --heap -- COMMAND`";
                return Some(Reply::text(404, why));
            }
            Wanted::Heap | Wanted::Profile(_) => {}
        }
        let others = self.clients.fetch_add(1, SeqCst);
        let guard = ClientGuard(&self.clients);
        if others >= self.max_clients {
            let why = format!("{others} scrapes are under way; try later, or raise --max-clients");
            return Some(Reply::text(503, &why));
        }
        let started = client.try_clone().and_then(|client| {
            Builder::new().name("scrape".into()).spawn_scoped(threads, move || {
                let reply = self.profile(wanted, &client).unwrap_or_else(|error| {
                    tell(format_args!("a scrape failed: {error:#}"));
                    Reply::text(500, &format!("{error:#}"))
                });
                // A client that has left needs no answer.
                let _ = client.set_nonblocking(false).and_then(|()| reply.send(&client));
                drop(guard);
            })
        });
        started.err().map(|error| Reply::text(503, &format!("{error}; try later")))
    }

    fn profile(&self, wanted: Wanted, client: &TcpStream) -> anyhow::Result<Reply> {
        let began = SystemTime::now();
        let is_wanted = || is_connected(client);
        let (sampled, reading) = match wanted {
            Wanted::Profile(length) => {
                (self.scrapes.sample(length, is_wanted)?, self.reading.clone())
            }
            _ => (self.live_heap(is_wanted), self.reading.clone().of_event(LIVE_HEAP)),
        };
        let Some((window, known)) = sampled else {
            return Ok(match is_wanted() {
                true => Reply::text(503, "the target has exited, or the server is ending"),
                false => {
                    Reply::text(400, "the client has closed its side; keep it open to the end")
                }
            });
        };
        let _alone = self.loading.lock().unwrap_or_else(PoisonError::into_inner);
        let needs = Needs { detail: Detail::Lines, ..Needs::default() };
        let opened = reading.open_window(&window, &known, needs)?;
        let mut profile = without_spinner(|| opened.load())?.profile;
        self.warnings.say(&profile.recording);
        // Stores divide by the duration, which must not shrink while the target is idle.
        profile.recording.sampled_span = Some((window.span().start, window.span().end));
        let mut gzipped = Vec::new();
        pprof::write_since(&profile, Some(began), &mut gzipped)?;
        Ok(Reply::profile(&gzipped))
    }

    /// A window of no length has only the blocks that are live.
    fn live_heap(&self, is_wanted: impl Fn() -> bool) -> Option<(Window, KnownNames)> {
        let (history, known) = self.heap.as_ref()?;
        let time = now();
        while !history.reaches(time, Duration::from_millis(500)) {
            is_wanted().then_some(())?;
        }
        Some((history.window(time, time).filter(|_| !history.has_ended())?, known.clone()))
    }
}

/// For a socket that does not block.
fn is_connected(client: &TcpStream) -> bool {
    client
        .peek(&mut [0])
        .map_or_else(|error| error.kind() == ErrorKind::WouldBlock, |read| read > 0)
}

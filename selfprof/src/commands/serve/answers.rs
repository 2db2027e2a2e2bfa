//! Good requests, each on a thread of its own.

use std::io::ErrorKind;
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};
use std::thread::{Builder, Scope};
use std::time::Duration;

use selfprof_core::export::pprof;
use selfprof_core::symbol::Detail;

use super::reply::Reply;
use super::request::Wanted;
use super::scrapes::Scrapes;
use crate::input::{Needs, ReadingArgs};
use crate::live::FirstWarnings;
use crate::output::tell;

const INDEX: &str = "\
/debug/pprof/profile?seconds=N  where the time of the next N seconds goes
/debug/pprof/heap               the live heap, if selfprof was started with --heap";

pub struct Answers<'a> {
    scrapes: &'a Scrapes<'a>,
    /// Windows are loaded one at a time, so that memory does not follow the number of clients.
    reading: Mutex<ReadingArgs>,
    max_clients: usize,
    clients: AtomicUsize,
    warnings: FirstWarnings,
}

/// Counts a client until it is dropped.
struct Seat<'a>(&'a AtomicUsize);

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl<'a> Answers<'a> {
    pub fn new(scrapes: &'a Scrapes<'a>, reading: ReadingArgs, max_clients: usize) -> Self {
        let (clients, warnings) = Default::default();
        Self { scrapes, reading: reading.into(), max_clients, clients, warnings }
    }

    /// Takes over the client, or returns a short answer. It never waits.
    pub fn admit<'scope>(
        &'scope self,
        wanted: Wanted,
        client: &TcpStream,
        threads: &'scope Scope<'scope, '_>,
    ) -> Option<Reply> {
        let length = match wanted {
            Wanted::Index => return Some(Reply::text(200, INDEX)),
            Wanted::Heap => {
                let why = "allocations are not sampled; start `selfprof serve --heap -- COMMAND`";
                return Some(Reply::text(404, why));
            }
            Wanted::Profile(length) => length,
        };
        let (others, seat) = (self.clients.fetch_add(1, SeqCst), Seat(&self.clients));
        if others >= self.max_clients {
            let why = format!("{others} scrapes are under way; try later, or raise --max-clients");
            return Some(Reply::text(503, &why));
        }
        let started = client.try_clone().and_then(|client| {
            Builder::new().name("scrape".into()).spawn_scoped(threads, move || {
                let reply = self.profile(length, &client).unwrap_or_else(|error| {
                    tell(format_args!("a scrape failed: {error:#}"));
                    Reply::text(500, &format!("{error:#}"))
                });
                // A client that has left needs no answer.
                let _ = client.set_nonblocking(false).and_then(|()| reply.send(&client));
                drop(seat);
            })
        });
        started.err().map(|error| Reply::text(503, &format!("{error}; try later")))
    }

    fn profile(&self, length: Duration, client: &TcpStream) -> anyhow::Result<Reply> {
        let Some((window, known)) = self.scrapes.sample(length, || is_connected(client))? else {
            return Ok(Reply::text(503, "the target has exited, or the server is ending"));
        };
        let reading = self.reading.lock().unwrap_or_else(PoisonError::into_inner);
        let needs = Needs { detail: Detail::Lines, ..Needs::default() };
        let mut profile = reading.load_window(&window, &known, needs)?.profile;
        self.warnings.say(&profile.recording);
        // Stores divide by the duration, which must not shrink while the target is idle.
        profile.recording.sampled_span = Some((window.span().start, window.span().end));
        let mut gzipped = Vec::new();
        pprof::write(&profile, &mut gzipped)?;
        Ok(Reply::profile(&gzipped))
    }
}

/// For a socket that does not block.
fn is_connected(client: &TcpStream) -> bool {
    client
        .peek(&mut [0])
        .map_or_else(|error| error.kind() == ErrorKind::WouldBlock, |read| read > 0)
}

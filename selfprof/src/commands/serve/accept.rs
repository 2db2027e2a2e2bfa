//! Connections until their requests are whole. One thread reads them all and waits for none, so
//! a client that is slow to ask takes nothing from the others.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use selfprof_core::sys::{Stop, wait_readable};

use super::reply::Reply;
use super::request::{MAX_REQUEST_BYTES, Rules, Wanted};

/// One more takes the place of the oldest.
const MAX_WAITING: usize = 128;
const TIME_TO_ASK: Duration = Duration::from_secs(5);
/// After a failure to accept, such as for lack of descriptors.
const PAUSE: Duration = Duration::from_millis(50);

struct Connection {
    stream: TcpStream,
    deadline: Instant,
    /// `None` once it has its answer. It is still read, because closing a socket with unread bytes
    /// would destroy that answer on its way.
    request: Option<Vec<u8>>,
}

/// Runs until `stop`. `admit` takes over the client of a good request, or has a short answer.
pub fn run(
    listener: &TcpListener,
    rules: &Rules,
    stop: &Stop,
    mut admit: impl FnMut(Wanted, &TcpStream) -> Option<Reply>,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let mut connections = VecDeque::<Connection>::new();
    loop {
        let waiting = connections.iter().map(|connection| connection.stream.as_fd());
        let sockets: Vec<_> = [stop.as_fd(), listener.as_fd()].into_iter().chain(waiting).collect();
        let patience = connections.front().map(|first| first.deadline - Instant::now());
        if wait_readable(&sockets, patience)? == Some(0) {
            return Ok(());
        }
        match listener.accept() {
            Ok((stream, _)) if stream.set_nonblocking(true).is_ok() => {
                let deadline = Instant::now() + TIME_TO_ASK;
                connections.push_back(Connection { stream, deadline, request: Some(Vec::new()) });
            }
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => std::thread::sleep(PAUSE),
            _ => {}
        }
        connections.retain_mut(|connection| connection.read_request(rules, &mut admit));
        let is_crowded = connections.len() > MAX_WAITING;
        if let Some(mut late) =
            connections.pop_front_if(|first| is_crowded || first.deadline <= Instant::now())
        {
            late.answer(&Reply::text(408, "the request did not come in time"));
        }
    }
}

impl Connection {
    /// Returns whether it stays.
    fn read_request(
        &mut self,
        rules: &Rules,
        admit: &mut impl FnMut(Wanted, &TcpStream) -> Option<Reply>,
    ) -> bool {
        let mut bytes = [0; MAX_REQUEST_BYTES];
        let length = match self.stream.read(&mut bytes) {
            Ok(0) => return false,
            Ok(length) => length,
            Err(error) => return error.kind() == io::ErrorKind::WouldBlock,
        };
        let Some(request) = &mut self.request else { return true };
        request.extend(&bytes[..length]);
        match rules.judge(request).map(|wanted| wanted.map(|wanted| admit(wanted, &self.stream))) {
            Ok(None) => {}
            Ok(Some(None)) => return false,
            Ok(Some(Some(reply))) => self.answer(&reply),
            Err(refusal) => self.answer(&refusal.into()),
        }
        true
    }

    fn answer(&mut self, reply: &Reply) {
        if self.request.take().is_some() {
            // A client that has left needs no answer.
            let _ = reply.send(&self.stream);
        }
    }
}

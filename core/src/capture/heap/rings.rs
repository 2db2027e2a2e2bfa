//! Merges the rings of the shared memory into one stream of messages, in order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;

use super::memory::Memory;
use super::protocol::{
    Field, HEADER_BYTES, LONGEST_MESSAGE, Message, RING_BYTES, RINGS, length_and_time,
};

/// A message from further in the future has another clock, and must not hold up its ring.
const CLOCK_SLACK: u64 = 1_000_000_000;

pub(super) struct Rings {
    memory: Arc<Memory>,
    /// The recorder's own, which the workload cannot change.
    tails: [u64; RINGS],
    /// As they were at the round's start, so that a round ends.
    heads: [u64; RINGS],
    /// The time, ring and length of each ring's next message of this round.
    next: BinaryHeap<Reverse<(u64, usize, usize)>>,
    /// The times that this round's messages may have.
    earliest: u64,
    latest: u64,
    message: Vec<u8>,
    /// How often the contents made no sense.
    pub damaged: u64,
}

impl Rings {
    /// No message can be from before `start`.
    pub fn new(memory: Arc<Memory>, start: u64) -> Self {
        Self {
            memory,
            tails: [0; RINGS],
            heads: [0; RINGS],
            next: BinaryHeap::new(),
            earliest: start,
            latest: start,
            message: vec![0; LONGEST_MESSAGE],
            damaged: 0,
        }
    }

    /// Looks for the messages up to `time`, which must have passed. Whatever led to one of them was
    /// published earlier still, so a block's end never overtakes its start.
    pub fn begin_round(&mut self, time: u64) {
        self.latest = time.max(self.earliest);
        self.next.clear();
        for ring in 0..RINGS {
            self.heads[ring] = self.memory.get(Field::Head(ring));
            self.look_at(ring);
        }
    }

    pub fn next_message(&mut self) -> Option<Message<'_>> {
        loop {
            let Reverse((time, ring, length)) = self.next.pop()?;
            self.memory.read(ring, self.tails[ring], &mut self.message[..length]);
            self.advance(ring, self.tails[ring].wrapping_add(length.next_multiple_of(8) as u64));
            self.look_at(ring);
            if Message::parse(&self.message[..length], time).is_ok() {
                return Message::parse(&self.message[..length], time).ok();
            }
            self.damaged += 1;
        }
    }

    /// Frees the rings of threads that were killed while they wrote.
    pub fn reclaim(&self) {
        for ring in 0..RINGS {
            let writer = self.memory.get(Field::Writer(ring));
            let is_gone = || match i32::try_from(writer) {
                Ok(tid) => kill(Pid::from_raw(tid), None) == Err(Errno::ESRCH),
                Err(_) => true,
            };
            if writer != 0 && is_gone() {
                let word = self.memory.word(Field::Writer(ring));
                let _ = word.compare_exchange(writer, 0, SeqCst, SeqCst);
            }
        }
    }

    fn look_at(&mut self, ring: usize) {
        let waiting = self.heads[ring].wrapping_sub(self.tails[ring]);
        if waiting == 0 {
            return;
        }
        let mut header = [0; HEADER_BYTES];
        self.memory.read(ring, self.tails[ring], &mut header);
        let (length, time) = length_and_time(&header);
        if !(HEADER_BYTES..=LONGEST_MESSAGE).contains(&length)
            || !(length.next_multiple_of(8) as u64..=RING_BYTES as u64).contains(&waiting)
        {
            self.damaged += 1;
            self.advance(ring, self.heads[ring]);
        } else if !(1..CLOCK_SLACK).contains(&time.saturating_sub(self.latest)) {
            self.next.push(Reverse((time.clamp(self.earliest, self.latest), ring, length)));
        }
    }

    fn advance(&mut self, ring: usize, tail: u64) {
        self.tails[ring] = tail;
        self.memory.set(Field::Tail(ring), tail);
    }
}

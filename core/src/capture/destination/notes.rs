//! The notes that a later part of a recording still needs.

use std::collections::VecDeque;
use std::sync::Arc;

use hashbrown::HashMap;
use serde::Deserialize;

use super::past::Past;
use crate::capture::{CommandCost, CompletedStacks, RecordedSpan, ThreadAccount, TracerTotals};
use crate::perfdata::{Note, NoteBody};
use crate::process::SeenArguments;

/// Notes go around the stage that orders records, so one may precede its process's first record.
const EARLINESS: u64 = 2_000_000_000;
/// A runtime that keeps compiling keeps naming its code. Past this, its oldest names are dropped.
const BYTES_PER_PROCESS: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Notes {
    /// Those of no process and no binary: each once, in order.
    lasting: Vec<Arc<Note>>,
    by_module: HashMap<String, OfModule>,
    by_process: HashMap<i32, OfProcess>,
    /// The accounts of ended threads, with the time at which they came.
    accounts: VecDeque<(u64, Arc<Note>)>,
}

#[derive(Default)]
struct OfProcess {
    notes: VecDeque<Arc<Note>>,
    bytes: usize,
    /// Its arguments and titles, with their times. Each holds until the next.
    titles: VecDeque<(u64, Arc<Note>)>,
    last_came: u64,
}

#[derive(Default)]
struct OfModule {
    notes: Vec<Arc<Note>>,
    unmapped: Option<u64>,
}

/// What a note is about, whatever its kind.
#[derive(Deserialize)]
struct Subject {
    pid: Option<i32>,
    module: Option<String>,
}

impl Notes {
    /// Takes a note that came when the records had reached `time`.
    pub fn add(&mut self, note: &Note, time: u64) {
        let mut words = note.as_bytes().splitn(2, |byte| *byte == b' ');
        let (kind, body) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let subject = body.starts_with(b"{").then(|| serde_json::from_slice(body).ok()).flatten();
        if is_total(note) {
        } else if kind == <Vec<ThreadAccount>>::KIND.as_bytes() {
            self.accounts.push_back((time, note.clone().into()));
        } else if let Some(SeenArguments { pid, time: seen, .. }) = note.get() {
            let own = self.by_process.entry(pid).or_default();
            own.titles.push_back((seen, note.clone().into()));
            own.last_came = time.max(seen);
        } else if let Some(Subject { pid: Some(pid), .. }) = subject {
            let own = self.by_process.entry(pid).or_default();
            own.notes.push_back(note.clone().into());
            (own.bytes, own.last_came) = (own.bytes + note.as_bytes().len(), time);
            while own.bytes > BYTES_PER_PROCESS
                && let Some(oldest) = own.notes.pop_front()
            {
                own.bytes -= oldest.as_bytes().len();
            }
        } else if let Some(Subject { module: Some(module), .. }) = subject {
            let own = self.by_module.entry(module).or_default();
            own.unmapped = None;
            add_once(&mut own.notes, note);
        } else {
            add_once(&mut self.lasting, note);
        }
    }

    /// Takes the word that no record after `time` has a module.
    pub fn end_module(&mut self, module: &str, time: u64) {
        self.by_module.entry_ref(module).or_default().unmapped = Some(time);
    }

    /// Drops those that nothing after `time` needs. `past` has reached that time.
    pub fn forget(&mut self, past: &Past, time: u64) {
        let is_old = |came: u64| came + EARLINESS < time;
        self.by_process.retain(|pid, own| !is_old(own.last_came) || past.has_process(*pid));
        self.by_module.retain(|_, own| !own.unmapped.is_some_and(is_old));
        for OfProcess { titles, .. } in self.by_process.values_mut() {
            titles.drain(..titles.partition_point(|(seen, _)| *seen < time).saturating_sub(1));
        }
        while self.accounts.pop_front_if(|(came, _)| is_old(*came)).is_some() {}
    }

    /// Those for the part that covers `span`.
    pub fn within(&self, span: RecordedSpan) -> Vec<Arc<Note>> {
        let of_processes = self
            .by_process
            .values()
            .flat_map(|own| own.notes.iter().chain(own.titles.iter().map(|(_, note)| note)));
        let accounts = self.accounts.iter().filter_map(|(_, note)| accounts_within(note, span));
        let of_modules = self.by_module.values().flat_map(|own| &own.notes);
        self.lasting
            .iter()
            .chain(of_modules)
            .chain(of_processes)
            .cloned()
            .chain(accounts.map(Arc::new))
            .collect()
    }
}

fn add_once(notes: &mut Vec<Arc<Note>>, note: &Note) {
    if !notes.iter().any(|known| **known == *note) {
        notes.push(note.clone().into());
    }
}

/// Whether a note sums up the whole recording, and so is false for a part.
pub(super) fn is_total(note: &Note) -> bool {
    let kind = note.as_bytes().split(|byte| *byte == b' ').next().unwrap_or_default();
    [RecordedSpan::KIND, CommandCost::KIND, CompletedStacks::KIND, TracerTotals::KIND]
        .iter()
        .any(|total| total.as_bytes() == kind)
}

/// An account cannot be divided, so it goes only with a part that has all of its thread's life.
pub(super) fn accounts_within(note: &Note, span: RecordedSpan) -> Option<Note> {
    let mut accounts: Vec<ThreadAccount> = note.get()?;
    accounts.retain(|account| span.start <= account.start && account.end <= span.end);
    (!accounts.is_empty()).then(|| Note::new(&accounts))
}

//! Sums each run's samples into rows that all runs share.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{BinaryId, CommonEvent, MatchId, Matching, Run, RunId};
use crate::analysis::file_name;
use crate::analysis::flat::SortKey;
use crate::analysis::numbered::Numbered;
use crate::load::LocationId;
use crate::profile::{Entry, LabelValue, Profile, Weight};

/// The kernel cuts a thread's name to this many bytes.
const MAX_COMM: usize = 15;

/// The part of a row's identity that a frame decides.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Code<'a> {
    pub binary: Option<BinaryId>,
    pub function: Option<MatchId>,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
}

/// The numbers of a row's context and of its code.
pub(super) type RowKey = (u32, u32);

/// The identities of rows.
pub(super) struct Identities<'a> {
    keys: &'a [SortKey],
    matching: &'a Matching,
    pub codes: Numbered<Code<'a>>,
    /// A value for each key, which is unknown for those that the code decides.
    pub contexts: Numbered<Vec<LabelValue>>,
}

/// One run's entries, by the identities of their rows.
pub(super) struct Keyed<'a> {
    run: Run<'a>,
    entries: Vec<(u32, &'a Entry)>,
    /// By location, innermost first.
    codes: Vec<SmallVec<[u32; 4]>>,
}

/// One run's sums.
#[derive(Default)]
pub(super) struct Tally {
    pub total: Weight,
    /// Each row's own cost, and its cost with its callees if that was asked for.
    pub rows: Vec<(RowKey, [Weight; 2])>,
    /// The sum of all samples' numbers of frames.
    pub frames: f64,
}

impl<'a> Identities<'a> {
    pub fn new(keys: &'a [SortKey], matching: &'a Matching) -> Self {
        Self { keys, matching, codes: Numbered::default(), contexts: Numbered::default() }
    }

    pub fn key(&mut self, id: RunId, run: Run<'a>, event: &CommonEvent<'a>) -> Keyed<'a> {
        let (catalog, matching) = (run.catalog(), self.matching);
        let [by_dso, by_symbol, by_file, by_line] =
            [SortKey::Dso, SortKey::Symbol, SortKey::SrcFile, SortKey::SrcLine]
                .map(|key| self.keys.contains(&key));
        let mut codes = Vec::with_capacity(catalog.locations.len());
        for (location, it) in (0..).map(LocationId).zip(&catalog.locations) {
            let mut callee = 0;
            let code = |(frame, function): (usize, MatchId)| {
                // A line is the instruction's own, even in the function that it is inlined in.
                let source = &it.frames[std::mem::replace(&mut callee, frame + 1)];
                let file = source.file.as_deref().filter(|_| by_file || by_line);
                self.codes.number(Code {
                    binary: by_dso.then_some(matching[function].binary),
                    function: by_symbol.then_some(function),
                    file: file.map(file_name),
                    line: source.line.filter(|_| by_line),
                })
            };
            codes.push(matching.real_frames(id, location).map(code).collect());
        }
        let mut known = HashMap::new();
        let entries = event.entries(id, catalog).map(|entry| {
            let context = known.entry((entry.thread, entry.labels)).or_insert_with(|| {
                let values = self.keys.iter().map(|key| self.context(key, id, run.profile, entry));
                self.contexts.number(values.collect())
            });
            (*context, entry)
        });
        Keyed { run, entries: entries.collect(), codes }
    }

    fn context(&self, key: &SortKey, id: RunId, profile: &Profile, entry: &Entry) -> LabelValue {
        if *key != SortKey::Comm || id.side != 0 {
            return key.of_entry(profile, entry);
        }
        // A program's threads are named after it.
        let comm = |name: &str| name[..name.floor_char_boundary(MAX_COMM)].to_owned();
        let name = profile.recording.catalog[entry.thread].name().into_owned();
        let renamed = self.matching.renamed.iter().rfind(|it| comm(&it.old) == name);
        LabelValue::Text(renamed.map_or(name, |it| comm(&it.new)).into())
    }
}

impl Keyed<'_> {
    pub fn tally(&self, code_count: usize, children: bool) -> Tally {
        let _phase = tracing::info_span!("report.analyze", records = self.entries.len()).entered();
        let (mut tally, mut row_ids) = (Tally::default(), HashMap::new());
        // By code, the context in which it was last seen and its row there; this spares the hashing.
        let mut recent = vec![(u32::MAX, 0); code_count];
        // By row, the last entry that was added to it: recursion counts once.
        let mut last_entries = Vec::new();
        for (index, &(context, entry)) in self.entries.iter().enumerate() {
            tally.total += entry.weight;
            let stack = self.run.catalog().walk(entry.stack);
            let codes = stack.flat_map(|location| &self.codes[location.0 as usize]);
            for (depth, &code) in codes.take(if children { usize::MAX } else { 1 }).enumerate() {
                let recent = &mut recent[code as usize];
                if recent.0 != context {
                    let row = row_ids.entry((context, code)).or_insert_with(|| {
                        tally.rows.push(((context, code), Default::default()));
                        last_entries.push(usize::MAX);
                        tally.rows.len() - 1
                    });
                    *recent = (context, *row);
                }
                let [own, total] = &mut tally.rows[recent.1].1;
                if depth == 0 {
                    *own += entry.weight;
                }
                if std::mem::replace(&mut last_entries[recent.1], index) != index {
                    *total += entry.weight;
                }
                tally.frames += entry.weight.samples as f64;
            }
        }
        tally
    }
}

//! The tables of one thread and event.

use std::io::{self, Write};
use std::sync::Arc;

use hashbrown::HashMap;
use serde_json::{Value, json};

use super::spool::{ColumnId, Spool};
use crate::analysis::numbered::Numbered;
use crate::binary::ModuleKind;
use crate::event::{EventDescription, Unit};
use crate::load::{Catalog, FunctionId, FunctionKind, LocationId, Trie};
use crate::process::ThreadId;

/// Each with its colour.
pub(super) const CATEGORIES: [(&str, &str); 4] =
    [("Other", "gray"), ("User", "yellow"), ("Kernel", "orange"), ("JIT", "green")];

pub(super) struct Track {
    pub named_after: Option<ThreadId>,
    pub name: String,
    pub is_main: bool,
    weight_type: &'static str,
    pub start: u64,
    pub last_time: u64,
    /// Each is a function too.
    frames: Numbered<(Arc<str>, usize)>,
    frame_ids: HashMap<FunctionId, u32>,
    /// The rows of the stack table since the last spill. The viewer merges rows that repeat others.
    recent_stacks: Trie,
    earlier_stacks: u64,
    samples: u64,
    stack_columns: [(&'static str, ColumnId); 2],
    sample_columns: [(&'static str, ColumnId); 4],
}

impl Track {
    pub fn new(start: u64, is_main: bool, event: EventDescription, spool: &mut Spool) -> Self {
        let mut column = |name| (name, spool.add_column());
        Self {
            named_after: None,
            name: String::new(),
            is_main,
            weight_type: match event.unit() {
                _ if event.is_stretch() => "tracing-ms",
                Unit::Bytes => "bytes",
                _ => "samples",
            },
            start,
            last_time: 0,
            frames: Numbered::default(),
            frame_ids: HashMap::new(),
            recent_stacks: Trie::default(),
            earlier_stacks: 0,
            samples: 0,
            stack_columns: ["prefix", "frame"].map(&mut column),
            sample_columns: ["stack", "timeDeltas", "weight", "threadCPUDelta"].map(&mut column),
        }
    }

    /// The row of a stack whose locations are given innermost first.
    pub fn stack(&mut self, path: &[LocationId], catalog: &Catalog, spool: &mut Spool) -> u64 {
        let [(_, prefixes), (_, frames)] = self.stack_columns;
        let mut node = 0;
        for frame in path.iter().rev().flat_map(|location| catalog[*location].frames.iter().rev()) {
            let frame = *(self.frame_ids.entry(frame.function))
                .or_insert_with(|| self.frames.number(describe(catalog, frame.function)));
            let parent = node;
            let known = self.recent_stacks.last();
            node = self.recent_stacks.child(parent, frame);
            if node > known {
                match parent {
                    0 => spool.push(prefixes, "null"),
                    _ => spool.push_number(prefixes, self.row_of(parent)),
                }
                spool.push_number(frames, frame.into());
            }
        }
        self.row_of(node)
    }

    fn row_of(&self, node: u32) -> u64 {
        (self.earlier_stacks + u64::from(node)).saturating_sub(1)
    }

    pub fn forget_stacks(&mut self) {
        self.earlier_stacks += u64::from(std::mem::take(&mut self.recent_stacks).last());
    }

    /// Times are nanoseconds. The viewer needs them in order, so a late sample takes the last one's.
    pub fn add_sample(&mut self, stack: u64, time: u64, weight: u64, cpu: u64, spool: &mut Spool) {
        let [stacks, deltas, weights, cpu_deltas] = self.sample_columns.map(|(_, column)| column);
        let delta = time.saturating_sub(self.last_time);
        self.last_time += delta;
        self.samples += 1;
        spool.push_number(stacks, stack);
        spool.push(deltas, &format!("{}.{:06}", delta / 1_000_000, delta % 1_000_000));
        spool.push_number(weights, weight);
        spool.push_number(cpu_deltas, cpu / 1000);
    }

    /// Writes the object of a thread, which has the fields of `identity` too.
    pub fn write(&self, identity: &Value, spool: &Spool, out: &mut impl Write) -> io::Result<()> {
        let frames = &self.frames.values;
        let (length, each) = (frames.len(), Vec::from_iter(0..frames.len()));
        let all = |value: Value| vec![value; length];
        let empty_table = |columns: &[&str]| {
            let columns = columns.iter().map(|name| (*name, json!([])));
            Value::from_iter(columns.chain([("length", json!(0))]))
        };
        let tables = json!({
            "isMainThread": self.is_main, "processType": "default", "pausedRanges": [],
            "registerTime": self.start as f64 / 1e6, "unregisterTime": null,
            "processShutdownTime": null, "showMarkersInTimeline": false,
            "stringArray": Vec::from_iter(frames.iter().map(|(name, _)| &**name)),
            "frameTable": {
                "length": length, "func": each,
                "category": Vec::from_iter(frames.iter().map(|(_, category)| category)),
                "subcategory": all(0.into()), "address": all((-1).into()),
                "inlineDepth": all(0.into()), "innerWindowID": all(0.into()),
                "nativeSymbol": all(Value::Null), "line": all(Value::Null), "column": all(Value::Null),
            },
            "funcTable": {
                "length": length, "name": each, "isJS": all(false.into()),
                "relevantForJS": all(false.into()), "resource": all((-1).into()),
                "fileName": all(Value::Null), "lineNumber": all(Value::Null),
                "columnNumber": all(Value::Null),
            },
            "markers": empty_table(&["category", "data", "endTime", "name", "phase", "startTime"]),
            "nativeSymbols": empty_table(&["address", "functionSize", "libIndex", "name"]),
            "resourceTable": empty_table(&["lib", "name", "host", "type"]),
        });
        out.write_all(b"{")?;
        for (name, value) in [identity, &tables].into_iter().filter_map(Value::as_object).flatten()
        {
            write!(out, "\"{name}\":{value},")?;
        }
        let stacks = self.earlier_stacks + u64::from(self.recent_stacks.last());
        write!(out, "\"stackTable\":{{\"length\":{stacks}")?;
        write_columns(&self.stack_columns, spool, out)?;
        let weight_type = self.weight_type;
        write!(
            out,
            "}},\"samples\":{{\"length\":{},\"weightType\":\"{weight_type}\"",
            self.samples
        )?;
        write_columns(&self.sample_columns, spool, out)?;
        out.write_all(b"}}")
    }
}

fn write_columns(
    columns: &[(&str, ColumnId)],
    spool: &Spool,
    out: &mut impl Write,
) -> io::Result<()> {
    columns.iter().try_for_each(|(name, column)| {
        write!(out, ",\"{name}\":")?;
        spool.write(*column, out)
    })
}

/// A function's name, and its index among [`CATEGORIES`].
fn describe(catalog: &Catalog, id: FunctionId) -> (Arc<str>, usize) {
    let (function, module) = (&catalog[id], catalog.module_of(id));
    let name = match function.kind {
        FunctionKind::Unnamed => format!("{} in {}", function.name, module.name).into(),
        _ => function.name.clone(),
    };
    let category = match module.key.kind {
        ModuleKind::Anonymous { .. } => 3,
        _ if module.key.is_kernel() => 2,
        _ => 1,
    };
    (name, category)
}

//! Samples summed by sort keys, each row with and without its callees.

use std::cmp::Reverse;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use hashbrown::HashMap;

use super::by_location::ByLocation;
use super::numbered::Numbered;
use super::sums;
use crate::load::{Catalog, Frame, FunctionId, FunctionKind, Location};
use crate::process::ModuleId;
use crate::profile::{Entry, EventProfile, Label, LabelValue, Profile, Weight};
use crate::text::file_name;

/// What rows are told apart by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SortKey {
    /// The thread's name.
    Comm,
    /// The process.
    Pid,
    /// The thread.
    Tid,
    /// The module's name.
    Dso,
    /// The function.
    Symbol,
    /// The source file.
    SrcFile,
    /// The source file and line.
    SrcLine,
    /// A label, which the profile must have been loaded with.
    Label(Label),
}

impl SortKey {
    /// The names of all keys, as a list for people.
    pub fn choices() -> String {
        let names: Vec<_> = named_keys().map(|(name, _)| name).collect();
        format!("{} and field:NAME", names.join(", "))
    }

    /// The value that an entry's thread or labels give; unknown for a key that frames decide.
    pub(super) fn of_entry(&self, profile: &Profile, entry: &Entry) -> LabelValue {
        let thread = &profile.recording.catalog[entry.thread];
        match self {
            Self::Comm => LabelValue::Text(thread.name().into()),
            Self::Pid => LabelValue::Number(thread.pid.into()),
            Self::Tid => LabelValue::Number(thread.tid.into()),
            Self::Label(label) => match profile.labels.iter().position(|loaded| loaded == label) {
                Some(index) => profile.label_values[entry.labels.0 as usize][index].clone(),
                None => LabelValue::Unknown,
            },
            Self::Dso | Self::Symbol | Self::SrcFile | Self::SrcLine => LabelValue::Unknown,
        }
    }
}

/// Every key that has a name. A new one is a [label](Label::named).
fn named_keys() -> impl Iterator<Item = (&'static str, SortKey)> {
    let of_threads_and_frames = [
        ("comm", SortKey::Comm),
        ("pid", SortKey::Pid),
        ("tid", SortKey::Tid),
        ("dso", SortKey::Dso),
        ("symbol", SortKey::Symbol),
        ("srcfile", SortKey::SrcFile),
        ("srcline", SortKey::SrcLine),
    ];
    let labels =
        Label::names().filter_map(|name| Some((name, SortKey::Label(Label::named(name)?))));
    of_threads_and_frames.into_iter().chain(labels)
}

/// Text that names no sort key.
#[derive(Debug, thiserror::Error)]
#[error("choose among {}", SortKey::choices())]
pub struct UnknownKey;

impl FromStr for SortKey {
    type Err = UnknownKey;

    /// As in perf, the start of a name will do: `sym`.
    fn from_str(text: &str) -> Result<Self, UnknownKey> {
        if let Some(field) = text.trim().strip_prefix("field:") {
            return Ok(Self::Label(Label::Field(field.into())));
        }
        let text = text.trim().to_lowercase();
        let mut matching = named_keys().filter(|(name, _)| name.starts_with(&text));
        matching.next().filter(|_| matching.next().is_none()).map(|(_, key)| key).ok_or(UnknownKey)
    }
}

impl fmt::Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(label @ Label::Field(name)) if label.name().is_none() => {
                write!(f, "field:{name}")
            }
            _ => named_keys()
                .filter(|(_, key)| key == self)
                .try_for_each(|(name, _)| f.write_str(name)),
        }
    }
}

/// How to sum.
#[derive(Clone, Debug)]
pub struct FlatOptions {
    /// What rows are told apart by.
    pub keys: Vec<SortKey>,
    /// Whether inlined functions have rows of their own.
    pub inline: bool,
    /// Whether to keep the rows that only call others, and to sort by totals.
    pub children: bool,
}

impl Default for FlatOptions {
    fn default() -> Self {
        Self { keys: vec![SortKey::Dso, SortKey::Symbol], inline: false, children: false }
    }
}

/// The samples that agree in every key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// A value for each key.
    pub values: Vec<LabelValue>,
    /// Its function, if that is among the keys.
    pub function: Option<FunctionId>,
    /// Its source file, if that or the line is among the keys.
    pub file: Option<Arc<str>>,
    /// Its line, if that is among the keys.
    pub line: Option<u32>,
    /// The samples taken in it.
    pub own: Weight,
    /// Those and the samples taken in its callees; recursion counts once.
    pub total: Weight,
}

/// The part of a row's identity that a frame decides.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Code {
    dso: Option<Arc<str>>,
    function: Option<FunctionId>,
    file: Option<Arc<str>>,
    line: Option<u32>,
}

/// The rows of `event`, heaviest first.
pub fn rows(profile: &Profile, event: &EventProfile, options: &FlatOptions) -> Vec<Row> {
    let _phase = tracing::info_span!("report.analyze", records = event.entries.len()).entered();
    let catalog = &profile.recording.catalog;
    let (codes, codes_at) = codes_by_location(catalog, options);
    let mut contexts = Numbered::<Vec<LabelValue>>::default();
    let mut context_ids = HashMap::new();
    let entries = event.entries.iter().map(|entry| {
        let context = *context_ids.entry((entry.thread, entry.labels)).or_insert_with(|| {
            contexts.number(options.keys.iter().map(|key| key.of_entry(profile, entry)).collect())
        });
        (context, entry)
    });
    let mut sums = sums::sum(catalog, entries, &codes_at, true).rows;
    sums.retain(|(_, [own, _])| options.children || own.samples > 0);
    let row = |((context, code), [own, total]): (sums::RowKey, [Weight; 2])| {
        let keys = options.keys.iter().zip(&contexts[context]);
        let values = keys.map(|(key, of_context)| value(key, catalog, of_context, &codes[code]));
        let Code { function, file, line, .. } = codes[code].clone();
        Row { values: values.collect(), function, file, line, own, total }
    };
    let mut rows: Vec<Row> = sums.into_iter().map(row).collect();
    let rank = |row: &Row| Reverse((options.children.then_some(row.total), row.own));
    rows.sort_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| a.values.cmp(&b.values)));
    rows
}

/// The distinct codes, and for each location the numbers of its own, innermost first.
fn codes_by_location(
    catalog: &Catalog,
    options: &FlatOptions,
) -> (Numbered<Code>, ByLocation<u32>) {
    let has = |key: SortKey| options.keys.contains(&key);
    let (dso, symbol, line) = (has(SortKey::Dso), has(SortKey::Symbol), has(SortKey::SrcLine));
    let file = line || has(SortKey::SrcFile);
    let merged = with_inlined_copies_merged(catalog);
    let code = |location: &Location, frame: &Frame| {
        // A line is the instruction's own, even in a row for the function that it is inlined in.
        let source = if options.inline { frame } else { &location.frames[0] };
        Code {
            dso: dso.then(|| catalog[location.place.module].name.clone()),
            function: symbol.then_some(merged[frame.function.0 as usize]),
            file: source.file.clone().filter(|_| file),
            line: source.line.filter(|_| line),
        }
    };
    let (mut codes, mut codes_at) = (Numbered::default(), ByLocation::default());
    for location in &catalog.locations {
        let frames = location.visible_frames(options.inline).iter();
        codes_at.push(frames.map(|frame| codes.number(code(location, frame))));
    }
    (codes, codes_at)
}

/// For each function, itself; or for an inlined one, the only physical function of its name.
pub(crate) fn with_inlined_copies_merged(catalog: &Catalog) -> Vec<FunctionId> {
    let functions = || (0..).map(FunctionId).zip(&catalog.functions);
    let mut physical: HashMap<(ModuleId, &str), Option<FunctionId>> = HashMap::new();
    for (id, function) in
        functions().filter(|(_, function)| matches!(function.kind, FunctionKind::Physical(_)))
    {
        physical
            .entry((function.module, &function.name))
            .and_modify(|only| *only = None)
            .or_insert(Some(id));
    }
    functions()
        .map(|(id, function)| {
            physical.get(&(function.module, &*function.name)).copied().flatten().unwrap_or(id)
        })
        .collect()
}

fn value(key: &SortKey, catalog: &Catalog, of_context: &LabelValue, code: &Code) -> LabelValue {
    let text = match key {
        SortKey::Dso => code.dso.clone(),
        SortKey::Symbol => code.function.map(|id| catalog[id].name.clone()),
        SortKey::SrcFile => code.file.clone(),
        SortKey::SrcLine => {
            code.file.as_ref().zip(code.line).map(|(file, line)| short_line(file, line).into())
        }
        _ => return of_context.clone(),
    };
    text.map_or(LabelValue::Unknown, LabelValue::Text)
}

/// `main.c:12`.
pub fn short_line(file: &str, line: u32) -> String {
    format!("{}:{line}", file_name(file))
}

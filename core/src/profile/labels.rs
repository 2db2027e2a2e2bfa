//! The labels that have a name, and how a sample gets its value for each. A new sort key is a row
//! of [`NAMED`].

use super::{Label, LabelValue};
use crate::load::{LoadedSample, Recording};

type ValueOf = fn(&Recording, &LoadedSample) -> Option<LabelValue>;

const NAMED: &[(&str, ValueOf)] = &[
    ("cpu", |_, sample| Some(LabelValue::Number(sample.recorded.origin.cpu?.into()))),
    ("phase", |recording, sample| {
        let origin = &sample.recorded.origin;
        Some(LabelValue::Text(recording.phase_at(origin.tid, origin.time)?.into()))
    }),
    ("cmdline", |recording, sample| {
        let origin = &sample.recorded.origin;
        recording.processes.cmdline_at(origin.pid, origin.time).map(LabelValue::Text)
    }),
    ("state", |recording, sample| Some(LabelValue::Text(recording.state_of(sample).name().into()))),
    ("wait", |recording, sample| {
        Some(LabelValue::Text(recording.activity_of(sample)?.wait.as_ref()?.kind.name().into()))
    }),
];

/// A label without a variant of its own is a field whose name begins so, as no tracepoint's does.
const NOT_A_FIELD: char = '@';

impl Label {
    /// The label that the sort key `name` stands for, such as `cpu` or `cmdline`.
    pub fn named(name: &str) -> Option<Self> {
        Self::names().any(|known| known == name).then(|| match name {
            "cpu" => Self::Cpu,
            "phase" => Self::Phase,
            _ => Self::Field(format!("{NOT_A_FIELD}{name}")),
        })
    }

    /// Its name as a sort key; `None` for a field of a tracepoint or a probe.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Cpu => Some("cpu"),
            Self::Phase => Some("phase"),
            Self::Field(field) => field.strip_prefix(NOT_A_FIELD),
        }
    }

    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        NAMED.iter().map(|(name, _)| *name)
    }

    pub(crate) fn value_of(&self, recording: &Recording, sample: &LoadedSample) -> LabelValue {
        let value = match (self.name(), self) {
            (None, Self::Field(name)) => field(name, recording, sample),
            (name, _) => (NAMED.iter().find(|(known, _)| Some(*known) == name))
                .and_then(|(_, value_of)| value_of(recording, sample)),
        };
        value.unwrap_or(LabelValue::Unknown)
    }
}

fn field(name: &str, recording: &Recording, sample: &LoadedSample) -> Option<LabelValue> {
    let (_, text) = recording.fields(sample).into_iter().find(|(field, _)| field == name)?;
    Some(text.parse().map_or_else(|_| LabelValue::Text(text.into()), LabelValue::Number))
}

//! What a recording says about each of its probes, and the values that this gives its hits.

use serde::{Deserialize, Serialize};

use super::fetch::{Fetched, Fetches};
use super::reading::Snapshot;
use super::site::Contents;
use crate::event::little_endian;
use crate::perfdata::NoteBody;

/// The way in which control passes a probe on a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Passage {
    /// A call begins.
    Entry,
    /// A call ends.
    Return,
}

/// How to read the hits of one probe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    /// The name of its event, or of its events if it is made of breakpoints.
    pub event: String,
    /// The text that asked for it.
    pub text: String,
    pub(super) values: Vec<String>,
    pub(super) sites: Vec<(Contents, Fetches)>,
    pub(super) encoding: Encoding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Encoding {
    /// The kernel's fields, which begin at `start`.
    Fetched { start: usize, strings: usize, faults_give_zero: bool },
    /// The recorder's: the site in 4 bytes, the frame in 8, then each value as text and a NUL.
    Shown,
}

impl NoteBody for Description {
    const KIND: &'static str = "probe";
}

/// One hit of a probe.
pub struct Hit<'a> {
    description: &'a Description,
    contents: &'a Contents,
    fetched: Option<Fetched<'a>>,
    raw: &'a [u8],
}

impl Description {
    /// The hit whose sample has the raw data `raw`.
    pub fn hit<'a>(&'a self, raw: &'a [u8]) -> Option<Hit<'a>> {
        let site = |start| self.sites.get(little_endian(raw.get(start..)?.get(..4)?) as usize);
        let (contents, fetched) = match self.encoding {
            Encoding::Shown => (&site(0)?.0, None),
            Encoding::Fetched { start, strings, faults_give_zero } => {
                let (contents, fetches) = site(start)?;
                (contents, Some(Fetched { raw, start, strings, faults_give_zero, fetches }))
            }
        };
        Some(Hit { description: self, contents, fetched, raw })
    }

    /// The functions whose calls it sees begin or end.
    pub fn calls(&self) -> impl Iterator<Item = (Passage, &str)> {
        self.sites
            .iter()
            .filter_map(|(contents, _)| contents.call.as_ref())
            .map(|call| (call.passage, &*call.function))
    }
}

impl<'a> Hit<'a> {
    /// Each value's name and text. One that could not be read gives the reason, in `<` and `>`.
    pub fn values(&self) -> Vec<(String, String)> {
        let names = self.description.values.iter().cloned();
        match &self.fetched {
            Some(fetched) => names
                .zip(self.contents.readings.iter().map(|reading| reading.show(fetched)))
                .collect(),
            None => {
                let texts = self.raw.get(12..).unwrap_or_default().split(|byte| *byte == 0);
                names.zip(texts.map(|text| String::from_utf8_lossy(text).into())).collect()
            }
        }
    }

    pub(crate) fn is_poll(&self) -> bool {
        self.contents.call.as_ref().is_some_and(|call| call.is_poll)
    }

    /// If a call begins or ends here: which, of what function, and the address of its frame.
    pub fn call(&self) -> Option<(Passage, &'a str, u64)> {
        let call = self.contents.call.as_ref()?;
        let frame = match &self.fetched {
            Some(fetched) => fetched.number(&call.frame)?,
            None => little_endian(self.raw.get(4..12)?),
        };
        Some((call.passage, &call.function, frame))
    }
}

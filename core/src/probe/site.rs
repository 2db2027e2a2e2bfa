//! A probe that has been found in a binary.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Passage;
use super::reading::Reading;
use super::term::Term;
use crate::address::{ElfAddress, FileOffset};
use crate::arch::probing::{RETURN_ADDRESS_BYTES, STACK_POINTER};

/// A probe that is ready to be set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// The name of its event, such as `probe_server:parse`.
    pub name: String,
    /// The text that asked for it.
    pub text: String,
    /// The file that holds it; `None` for the kernel.
    pub file: Option<PathBuf>,
    /// The names of its values.
    pub values: Vec<String>,
    /// Each address at which it is hit.
    pub(crate) sites: Vec<Site>,
    /// What it will miss or disturb.
    pub warnings: Vec<String>,
    /// Whether the kernel catches the return by replacing the return address at each site.
    pub(crate) diverts_return: bool,
}

/// One address of a probe.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Site {
    /// Its address in the binary.
    pub address: ElfAddress,
    /// Its position in the file.
    pub offset: FileOffset,
    /// The symbol and the offset, for people.
    pub place: String,
    /// What the kernel's probes are placed by: a symbol, and its address in the terms of `address`.
    pub(super) anchor: Option<(String, u64)>,
    /// The counter that tells a program that its marker is watched.
    pub(super) semaphore: Option<FileOffset>,
    pub(super) contents: Contents,
}

/// What a hit of one site says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Contents {
    /// One for each of the probe's values.
    pub readings: Vec<Reading>,
    /// If a call begins or ends here.
    pub call: Option<Call>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Call {
    pub passage: Passage,
    pub function: String,
    /// The stack pointer before the call, which its entry and its return share.
    pub frame: Term,
    /// Whether the function is the body of an `async fn` or block.
    #[serde(default)]
    pub is_poll: bool,
}

impl Call {
    /// The frame at a function's first and last instructions, or else just after it has returned.
    pub fn frame(has_returned: bool) -> Term {
        Term::Register(STACK_POINTER).plus(if has_returned { 0 } else { RETURN_ADDRESS_BYTES })
    }
}

impl Probe {
    pub(super) fn warn_of_absent_values(&mut self) {
        for (index, name) in self.values.iter().enumerate() {
            let reasons =
                self.sites.iter().filter_map(|site| match &site.contents.readings[index] {
                    Reading::Absent(reason) => Some(reason),
                    _ => None,
                });
            if let reasons @ [first, ..] = &reasons.collect::<Vec<_>>()[..] {
                self.warnings.push(format!(
                    "`{name}` is <{first}> at {} of the {} addresses of `{}`; `selfprof probe --vars` \
                     shows where it can be read",
                    reasons.len(),
                    self.sites.len(),
                    self.text
                ));
            }
        }
    }

    /// Makes the names of `probes` differ, as perf does: by `_1`, `_2` and so on.
    pub fn name_apart(probes: &mut [Self]) {
        for index in 0..probes.len() {
            let (earlier, rest) = probes.split_at_mut(index);
            let wanted = rest[0].name.clone();
            let mut number = 0;
            while earlier.iter().any(|other| other.name == rest[0].name) {
                number += 1;
                rest[0].name = format!("{wanted}_{number}");
            }
        }
    }
}

impl Site {
    /// Whether a program runs this site's code only while root has it probed.
    pub fn has_semaphore(&self) -> bool {
        self.semaphore.is_some()
    }
}

//! A recorder on a thread of its own, whose history a command reads while it goes on.

use std::collections::HashSet;
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use anyhow::anyhow;
use selfprof_core::binary::Binaries;
use selfprof_core::capture::{self, Delivery, History, Options, Progress, Summary};
use selfprof_core::load::Recording;
use selfprof_core::symbol::KnownNames;
use selfprof_core::sys::Stop;

use crate::commands::record::flags::SamplingFlags;
use crate::output::{say_warnings, warn};
use crate::search::SearchArgs;

/// Dropping it ends the recording, and its command.
pub struct LiveRecorder {
    pub history: History,
    /// That of its command.
    pub pid: Option<i32>,
    stop: Stop,
    thread: Option<JoinHandle<Result<Summary, capture::Error>>>,
}

impl LiveRecorder {
    /// Returns once the events are open and the command runs. Its binaries go among those `known`.
    pub fn start(
        flags: &SamplingFlags,
        options: Options,
        history: History,
        known: &KnownNames,
    ) -> anyhow::Result<Self> {
        let stop = Stop::new()?;
        let (began, has_begun) = channel();
        let delivery = Delivery::Live(history.clone(), known.binaries().clone());
        let (own_flags, own_stop) = (flags.clone(), stop.clone());
        let record = move || {
            let recorder = own_flags.recorder(&options).with_delivery(delivery);
            recorder.record(&own_stop, &mut |progress| {
                if let Progress::Started { pid } = progress {
                    own_flags.announce(&options);
                    let _ = began.send(pid);
                }
            })
        };
        let thread = std::thread::Builder::new().name("record".into()).spawn(record)?;
        let mut recorder = Self { history, pid: None, stop, thread: Some(thread) };
        let Ok(pid) = has_begun.recv() else {
            return Err(recorder.end().err().unwrap_or_else(|| anyhow!("sampling did not begin")));
        };
        recorder.pid = pid;
        Ok(recorder)
    }

    pub fn end(mut self) -> anyhow::Result<Summary> {
        self.stop.request();
        let ended = self.thread.take().and_then(|thread| thread.join().ok());
        Ok(ended.ok_or_else(|| anyhow!("the recorder's thread has died"))??)
    }
}

impl Drop for LiveRecorder {
    fn drop(&mut self) {
        self.stop.request();
        self.thread.take().map(JoinHandle::join);
    }
}

/// Names for recordings of this machine, of which none is read yet.
pub fn no_names_yet(search: &SearchArgs) -> KnownNames {
    KnownNames::for_many_loads(Arc::new(Binaries::new(search.options())))
}

/// Each window words its warnings with its own figures, so only the first of a kind is said.
#[derive(Default)]
pub struct FirstWarnings(Mutex<HashSet<&'static str>>);

impl FirstWarnings {
    pub fn say(&self, recording: &Recording) {
        let mut said = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let new: Vec<_> =
            recording.notices().iter().filter(|notice| !said.contains(notice.kind())).collect();
        said.extend(new.iter().map(|notice| notice.kind()));
        new.iter().for_each(|notice| warn(notice.message()));
        say_warnings();
    }
}

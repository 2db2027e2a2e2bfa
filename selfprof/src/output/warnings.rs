//! Warnings wait until the result has been shown. They are then merged by kind and ranked, and the
//! largest three get a line each.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};

use selfprof_core::load::Notice;

use super::messages::{print_warning, tell};
use super::text::{columns, counted};

const LINES_SHOWN: usize = 3;
/// A kind that touches less of the samples is only counted.
const LEAST_SHARE: f64 = 0.01;
/// Beyond this a line loses its asides, and then its other remedies.
const SHORT_COLUMNS: usize = 130;
/// Beyond this, a line of these kinds loses its cause too, and keeps its remedy.
const LONG_COLUMNS: usize = 160;
const KINDS_WITH_CAUSES: [&str; 3] = ["cut-stacks", "unnamed-code", "no-lines"];
/// Each message of these kinds is about something else.
const UNMERGED_KINDS: [&str; 3] = ["other", "recorder", "unseen-heap"];
/// Without a share, these put the whole result in doubt; the others rank as if they had a tenth.
const GRAVE_KINDS: [&str; 5] =
    ["not-whole", "unseen-heap", "no-samples", "unmatched-pattern", "detached-program"];

static WAITING: Mutex<Warnings> = Mutex::new(Warnings::new());

fn waiting() -> MutexGuard<'static, Warnings> {
    WAITING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Warns once, though the recorder may give a message and the recording then repeat it.
pub fn warn(message: impl Display) {
    waiting().add(message.to_string());
}

/// Warns of something that has a kind of its own.
pub fn notify(notice: Notice) {
    learn_kinds(std::slice::from_ref(&notice));
    warn(notice);
}

/// Takes a recording's notices, so that a warning that ends with one's message has its kind and share.
pub fn learn_kinds(notices: &[Notice]) {
    waiting().learn(notices);
}

/// For a command that loads one profile after another, for as long as it runs.
pub fn forget_kinds() {
    waiting().known.clear();
}

/// Notes that the result has the counts of small things amiss in its heading.
pub(super) fn note_heading() {
    waiting().has_heading = true;
}

/// Has all warnings said in full.
pub fn be_verbose() {
    waiting().is_verbose = true;
}

/// Says the warnings so far. That happens anyway when the command ends.
pub fn say_warnings() {
    let mut warnings = waiting();
    let (lines, small) = warnings.lines();
    lines.iter().for_each(print_warning);
    if small > 0 && lines.is_empty() && !warnings.has_heading {
        let small = counted(small as u64, "warning");
        tell(format_args!("{small} about under 1% of the samples; -v shows all"));
    }
    warnings.said = warnings.messages.len();
    warnings.known.clear();
}

struct Warnings {
    messages: Vec<String>,
    said: usize,
    /// The notices of each recording.
    known: Vec<Vec<Notice>>,
    is_verbose: bool,
    has_heading: bool,
}

/// The warnings of one kind.
struct Group<'a> {
    kind: &'static str,
    /// Each with its recording and its share.
    members: Vec<(&'a str, usize, Option<f64>)>,
}

impl Group<'_> {
    /// In the recording that it touches most.
    fn share(&self) -> Option<f64> {
        let mut by_recording = BTreeMap::new();
        for (_, recording, share) in &self.members {
            *by_recording.entry(recording).or_insert(0.0) += (*share)?;
        }
        by_recording.into_values().reduce(f64::max).map(|share: f64| share.min(1.0))
    }

    fn rank(&self) -> f64 {
        self.share().unwrap_or(if GRAVE_KINDS.contains(&self.kind) { 1.0 } else { 0.1 })
    }

    fn line(&self) -> String {
        let (largest, _, its_share) = self.members[0];
        let rest = match (self.members.len() - 1, self.share().zip(its_share)) {
            (0, _) => String::new(),
            (more, Some((all, own))) if all - own >= LEAST_SHARE => {
                format!(" (with {more} like it: {:.0}%)", 100.0 * all)
            }
            (more, _) => format!(" (and {more} like it)"),
        };
        let line = shortened(largest, SHORT_COLUMNS - rest.len()) + &rest;
        let is_long = columns(&line) > LONG_COLUMNS && KINDS_WITH_CAUSES.contains(&self.kind);
        is_long.then(|| without_cause(&line)).flatten().unwrap_or(line)
    }
}

impl Warnings {
    const fn new() -> Self {
        Self {
            messages: Vec::new(),
            said: 0,
            known: Vec::new(),
            is_verbose: false,
            has_heading: false,
        }
    }

    fn add(&mut self, message: String) {
        if !self.messages.contains(&message) {
            self.messages.push(message);
        }
    }

    fn learn(&mut self, notices: &[Notice]) {
        self.known.push(notices.to_vec());
    }

    /// Largest first, as are their members.
    fn groups(&self) -> Vec<Group<'_>> {
        let mut groups: Vec<Group> = Vec::new();
        for message in &self.messages[self.said..] {
            // A comparison puts the recording's name first.
            let known = self.known.iter().enumerate().find_map(|(recording, notices)| {
                Some((
                    recording,
                    notices.iter().find(|notice| message.ends_with(notice.message()))?,
                ))
            });
            let (kind, member) = match known {
                Some((recording, notice)) => {
                    (notice.kind(), (&**message, recording, notice.share()))
                }
                None => ("other", (&**message, 0, None)),
            };
            let merges = !UNMERGED_KINDS.contains(&kind);
            match groups.iter_mut().find(|group| merges && group.kind == kind) {
                Some(group) => group.members.push(member),
                None => groups.push(Group { kind, members: vec![member] }),
            }
        }
        for group in &mut groups {
            group.members.sort_by(|(.., a), (.., b)| b.unwrap_or(0.0).total_cmp(&a.unwrap_or(0.0)));
        }
        groups.sort_by(|a, b| b.rank().total_cmp(&a.rank()));
        groups
    }

    /// What to say, and how many kinds touch samples but too few.
    fn lines(&self) -> (Vec<String>, usize) {
        let mut groups = self.groups();
        if self.is_verbose {
            let members = groups.iter().flat_map(|group| &group.members);
            return (members.map(|(message, ..)| message.to_string()).collect(), 0);
        }
        let small = groups.split_off(groups.partition_point(|group| group.rank() >= LEAST_SHARE));
        let mut lines: Vec<_> = groups.iter().take(LINES_SHOWN).map(Group::line).collect();
        if groups.len() > LINES_SHOWN {
            lines[LINES_SHOWN - 1] += &format!(" (-v shows {} more)", groups.len() - LINES_SHOWN);
        }
        (lines, small.iter().filter(|group| group.rank() > 0.0).count())
    }
}

/// `message`, which reads `what: cause; remedy, or another`, with whole parts left out until it fits.
fn shortened(message: &str, width: usize) -> String {
    let mut text = message.to_owned();
    while columns(&text) > width {
        let remedy = text.find("; ").unwrap_or(text.len());
        let aside = text.rfind(" (").and_then(|start| {
            let end = start + text[start..].find(')')? + 1;
            (!text[start..].starts_with(" (-") && !text[..end].ends_with("%)"))
                .then_some(start..end)
        });
        let other_remedy = text.rfind(", or ").filter(|start| *start > remedy);
        let Some(part) = aside.or(other_remedy.map(|start| start..text.len())) else { break };
        text.replace_range(part, "");
    }
    text
}

fn without_cause(message: &str) -> Option<String> {
    let (before, remedy) = message.rsplit_once("; ")?;
    let (what, _) = before.rsplit_once(": ").filter(|(_, cause)| !cause.contains("; "))?;
    Some(format!("{what}; {remedy}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(notices: &[Notice], is_verbose: bool) -> (Vec<String>, usize) {
        let mut warnings = Warnings { is_verbose, ..Warnings::new() };
        warnings.learn(notices);
        notices.iter().for_each(|notice| warnings.add(notice.to_string()));
        warnings.lines()
    }

    #[test]
    fn the_three_largest_kinds_get_a_line() {
        let notices = [
            Notice::new("no-lines", "lines").touching(2, 100),
            Notice::new("unnamed-code", "in a").touching(10, 100),
            Notice::new("lost-records", "lost").touching(1, 1000),
            Notice::new("cut-stacks", "cut").touching(25, 100),
            Notice::new("unnamed-code", "in b").touching(20, 100),
            Notice::new("not-whole", "torn"),
        ];
        let expected = ["torn", "in b (with 1 like it: 30%)", "cut (-v shows 1 more)"];
        assert_eq!(lines(&notices, false), (expected.map(Into::into).into(), 1));
        assert_eq!(lines(&notices, true).0, ["torn", "in b", "in a", "cut", "lines", "lost"]);
    }

    #[test]
    fn a_long_line_loses_whole_parts() {
        let message = "no names: stripped; install it, or set URLS (build id 1234)";
        assert_eq!(shortened(message, 50), "no names: stripped; install it, or set URLS");
        assert_eq!(shortened(message, 10), "no names: stripped; install it");
        assert_eq!(
            without_cause("no names: stripped; install it").unwrap(),
            "no names; install it"
        );
    }
}

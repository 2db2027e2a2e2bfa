//! Lists of events, in perf's syntax.

use std::cell::OnceCell;
use std::io;
use std::path::Path;

use glob::Pattern;

use super::pmu::Pmu;
use super::{EventSpec, modifiers, names, terms};
use crate::capture::Error;
use crate::event::{AttrFlags, EventType, ReadFormat, SampleType, TracepointFormat};
use crate::sys::Tracefs;

/// An event, with its PMU and the term that selects it there.
type Candidate<'a> = (EventSpec, Option<&'a Pmu>, &'a str);

/// Turns text into events, by what a machine says that it has.
#[derive(Debug)]
pub struct EventParser {
    pmus: Vec<Pmu>,
    /// Several on a hybrid CPU, none in most virtual machines.
    cores: Vec<Pmu>,
    tracefs: OnceCell<io::Result<Tracefs>>,
}

impl Default for EventParser {
    /// A parser for this machine.
    fn default() -> Self {
        Self::with_devices(Path::new("/sys/bus/event_source/devices"))
    }
}

impl EventParser {
    /// A parser for the PMUs that the sysfs folder `devices` describes.
    pub fn with_devices(devices: &Path) -> Self {
        let pmus = Pmu::all(devices);
        let cores = pmus.iter().filter(|pmu| pmu.is_core()).cloned().collect();
        Self { pmus, cores, tracefs: OnceCell::new() }
    }

    /// The names of the PMUs of the CPU's cores.
    pub(crate) fn core_pmus(&self) -> Vec<&str> {
        self.cores.iter().map(|pmu| pmu.name.as_str()).collect()
    }

    /// Every name that stands for an event, tracepoints aside, whether or not it can be opened.
    pub(crate) fn known_names(&self) -> impl Iterator<Item = String> {
        let generic = names::generic_events().map(|(name, ..)| name);
        generic.chain(self.pmus.iter().flat_map(Pmu::aliases))
    }

    /// Parses a list such as `cycles:u,{cpu/event=0x3c/,branches},sched:sched_*`. On a hybrid CPU
    /// a hardware event, or a group that holds one, gives one for each kind of core.
    pub fn parse(&self, list: &str) -> Result<Vec<EventSpec>, Error> {
        let mut events = Vec::new();
        for text in split_list(list) {
            let parsed = match text.strip_prefix('{') {
                Some(group) => self.group(group),
                None => self.event(text, ""),
            };
            events
                .extend(parsed.map_err(|problem| Error::BadEvent { text: text.into(), problem })?);
        }
        Ok(events)
    }

    fn group(&self, text: &str) -> Result<Vec<EventSpec>, String> {
        let (members, letters) = text.rsplit_once('}').ok_or("its `{` is never closed")?;
        let letters = letters.strip_prefix(':').unwrap_or(letters);
        let members = split_list(members).into_iter().map(|member| self.event(member, letters));
        let members = members.collect::<Result<Vec<_>, _>>()?.concat();
        let mut places: Vec<_> =
            members.iter().filter_map(|member| member.cpus.clone()).map(Some).collect();
        places.sort();
        places.dedup();
        if places.is_empty() {
            places.push(None);
        }
        let group_on = |cpus: Option<Vec<u32>>| {
            let here = members.iter().filter(|member| member.cpus.is_none() || member.cpus == cpus);
            join(here.map(|member| EventSpec { cpus: cpus.clone(), ..member.clone() }).collect())
        };
        Ok(places.into_iter().flat_map(group_on).collect())
    }

    fn event(&self, text: &str, group_letters: &str) -> Result<Vec<EventSpec>, String> {
        if let Some(place) = text.strip_prefix("mem:") {
            let (mut event, letters) = names::breakpoint(place)?;
            modifiers::apply(&mut event, &[letters, group_letters].concat())?;
            return Ok(vec![event]);
        }
        let (head, terms, letters) = self.split_event(text)?;
        let mut events = Vec::new();
        for (mut event, pmu, selector) in self.candidates(head, terms.is_some())? {
            let parts = [selector, terms.unwrap_or("")].into_iter().filter(|part| !part.is_empty());
            let all_terms = parts.collect::<Vec<_>>().join(",");
            let given_name = terms::apply(&mut event, &all_terms, pmu, self.cores.len() > 1)?;
            modifiers::apply(&mut event, &[letters, group_letters].concat())?;
            event.name = match (given_name, pmu) {
                (Some(name), _) => name,
                (None, Some(pmu)) => format!("{}/{all_terms}/{letters}", pmu.name),
                (None, None) if event.tracepoint.is_some() => event.name,
                (None, None) => text.into(),
            };
            events.push(event);
        }
        Ok(events)
    }

    /// Splits `HEAD/TERMS/LETTERS` or `HEAD:LETTERS`, where a tracepoint's head has a colon too.
    fn split_event<'a>(
        &self,
        text: &'a str,
    ) -> Result<(&'a str, Option<&'a str>, &'a str), String> {
        if let Some((head, rest)) = text.split_once('/') {
            let (terms, letters) = rest.rsplit_once('/').ok_or("its terms lack the closing `/`")?;
            return Ok((head, Some(terms), letters.strip_prefix(':').unwrap_or(letters)));
        }
        Ok(match text.rsplit_once(':') {
            Some((head, letters))
                if head.contains(':')
                    || modifiers::are_modifiers(letters)
                    || names::lookup(head).is_some() =>
            {
                (head, None, letters)
            }
            _ => (text, None, ""),
        })
    }

    /// What `head` stands for.
    fn candidates<'a>(
        &'a self,
        head: &'a str,
        has_terms: bool,
    ) -> Result<Vec<Candidate<'a>>, String> {
        let on = |pmu: &'a Pmu, selector| {
            let event = EventSpec { cpus: pmu.cpus(), ..EventSpec::numbered("", pmu.kind, 0) };
            (event, Some(pmu), selector)
        };
        if let Some((system, name)) = head.split_once(':') {
            let formats = self.tracepoints(system, name)?.into_iter();
            return Ok(formats.map(|format| (EventSpec::tracepoint(format), None, "")).collect());
        }
        if let Some(pmu) = self.pmus.iter().find(|pmu| has_terms && pmu.name == head) {
            return Ok(vec![on(pmu, "")]);
        }
        let found: Vec<_> = match names::lookup(head) {
            Some((kind, config)) if kind == EventType::SOFTWARE || self.cores.len() < 2 => {
                vec![(EventSpec::numbered("", kind, config), None, "")]
            }
            Some(_) => self.cores.iter().map(|pmu| on(pmu, head)).collect(),
            None => (self.pmus.iter().filter(|pmu| pmu.alias(head).is_some()))
                .map(|pmu| on(pmu, head))
                .collect(),
        };
        if found.is_empty() {
            let hint = names::suggestion(head, self.known_names());
            let what = if has_terms { "event or PMU" } else { "event" };
            return Err(format!(
                "this machine has no such {what}{hint}; `selfprof doctor --events` lists its events"
            ));
        }
        Ok(found)
    }

    fn tracepoints(&self, system: &str, name: &str) -> Result<Vec<TracepointFormat>, String> {
        let tracefs = self.tracefs.get_or_init(Tracefs::open).as_ref().map_err(|error| {
            format!("tracepoints are described in tracefs, which cannot be opened ({error}); run as root")
        })?;
        let pattern = |text| Pattern::new(text).map_err(|error| error.to_string());
        let systems = pattern(system)?;
        let wanted = pattern(name)?;
        let all_systems =
            tracefs.systems().map_err(|error| format!("cannot list tracefs: {error}"))?;
        let (mut formats, mut others) = (Vec::new(), Vec::new());
        for system in all_systems.iter().filter(|system| systems.matches(system)) {
            for name in tracefs.tracepoints(system).unwrap_or_default() {
                if !wanted.matches(&name) {
                    others.push(name);
                    continue;
                }
                let text =
                    tracefs.format(system, &name).map_err(|error| format!("{name}: {error}"))?;
                formats.push(
                    TracepointFormat::parse(system, &text)
                        .map_err(|error| format!("{name}: {error}"))?,
                );
            }
        }
        if formats.is_empty() {
            let hint = match others.is_empty() {
                true => names::suggestion(system, all_systems.into_iter()),
                false => names::suggestion(name, others.into_iter()),
            };
            return Err(format!(
                "this kernel has no such tracepoint{hint}; `selfprof doctor --events` lists them"
            ));
        }
        Ok(formats)
    }
}

/// Makes the first event the leader of the others.
fn join(mut group: Vec<EventSpec>) -> Vec<EventSpec> {
    if let [leader, members @ ..] = &mut group[..] {
        let leader_reads = leader.attr.sample_type.contains(SampleType::READ);
        leader.attr.read_format.set(ReadFormat::GROUP, leader_reads);
        for member in members {
            (member.in_group, member.read_by_leader) = (true, leader_reads);
            member.attr.read_format = leader.attr.read_format;
            // The kernel takes these from a leader alone.
            member.attr.flags -= AttrFlags::PINNED | AttrFlags::EXCLUSIVE;
        }
    }
    group
}

/// Splits at the commas that are neither in braces nor between slashes.
fn split_list(list: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let mut start = 0;
    let mut member = 0;
    let (mut in_group, mut in_terms) = (false, false);
    for (at, character) in list.char_indices() {
        match character {
            '{' => (in_group, member) = (true, at + 1),
            '}' => in_group = false,
            // A breakpoint's one slash comes before its length.
            '/' if list.get(member..at).is_some_and(|text| text.starts_with("mem:")) => {}
            '/' => in_terms = !in_terms,
            ',' if !in_terms => {
                member = at + 1;
                if !in_group {
                    items.push(list[start..at].trim());
                    start = member;
                }
            }
            _ => {}
        }
    }
    items.push(list[start..].trim());
    items
}

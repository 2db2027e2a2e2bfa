//! `-e` and `--filter`, which are read by their order: a filter belongs to the events before it.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};
use selfprof_core::capture::{Error, EventParser, EventSpec};

const EVENTS: &str = "sampled_events";
const FILTERS: &str = "tracepoint_filters";

/// Each list of events, with its filter.
#[derive(Clone, Debug, Default)]
pub struct EventFlags(Vec<(String, Option<String>)>);

impl EventFlags {
    pub fn parse(&self) -> Result<Vec<EventSpec>, Error> {
        let mut all = Vec::new();
        let parser = std::cell::LazyCell::new(EventParser::default);
        for (list, filter) in &self.0 {
            let mut events = parser.parse(list)?;
            let mut tracepoints =
                events.iter_mut().filter(|event| event.tracepoint.is_some()).peekable();
            if filter.is_some() && tracepoints.peek().is_none() {
                let problem = "--filter must follow an -e that names a tracepoint".into();
                return Err(Error::BadEvent { text: list.clone(), problem });
            }
            tracepoints.for_each(|event| event.filter.clone_from(filter));
            all.extend(events);
        }
        Ok(all)
    }

    /// Takes the event `name` out of the lists, and tells whether it was there.
    pub fn remove(&mut self, name: &str) -> bool {
        let mut was_there = false;
        self.0.retain_mut(|(list, _)| {
            let (found, rest): (Vec<_>, Vec<_>) = list.split(',').partition(|event| *event == name);
            let is_left = !rest.is_empty();
            was_there |= !found.is_empty();
            *list = rest.join(",");
            is_left
        });
        was_there
    }

    pub fn arguments(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|(list, filter)| {
            [format!("--event={list}")]
                .into_iter()
                .chain(filter.iter().map(|filter| format!("--filter={filter}")))
        })
    }
}

impl clap::Args for EventFlags {
    fn augment_args(command: Command) -> Command {
        let events = Arg::new(EVENTS).short('e').long("event").value_name("EVENTS").help(
            "Events, such as cycles:u, page-faults, cpu/event=0x3c/, sched:sched_* or {a,b} \
             [default: cycles, or else cpu-clock]",
        );
        let filters = Arg::new(FILTERS).long("filter").value_name("CONDITION").help(
            "Keep only those hits of the tracepoints just named that meet a condition on their fields",
        );
        command.args([events, filters].map(|arg| arg.action(ArgAction::Append)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for EventFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let placed = |id| {
            let values = matches.get_many::<String>(id).into_iter().flatten();
            matches.indices_of(id).into_iter().flatten().zip(values.cloned())
        };
        let mut lists: Vec<(String, Option<String>)> =
            placed(EVENTS).map(|(_, list)| (list, None)).collect();
        for (place, filter) in placed(FILTERS) {
            let before = placed(EVENTS).filter(|(at, _)| *at < place).count();
            let Some((_, earlier)) = lists[..before].last_mut() else {
                return Err(clap::Error::raw(
                    ErrorKind::MissingRequiredArgument,
                    "--filter must follow an -e",
                ));
            };
            *earlier = Some(
                earlier
                    .take()
                    .map_or(filter.clone(), |earlier| format!("({earlier}) && ({filter})")),
            );
        }
        Ok(Self(lists))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

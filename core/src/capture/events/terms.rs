//! The terms between an event's slashes.

use super::EventSpec;
use super::names::{lookup, number};
use super::pmu::{Pmu, config_word};
use crate::event::{Attr, AttrFlags, EventType};

const COMMON_TERMS: &str = "name, period, freq, call-graph, stack-size, config, config1, config2";

/// Applies a list such as `event=0x3c,inv,period=1000`. Returns the name that it gives the event.
pub(super) fn apply(
    event: &mut EventSpec,
    terms: &str,
    pmu: Option<&Pmu>,
    hybrid: bool,
) -> Result<Option<String>, String> {
    let mut given_name = None;
    for (name, value) in split(terms) {
        match (name, value) {
            ("name", Some(value)) => given_name = Some(value.trim_matches('\'').into()),
            ("period" | "freq", Some(value)) => {
                event.attr.sample_period = number(value)?;
                event.attr.flags.set(AttrFlags::FREQ, name == "freq");
            }
            ("call-graph", Some(value)) => event.stacks = Some(value.parse()?),
            ("stack-size", Some(value)) => event.stacks = Some(format!("dwarf,{value}").parse()?),
            (_, None) if select_event(&mut event.attr, name, pmu, hybrid)? => {}
            _ => set_field(&mut event.attr, name, value, pmu)?,
        }
    }
    Ok(given_name)
}

fn split(terms: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    terms.split_terminator(',').map(str::trim).map(|term| match term.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (term, None),
    })
}

/// Makes `attr` the event of `pmu` that is called `name`, if there is one.
fn select_event(
    attr: &mut Attr,
    name: &str,
    pmu: Option<&Pmu>,
    hybrid: bool,
) -> Result<bool, String> {
    let Some(pmu) = pmu else { return Ok(false) };
    if let Some(terms) = pmu.alias(name) {
        // A `?` leaves the value to a term of the user's.
        for (name, value) in split(&terms).filter(|(_, value)| *value != Some("?")) {
            set_field(attr, name, value, Some(pmu))?;
        }
        return Ok(true);
    }
    match lookup(name) {
        Some((EventType::RAW, config)) => attr.config = config,
        Some((kind @ (EventType::HARDWARE | EventType::CACHE), config)) if pmu.is_core() => {
            // The upper half of a generic event's config says which kind of core is meant.
            let which = if hybrid { u64::from(pmu.kind.0) << 32 } else { 0 };
            (attr.kind, attr.config) = (kind, config | which);
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn set_field(
    attr: &mut Attr,
    name: &str,
    value: Option<&str>,
    pmu: Option<&Pmu>,
) -> Result<(), String> {
    let value = value.map_or(Ok(1), number)?;
    if let Some(word) = config_word(attr, name) {
        *word = value;
    } else if !pmu.map_or(Ok(false), |pmu| pmu.set_field(attr, name, value))? {
        let own = pmu.into_iter().flat_map(|pmu| [pmu.fields(), pmu.aliases()]).flatten();
        let own: String = own.map(|name| format!(", {name}")).collect();
        return Err(format!("there is no term `{name}`; the choices are {COMMON_TERMS}{own}"));
    }
    Ok(())
}

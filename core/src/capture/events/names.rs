//! The events that need no description from the machine: generic, raw and breakpoints.

use super::EventSpec;
use crate::event::{Attr, EventType};

const SYNONYMS: [(&str, &str); 7] = [
    ("cpu-cycles", "cycles"),
    ("branch-instructions", "branches"),
    ("idle-cycles-frontend", "stalled-cycles-frontend"),
    ("idle-cycles-backend", "stalled-cycles-backend"),
    ("faults", "page-faults"),
    ("cs", "context-switches"),
    ("migrations", "cpu-migrations"),
];

/// Every generic event: its name, type and config.
pub(super) fn generic_events() -> impl Iterator<Item = (String, EventType, u64)> {
    let table = |kind, names: &'static [&str]| {
        names.iter().zip(0..).map(move |(name, config)| (name.to_string(), kind, config))
    };
    let caches = Attr::CACHE_NAMES.iter().zip(0_u64..).flat_map(|(cache, which)| {
        Attr::CACHE_OPERATIONS.as_flattened().iter().zip(0_u64..).map(move |(operation, index)| {
            let config = which | (index / 2) << 8 | (index % 2) << 16;
            (format!("{cache}-{operation}"), EventType::CACHE, config)
        })
    });
    table(EventType::HARDWARE, &Attr::HARDWARE_NAMES)
        .chain(table(EventType::SOFTWARE, &Attr::SOFTWARE_NAMES))
        .chain(caches)
}

/// The type and config of a generic event, or of a raw one such as `r1a8`.
pub(super) fn lookup(name: &str) -> Option<(EventType, u64)> {
    let name = SYNONYMS.iter().find(|(other, _)| *other == name).map_or(name, |(_, usual)| usual);
    let generic = generic_events().find(|(known, ..)| known.eq_ignore_ascii_case(name));
    generic.map(|(_, kind, config)| (kind, config)).or_else(|| {
        let digits = name.strip_prefix('r')?;
        let config = u64::from_str_radix(digits.strip_prefix("0x").unwrap_or(digits), 16).ok()?;
        Some((EventType::RAW, config))
    })
}

/// Parses a decimal or `0x` number.
pub(super) fn number(text: &str) -> Result<u64, String> {
    let parsed = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    parsed.map_err(|_| format!("`{text}` is not a number of at most 64 bits"))
}

/// Parses `ADDRESS[/LENGTH][:rwx][:MODIFIERS]`, and returns the modifiers beside the event.
pub(super) fn breakpoint(text: &str) -> Result<(EventSpec, &str), String> {
    let (place, rest) = text.split_once(':').unwrap_or((text, ""));
    let (access, modifiers) = match rest.split_once(':') {
        Some(both) => both,
        None if rest.starts_with(['r', 'w', 'x']) => (rest, ""),
        None => ("", rest),
    };
    let (bp_type, usual_length) = match access {
        "r" => (1, 4),
        "w" => (2, 4),
        "" | "rw" | "wr" => (3, 4),
        "x" => (4, size_of::<usize>() as u64),
        _ => return Err("a breakpoint's access is r, w, rw or x".into()),
    };
    let (config1, config2) = match place.split_once('/') {
        Some((address, length)) => (number(address)?, number(length)?),
        None => (number(place)?, usual_length),
    };
    let attr = Attr { kind: EventType::BREAKPOINT, bp_type, config1, config2, ..Attr::default() };
    Ok((EventSpec::new(format!("mem:{text}"), attr), modifiers))
}

/// A hint at the one of `known` that `typed` may have meant, or nothing.
pub(super) fn suggestion(typed: &str, known: impl Iterator<Item = String>) -> String {
    let typed: String = typed.chars().take(100).collect();
    let nearest = known.map(|name| (strsim::damerau_levenshtein(&typed, &name), name)).min();
    match nearest {
        Some((distance, name)) if distance <= 1 + typed.len() / 4 => format!(" (`{name}` is near)"),
        _ => String::new(),
    }
}

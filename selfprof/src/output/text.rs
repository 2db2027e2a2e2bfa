//! Names and numbers as a terminal shows them.

use std::borrow::Cow;

use selfprof_core::symbol::{ShortNames, shorter_forms};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// `text` with every character that a terminal would obey written as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    let obeyed =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if is_plain(text) || !text.contains(obeyed) {
        return text.into();
    }
    text.chars()
        .map(|c| if obeyed(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// Whether each byte is a letter of one column, which is quick to tell.
fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'))
}

/// The columns that printable `text` takes.
pub fn columns(text: &str) -> usize {
    if is_plain(text) { text.len() } else { text.width() }
}

/// The width of standard output, if it is a terminal or `COLUMNS` is set.
pub fn terminal_width() -> Option<usize> {
    let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    stated.or_else(|| Some(terminal_size::terminal_size_of(std::io::stdout())?.0.0.into()))
}

/// `text` in at most `width` columns. The middle goes, since both ends of a name tell the most.
pub fn fit(text: &str, width: usize) -> Cow<'_, str> {
    if columns(text) <= width {
        return text.into();
    }
    selfprof_core::symbol::cut_to(text, width)
}

/// `text` in at most `width` columns. Its end goes, as suits a sentence or a line of source.
pub fn fit_end(text: &str, width: usize) -> Cow<'_, str> {
    if columns(text) <= width {
        return text.into();
    }
    let mut room = width.saturating_sub(1);
    let fits =
        |c: &char| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some();
    text.chars().take_while(fits).chain(['…']).collect()
}

/// Lines of at most `width` columns, each of what precedes a function's name, the name, and what
/// follows it. Names get shorter, and stay apart; then what follows them is cut.
pub fn with_short_names(lines: &[[Cow<str>; 3]], width: usize) -> Vec<String> {
    let short = ShortNames::new(lines.iter().map(|[before, name, after]| {
        (&**name, room_for_name(name, width.saturating_sub(columns(before)), after))
    }));
    let line = |[before, name, after]: &[Cow<str>; 3]| {
        fit_end(&format!("{before}{}{after}", short.get(name)), width).into_owned()
    };
    lines.iter().map(line).collect()
}

/// The part of `room` that a function's `name` gets before `after`, which must not cut its own name.
pub(super) fn room_for_name(name: &str, room: usize, after: &str) -> usize {
    const NARROWEST_NAME: usize = 20;
    let beside = room.saturating_sub(columns(after));
    let own_name = (columns(name) > beside).then(|| shorter_forms(name).pop()).flatten();
    let least = own_name.map_or(0, |own| columns(&own)).max(NARROWEST_NAME);
    beside.max(least.min(room))
}

/// `1 sample`, `2,000 samples`.
pub fn counted(number: u64, thing: &str) -> String {
    format!("{} {thing}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `1,234,567`.
pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `12.34%`; 0% of nothing.
pub fn percent(part: u64, whole: u64) -> String {
    fixed(100.0 * part as f64 / whole.max(1) as f64, 2) + "%"
}

/// As `format!("{value:.decimals$}")`, which takes most of the time of a long table.
pub fn fixed(value: f64, decimals: usize) -> String {
    let scaled = value * 10_u32.pow(decimals as u32) as f64;
    let (below, rest) = (scaled as u32, scaled - f64::from(scaled as u32));
    if !(value.is_sign_positive() && scaled < 1e9) || (rest - 0.5).abs() < 1e-3 {
        return format!("{value:.decimals$}");
    }
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(below + u32::from(rest > 0.5));
    let mut text = String::with_capacity(16);
    text.extend(std::iter::repeat_n('0', (decimals + 1).saturating_sub(digits.len())));
    text.push_str(digits);
    if decimals > 0 {
        text.insert(text.len() - decimals, '.');
    }
    text
}

/// Reads `5` or `5%`.
pub fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
    number
        .filter(|number| number.is_finite() && *number >= 0.0)
        .ok_or("give a percentage such as 2.5 or 2.5%")
}

/// Nanoseconds in the unit that suits them, with three significant digits.
pub fn duration(nanoseconds: u64) -> String {
    scaled(nanoseconds, ["ns", "µs", "ms", "s"])
}

/// Bytes in the decimal unit that suits them, with three significant digits.
pub fn bytes(bytes: u64) -> String {
    scaled(bytes, ["B", "kB", "MB", "GB"])
}

fn scaled(value: u64, units: [&str; 4]) -> String {
    let step = (value.max(1).ilog10() / 3).min(3);
    let scaled = value as f64 / 1000_f64.powi(step as i32);
    let decimals = if step == 0 { 0 } else { 2_u32.saturating_sub((scaled as u64).ilog10()) };
    fixed(scaled, decimals as usize) + " " + units[step as usize]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_a_terminal_would_obey() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}é"), "a\\u{1b}[2J\\n\\u{9b}\\u{202e}é");
    }

    #[test]
    fn fits_wide_characters() {
        assert_eq!(fit("alpha::beta::gamma", 10), "alp…:gamma");
        assert!((1..12).all(|width| fit("関数関数関数関数", width).width() <= width));
    }

    #[test]
    fn rounds_as_the_standard_library_does() {
        let odd = [-0.0, -1.5, 1e12, f64::NAN, f64::INFINITY];
        for value in (0..4000).map(|step| f64::from(step) / 400.0).chain(odd) {
            (0..3).for_each(|decimals| {
                assert_eq!(fixed(value, decimals), format!("{value:.decimals$}"))
            });
        }
    }

    #[test]
    fn chooses_units() {
        let shown = [0, 999, 1_500, 25_340_000, 7_200_000_000_000].map(duration);
        assert_eq!(shown, ["0 ns", "999 ns", "1.50 µs", "25.3 ms", "7200 s"]);
    }
}

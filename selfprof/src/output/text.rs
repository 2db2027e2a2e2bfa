//! Names and numbers as a terminal shows them.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// `text` with every character that a terminal would obey written as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    let obeyed =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(obeyed) {
        return text.into();
    }
    text.chars()
        .map(|c| if obeyed(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// The width of standard output, if it is a terminal or `COLUMNS` is set.
pub fn terminal_width() -> Option<usize> {
    let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    stated.or_else(|| Some(terminal_size::terminal_size_of(std::io::stdout())?.0.0.into()))
}

/// `text` in at most `width` columns. The middle goes, since both ends of a name tell the most.
pub fn fit(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let within = |mut room: usize| {
        move |c: &char| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some()
    };
    let head_width = width.saturating_sub(1) / 3;
    let head = text.chars().take_while(within(head_width));
    let tail: Vec<char> =
        text.chars().rev().take_while(within(width.saturating_sub(1 + head_width))).collect();
    head.chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// `1,234,567`.
pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `12.34%`; 0% of nothing.
pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.2}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// Reads `5` or `5%`.
pub fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
    number.filter(|it| it.is_finite() && *it >= 0.0).ok_or("give a percentage such as 2.5 or 2.5%")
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
    format!("{scaled:.*} {}", decimals as usize, units[step as usize])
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
    fn chooses_units() {
        let shown = [0, 999, 1_500, 25_340_000, 7_200_000_000_000].map(duration);
        assert_eq!(shown, ["0 ns", "999 ns", "1.50 µs", "25.3 ms", "7200 s"]);
    }
}

//! Flame graphs as pictures. Opened by themselves, they zoom and search; as images, they still read.

mod paint;

use std::io::{self, Write};

use self::paint::{CHANGE_LEGEND, OWNER_LEGEND, change_paint, owner_paint};
use super::flames::Flames;
use crate::event::Unit;
use crate::symbol::{cut_to, fit_name, shorter_forms};

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 10.0;
const ROW: f64 = 17.0;
const HEADER: f64 = 80.0;
const FOOTER: f64 = 26.0;
/// The widths of a letter in a frame and in the title.
const LETTER: f64 = 6.7;
const TITLE_LETTER: f64 = 8.5;
/// As a share of the whole; a zoom makes such frames readable.
const NARROWEST: f64 = 0.0002;
const SCRIPT: &str = include_str!("zoom.js");

/// `left` and `width` are shares of the whole.
struct Bar {
    node: usize,
    depth: usize,
    left: f64,
    width: f64,
}

/// Writes a flame graph; a differential one if `flames` has two sides. What follows the first line
/// of `title` stands below it in smaller type.
pub fn write(flames: &Flames, title: &str, out: &mut impl Write) -> io::Result<()> {
    let _phase = tracing::info_span!("report.export").entered();
    let bars = lay_out(flames);
    let totals: Vec<_> = flames.costs.iter().map(|side| flames.totals(side.clone())).collect();
    let rows = bars.iter().map(|bar| bar.depth + 1).max().unwrap_or(0);
    let height = HEADER + FOOTER + ROW * rows as f64;
    let inner = WIDTH - 2.0 * MARGIN;
    write_head(title, height, totals.len() > 1, out)?;
    writeln!(out, r#"<g id="frames">"#)?;
    for Bar { node, depth, left, width } in bars {
        let function = &flames.stacks.functions[flames.stacks.function[node] as usize];
        let amount = |cost: f64| amount(flames.unit, cost);
        let (figures, paint) = match &totals[..] {
            [old, new, clear] => (
                format!("{} → {}", amount(old[node]), amount(new[node])),
                change_paint(old[node], new[node], clear[node]),
            ),
            _ => {
                let figures = format!("{}, {:.2}%", amount(totals[0][node]), 100.0 * width);
                (figures, owner_paint(function, flames.is_folded(node)))
            }
        };
        let (name, dso) = (escaped(&function.name), escaped(&function.dso));
        let folded = match flames.folded.get(&(node as u32)) {
            Some(frames @ 2..) => format!(", up to {frames} runtime frames"),
            _ => String::new(),
        };
        let (x, y) = (MARGIN + left * inner, height - FOOTER - ROW * (depth + 1) as f64);
        let room = ((width * inner - 5.0) / LETTER) as usize;
        let label = escaped(&label(&function.name, room));
        // The script finds the name again by the length of what follows it.
        let rest = format!(" {} ({figures}{folded})", function.dso).encode_utf16().count();
        writeln!(
            out,
            r#"<g data-at="{left:.7} {width:.7} {depth} {rest}"><title>{name} {dso} ({figures}{folded})</title><rect x="{x:.1}" y="{y}" width="{:.1}" height="{}" rx="2" {paint}/><text x="{:.1}" y="{}">{label}</text></g>"#,
            width * inner,
            ROW - 1.0,
            x + 3.0,
            y + 12.0,
        )?;
    }
    let bottom = height - 9.0;
    writeln!(
        out,
        r##"</g>
<text id="status" x="{MARGIN}" y="{bottom}" fill="#5c6675"/>
<script><![CDATA[{SCRIPT}]]></script>
</svg>"##
    )
}

fn write_head(title: &str, height: f64, is_change: bool, out: &mut impl Write) -> io::Result<()> {
    let (heading, below) = title.split_once('\n').unwrap_or((title, ""));
    let within =
        |text, letter: f64| escaped(&cut_to(text, ((WIDTH - 2.0 * MARGIN) / letter) as usize));
    writeln!(
        out,
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" height="{height}" font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="11" fill="#1a2029">
<style>#frames g {{ cursor: pointer }} #frames rect {{ stroke-width: 0.6 }} #frames text {{ pointer-events: none }} #frames .match rect {{ fill: #f9a0d3 }} .caller {{ opacity: 0.5 }}</style>
<rect width="100%" height="100%" fill="#fff"/>
<text id="heading" x="{MARGIN}" y="22" font-size="14" font-weight="bold">{}</text>
<text x="{MARGIN}" y="41" fill="#5c6675">{}</text>"##,
        within(heading, TITLE_LETTER),
        within(below, LETTER),
    )?;
    let mut x = MARGIN;
    for (fill, meaning) in if is_change { &CHANGE_LEGEND[..] } else { &OWNER_LEGEND[..] } {
        writeln!(
            out,
            r##"<rect x="{x}" y="55" width="10" height="10" rx="2" fill="{fill}"/><text x="{}" y="64" fill="#5c6675">{meaning}</text>"##,
            x + 14.0
        )?;
        x += (LETTER * meaning.len() as f64).round() + 28.0;
    }
    Ok(())
}

/// The longest form of a name that fits, or else the start of the function's own name.
fn label(name: &str, room: usize) -> String {
    if room < 4 {
        return String::new();
    }
    let fitting = fit_name(name, room);
    if !fitting.contains('…') {
        return fitting.into();
    }
    let own = shorter_forms(name).pop().unwrap_or_else(|| name.into());
    own.chars().take(room - 1).chain(['…']).collect()
}

fn amount(unit: Unit, cost: f64) -> String {
    if unit == Unit::Nanoseconds {
        format!("{:.2} ms", cost / 1e6)
    } else {
        format!("{cost:.0}{}", if unit == Unit::Count { "" } else { " bytes" })
    }
}

/// Siblings stand in the order of their names, so that two pictures can be compared.
fn lay_out(flames: &Flames) -> Vec<Bar> {
    let stacks = &flames.stacks;
    let widths = flames.totals(flames.widths());
    let scale = 1.0 / widths[0].max(f64::MIN_POSITIVE);
    let is_drawn = |node: &usize| widths[*node] * scale >= NARROWEST;
    let mut order: Vec<usize> = (1..widths.len()).filter(is_drawn).collect();
    order.sort_by_key(|node| {
        (stacks.parent[*node], &stacks.functions[stacks.function[*node] as usize].name)
    });
    // By node: its depth, and where its next child starts. Parents sort before their children's turn.
    let mut places = vec![(0, 0.0); widths.len()];
    let root = Bar { node: 0, depth: 0, left: 0.0, width: 1.0 };
    let mut bars = Vec::from_iter((widths[0] > 0.0).then_some(root));
    for node in order {
        let width = widths[node] * scale;
        let (depth, next) = &mut places[stacks.parent[node] as usize];
        let bar =
            Bar { node, depth: *depth + 1, left: std::mem::replace(next, *next + width), width };
        places[node] = (bar.depth, bar.left);
        bars.push(bar);
    }
    bars
}

/// XML has no way to write most control characters.
fn escaped(text: &str) -> String {
    let escape = |letter: char| match letter {
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        _ if letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}') => {
            letter.escape_default().to_string()
        }
        _ => letter.to_string(),
    };
    text.chars().map(escape).collect()
}

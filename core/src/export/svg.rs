//! Flame graphs as pictures without scripts. Each frame's figures are its tooltip.

use std::io::{self, Write};

use super::flames::Flames;

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 8.0;
const ROW: f64 = 17.0;
const HEADER: f64 = 46.0;
const LETTER: f64 = 6.7;
const NARROWEST: f64 = 0.3;

struct Bar {
    node: usize,
    depth: usize,
    left: f64,
    width: f64,
}

/// Writes a flame graph; a differential one if `flames` has two sides.
pub fn write(flames: &Flames, title: &str, out: &mut impl Write) -> io::Result<()> {
    let _phase = tracing::info_span!("report.export").entered();
    let bars = lay_out(flames);
    let totals: Vec<_> = flames.costs.iter().map(|side| flames.totals(side.clone())).collect();
    let height =
        HEADER + MARGIN + ROW * bars.iter().map(|bar| bar.depth + 1).max().unwrap_or(0) as f64;
    let legend = match totals.len() {
        1 => {
            "Width is cost with callees. Yellow: user code; pale: inlined; blue: kernel; grey: unnamed or cut."
        }
        _ => {
            "Width is the larger of old and new. Orange grew and blue shrank, with callees; a dashed frame is gone."
        }
    };
    writeln!(
        out,
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" height="{height}" font-family="monospace" font-size="11" fill="#111">
<rect width="100%" height="100%" fill="#fff"/>
<text x="{MARGIN}" y="18" font-size="14">{}</text>
<text x="{MARGIN}" y="35" fill="#555">{legend}</text>"##,
        escaped(title)
    )?;
    let amount = |cost: f64| {
        if flames.counts_time { format!("{:.2} ms", cost / 1e6) } else { format!("{cost:.0}") }
    };
    for Bar { node, depth, left, width } in bars {
        let function = &flames.stacks.functions[flames.stacks.function[node] as usize];
        let (figures, paint) = match &totals[..] {
            [old, new] => (
                format!("{} → {}", amount(old[node]), amount(new[node])),
                paint_change(old[node], new[node]),
            ),
            _ => {
                let share = 100.0 * totals[0][node] / totals[0][0];
                (format!("{}, {share:.2}%", amount(totals[0][node])), paint_kind(function.kind))
            }
        };
        let top = height - MARGIN - ROW * (depth + 1) as f64;
        write!(
            out,
            "<g><title>{} {} ({figures})</title>",
            escaped(&function.name),
            escaped(&function.dso)
        )?;
        write!(
            out,
            r#"<rect x="{left:.1}" y="{top}" width="{width:.1}" height="{}" stroke-width="0.5" {paint}/>"#,
            ROW - 1.0
        )?;
        if let room @ 3.. = ((width - 4.0) / LETTER) as usize {
            let cut = function.name.chars().count() > room;
            let label: String = function
                .name
                .chars()
                .take(room - usize::from(cut))
                .chain(cut.then_some('…'))
                .collect();
            write!(
                out,
                r#"<text x="{:.1}" y="{}">{}</text>"#,
                left + 2.0,
                top + 12.0,
                escaped(&label)
            )?;
        }
        writeln!(out, "</g>")?;
    }
    writeln!(out, "</svg>")
}

/// Siblings stand in the order of their names, so that two pictures can be compared.
fn lay_out(flames: &Flames) -> Vec<Bar> {
    let (stacks, widths) = (&flames.stacks, flames.totals(flames.widths()));
    let scale = (WIDTH - 2.0 * MARGIN) / widths[0].max(f64::MIN_POSITIVE);
    let is_drawn = |node: &usize| widths[*node] * scale >= NARROWEST;
    let mut order: Vec<usize> = (1..widths.len()).filter(is_drawn).collect();
    order.sort_by_key(|node| {
        (stacks.parent[*node], &stacks.functions[stacks.function[*node] as usize].name)
    });
    // By node: its depth, and where its next child starts. Parents sort before their children's turn.
    let mut places = vec![(0, MARGIN); widths.len()];
    let root = Bar { node: 0, depth: 0, left: MARGIN, width: WIDTH - 2.0 * MARGIN };
    let mut bars = Vec::from_iter((widths[0] > 0.0).then_some(root));
    for node in order {
        let (width, (depth, next)) =
            (widths[node] * scale, &mut places[stacks.parent[node] as usize]);
        let bar =
            Bar { node, depth: *depth + 1, left: std::mem::replace(next, *next + width), width };
        places[node] = (bar.depth, bar.left);
        bars.push(bar);
    }
    bars
}

fn paint_kind(kind: &str) -> String {
    let fill = match kind {
        "user" => "#f2c14e",
        "inlined" => "#f9e6b3",
        "kernel" => "#8ec9ee",
        _ => "#d4d4d4",
    };
    format!(r##"fill="{fill}" stroke="#fff""##)
}

/// The colour is at its strongest for half, or twice, the cost.
fn paint_change(old: f64, new: f64) -> String {
    let strength = (2.0 * (new - old).abs() / old.max(new)).min(1.0);
    let goal = if new > old { [240.0, 140.0, 30.0] } else { [86.0, 170.0, 233.0] };
    let [red, green, blue] = goal.map(|part: f64| (228.0 + (part - 228.0) * strength) as u8);
    let stroke =
        if new == 0.0 { r##"stroke="#000" stroke-dasharray="3 2""## } else { r##"stroke="#fff""## };
    format!(r##"fill="#{red:02x}{green:02x}{blue:02x}" {stroke}"##)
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

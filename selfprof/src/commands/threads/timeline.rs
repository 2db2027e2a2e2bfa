//! The pictures of `threads`: a lane for each thread, and bars for the levels of parallelism.

use std::io::{self, Write};

use selfprof_core::analysis::threads::{Pool, State, StateTimes, columns};
use unicode_width::UnicodeWidthStr;

use super::View;
use super::tables::ROWS_SHOWN;
use crate::output::Align::{Left, Right};
use crate::output::{Table, duration, fit, percent, printable, terminal_width};

const LEGEND: &str = "█ running  ▄ partly  ▒ waiting for a CPU  · blocked  ? unknown";
const USUAL_WIDTH: usize = 80;
const LANE_WIDTHS: (usize, usize) = (10, 400);
const LONGEST_NAME: usize = 16;
const LONGEST_BAR: f64 = 40.0;

impl View<'_> {
    pub fn write_timeline(&self, out: &mut impl Write) -> io::Result<()> {
        let mut rows: Vec<&Pool> = self.first_rows(ROWS_SHOWN).iter().collect();
        rows.sort_by_key(|row| (row.members[0].start, row.members[0].tid));
        let label = |row: &&Pool| {
            let [number, name] = self.label(row);
            format!("{number:>7}  {}", fit(&printable(&name), LONGEST_NAME))
        };
        let labels: Vec<_> = rows.iter().map(label).collect();
        let margin = labels.iter().map(|label| label.width()).max().unwrap_or(0) + 2;
        let room = terminal_width().unwrap_or(USUAL_WIDTH).saturating_sub(margin);
        let width = room.clamp(LANE_WIDTHS.0, LANE_WIDTHS.1);
        let span = (self.threads.start, self.threads.end);

        writeln!(out, "\n{}\n{LEGEND}", self.title("Timeline"))?;
        for (row, label) in rows.iter().zip(&labels) {
            let intervals = row.members.iter().flat_map(|thread| &thread.intervals);
            let lane: String = columns(intervals, span, width).iter().map(glyph).collect();
            writeln!(out, "{label}{}{}", " ".repeat(margin - label.width()), lane.trim_end())?;
        }
        writeln!(out, "{:margin$}0{:>rest$}", "", duration(span.1 - span.0), rest = width - 1)
    }

    pub fn parallelism(&self) -> Option<Table> {
        let parallelism = &self.threads.parallelism;
        let levels = parallelism.levels.iter().enumerate();
        let levels = levels.map(|(running, time)| (running.to_string(), *time));
        let rows: Vec<_> = levels
            .chain([("?".into(), parallelism.unknown)])
            .filter(|(_, time)| *time > 0)
            .collect();
        let all = rows.iter().map(|(_, time)| time).sum();
        let mut table =
            Table::new([("threads", Right), ("time", Right), ("share", Right), ("", Left)]);
        for (running, time) in rows {
            let bar = "█".repeat((LONGEST_BAR * time as f64 / all as f64).round() as usize);
            table.push([running, duration(time), percent(time, all), bar]);
        }
        (all > 0).then_some(table)
    }
}

/// Shows what there is to notice in a column, even if that is not most of it.
fn glyph(times: &StateTimes) -> char {
    let share = |state| times[state] as f64 / times.total() as f64;
    match times.total() {
        0 => ' ',
        _ if share(State::Unknown) >= 0.25 => '?',
        _ if share(State::Preempted) >= 0.25 => '▒',
        _ if share(State::Running) >= 0.75 => '█',
        _ if share(State::Running) >= 0.05 => '▄',
        _ => '·',
    }
}

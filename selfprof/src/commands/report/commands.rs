//! The commands that the time went to, where a recording has several, as a build does.

use std::io::{self, Write};

use selfprof_core::analysis::commands::{Command, commands};
use selfprof_core::load::Recording;
use selfprof_core::profile::EventProfile;

use crate::output::Align::{Left, Right};
use crate::output::{Table, amount, count, duration, percent};

const ROWS: usize = 5;
/// A program beside the shell or the wrapper that started it needs no table.
const FEW: usize = 3;

/// Writes a table and an empty line, or nothing.
pub fn write_text(
    recording: &Recording,
    event: &EventProfile,
    out: &mut impl Write,
) -> io::Result<()> {
    let (all, total) = (commands(recording, event), event.total.period);
    let large = all.partition_point(|command| command.weight.period >= total / 100);
    let second_is_small = all.get(1).is_none_or(|second| second.weight.period < total / 20);
    if all.len() < FEW && second_is_small {
        return Ok(());
    }
    let time = |period| recording.estimated_time(&event.name, period);
    let unit = if time(0).is_some() {
        "~time"
    } else if event.counts_time() {
        "time"
    } else {
        "amount"
    };
    let mut table = Table::new([("share", Right), (unit, Right), ("command", Left)]);
    let (shown, rest) = all.split_at(large.clamp(1, ROWS));
    for Command { name, processes, weight } in shown {
        table.push([
            percent(weight.period, total),
            time(weight.period).map_or_else(|| amount(event, weight.period), duration),
            match processes {
                1 => name.clone(),
                _ => format!("{name} ({} processes)", count(*processes as u64)),
            },
        ]);
    }
    if !rest.is_empty() {
        let period = rest.iter().fold(0, |sum, command| command.weight.period.saturating_add(sum));
        let more = count(rest.len() as u64);
        let share = percent(period, total);
        table.push_line(format!("and {more} more with {share}; `report -s cmdline` lists all"));
    }
    table.write_text(out)?;
    writeln!(out)
}

//! The tree of processes, as text and as JSON.

use std::cmp::Reverse;

use selfprof_core::analysis::threads::{ProcessTimes, State};
use selfprof_core::process::brief;
use serde_json::{Value, json};

use super::View;
use super::tables::{ROWS_SHOWN, UNKNOWN};
use crate::output::Align::{Left, Right};
use crate::output::{Table, count, duration};

/// Deeper processes are indented no further.
const DEEPEST: usize = 16;

impl View<'_> {
    /// Those with the most running time below them; `None` if there is only one.
    pub fn process_table(&self) -> Option<Table> {
        let all = Some(&self.processes).filter(|all| all.len() > 1)?;
        // An ancestor has at least its descendant's time and an earlier row, so it is shown too.
        let mut shown: Vec<_> = (0..all.len()).collect();
        shown.sort_by_key(|row| Reverse(all[*row].running_with_descendants));
        shown.truncate(self.limit.unwrap_or(ROWS_SHOWN));
        shown.sort();
        let figures = ["pid", "lifetime", "running", "with children"].map(|name| (name, Right));
        let mut table = Table::new(figures.into_iter().chain([("process", Left)]));
        for process in shown.iter().map(|row| &all[*row]) {
            let [own, total] =
                self.running(process).map(|time| time.map_or(UNKNOWN.into(), duration));
            let name = "  ".repeat(process.depth.min(DEEPEST)) + &brief(&process.cmdline);
            table.push([process.pid().to_string(), duration(process.lifetime()), own, total, name]);
        }
        if let more @ 1.. = (all.len() - shown.len()) as u64 {
            table.push_line(format!("and {} more; --limit shows them", count(more)));
        }
        Some(table)
    }

    pub fn process_list(&self) -> Value {
        let describe = |process: &ProcessTimes| {
            let [own, total] = self.running(process);
            json!({
                "pid": process.pid(),
                "ppid": process.parent.map(|row| self.processes[row].pid()),
                "depth": process.depth,
                "cmdline": *process.cmdline,
                "threads": process.threads.len(),
                "start_ns": process.start(),
                "lifetime_ns": process.lifetime(),
                "running_ns": own,
                "running_with_children_ns": total,
            })
        };
        self.processes.iter().map(describe).collect()
    }

    /// Without and with its descendants.
    fn running(&self, process: &ProcessTimes) -> [Option<u64>; 2] {
        [process.figures.times[State::Running], process.running_with_descendants]
            .map(|time| self.threads.knows_states(&process.figures).then_some(time))
    }
}

//! `threads` as text: one table for each question.

use std::io::{self, Write};

use selfprof_core::analysis::threads::{Figures, Pool, State, Waker};
use selfprof_core::capture::Sampler;
use selfprof_core::load::FunctionId;
use selfprof_core::profile::Weight;

use super::View;
use crate::output::Align::{self, Left, Right};
use crate::output::{Table, count, duration, percent};

/// Of every table but the first.
pub const ROWS_SHOWN: usize = 20;
const FUNCTIONS_A_THREAD: usize = 3;
const FUNCTIONS_A_MODULE: usize = 5;
pub const UNKNOWN: &str = "?";

impl View<'_> {
    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        writeln!(out, "{}\n", self.headline())?;
        if let Some(processes) = self.process_table() {
            processes.write_text(out)?;
            writeln!(out)?;
        }
        self.times().write_text(out)?;
        self.footnotes().iter().try_for_each(|line| writeln!(out, "{line}"))?;
        if self.threads.has_switches {
            self.write_timeline(out)?;
            section(out, "Threads running at once", self.parallelism())?;
        }
        if self.knows_states() {
            section(out, &self.title("Switches"), Some(self.switches()))?;
        }
        let running =
            |weight: Weight, all: Weight| format!("~{}", percent(weight.period, all.period));
        let hottest = self.by_function("share", |row| self.code.hottest(&row.members), running);
        section(out, &self.title("Hottest functions"), hottest)?;
        let waited = |weight: Weight, _| duration(weight.period);
        let blocked = self.by_function("blocked", |row| self.code.blocked_in(&row.members), waited);
        section(out, &self.title("Where threads blocked"), blocked)?;
        section(out, "Who woke whom, and the delay until it ran", self.wakers())?;
        section(out, "In the kernel, by module and function", self.kernel())
    }

    /// Says how many rows a section leaves out.
    pub fn title(&self, title: &str) -> String {
        match self.first_rows(ROWS_SHOWN).len() {
            all if all == self.rows.len() => title.into(),
            shown => format!("{title} (the first {shown} rows; --limit shows more)"),
        }
    }

    fn knows_states(&self) -> bool {
        self.rows.iter().any(|row| self.threads.knows_states(&row.figures))
    }

    fn headline(&self) -> String {
        let threads = &self.threads.threads;
        let noun = if threads.len() == 1 { "thread" } else { "threads" };
        let elapsed = duration(self.threads.end - self.threads.start);
        let mut line = format!("{} {noun} over {elapsed}", count(threads.len() as u64));
        if self.knows_states() {
            let running = threads.iter().map(|thread| thread.figures.times[State::Running]);
            line += &format!(
                ", with {} of running time",
                duration(running.fold(0, u64::saturating_add))
            );
        }
        line
    }

    /// A table whose rows begin as those of [`Self::label`] do.
    fn table<'a>(&self, columns: impl IntoIterator<Item = (&'a str, Align)>) -> Table {
        let first = if self.grouped { "count" } else { "tid" };
        Table::new([(first, Right), ("thread", Left)].into_iter().chain(columns))
    }

    pub fn label(&self, row: &Pool) -> [String; 2] {
        let first = match self.grouped {
            true => count(row.members.len() as u64),
            false => row.members[0].tid.to_string(),
        };
        [first, row.name.clone()]
    }

    fn times(&self) -> Table {
        let has_unknown = self.rows.iter().any(|row| row.figures.times[State::Unknown] > 0);
        let states = &State::ALL[..if has_unknown && self.knows_states() { 4 } else { 3 }];
        let names = states.iter().map(|state| state.name());
        let columns = ["lifetime"].into_iter().chain(names).chain(["~user", "~kernel"]);
        let mut table = self.table(columns.map(|name| (name, Right)));
        for row in self.first_rows(usize::MAX) {
            let times = row.figures.times;
            let is_known = self.threads.knows_states(&row.figures);
            let states = states.iter().map(|state| is_known.then_some(times[*state]));
            let (user, kernel) = self.threads.user_and_kernel(&row.figures);
            let figures = [Some(times.total())].into_iter().chain(states).chain([user, kernel]);
            let cells = figures.map(|time| time.map_or(UNKNOWN.into(), duration));
            table.push(self.label(row).into_iter().chain(cells));
        }
        table
    }

    fn footnotes(&self) -> Vec<String> {
        let mut lines = vec!["~ is estimated from samples, and ? is unknown.".to_owned()];
        if Sampler::of_recording(&self.profile.recording.notes) == Sampler::Ptrace {
            lines.push(
                "ptrace knows totals, and no timeline. Its own stops are unknown time.".into(),
            );
        } else if self.threads.sample_period.is_some() && !self.threads.samples_kernel {
            lines.push("The kernel was not sampled, which needs root or CAP_PERFMON.".into());
        }
        if let Some(exit) = self.charged {
            let [user, kernel] =
                [exit.user, exit.system].map(|time| duration(time.as_nanos() as u64));
            lines.push(format!(
                "The whole command was charged {user} of user and {kernel} of kernel time."
            ));
        }
        lines
    }

    fn switches(&self) -> Table {
        let figures =
            ["voluntary", "forced", "migrations", "longest wait"].map(|heading| (heading, Right));
        let mut table = self.table(figures.into_iter().chain([("", Left)]));
        for row in self.first_rows(ROWS_SHOWN) {
            let figures = &row.figures;
            let wait = row.figures.longest_wait;
            table.push(self.label(row).into_iter().chain([
                count(figures.voluntary_switches),
                count(figures.forced_switches),
                if self.threads.has_cpus { count(figures.migrations) } else { UNKNOWN.into() },
                if self.threads.has_switches {
                    duration(wait.map_or(0, |wait| wait.length))
                } else {
                    UNKNOWN.into()
                },
                wait.map_or("", |wait| wait.state.name()).into(),
            ]));
        }
        table
    }

    /// Each row's heaviest functions, and a count of the rest.
    fn by_function(
        &self,
        heading: &str,
        functions_of: impl Fn(&Pool) -> Vec<(FunctionId, Weight)>,
        amount: impl Fn(Weight, Weight) -> String,
    ) -> Option<Table> {
        let mut table = self.table([(heading, Right), ("function", Left)]);
        let mut empty = true;
        for row in self.first_rows(ROWS_SHOWN) {
            let functions = functions_of(row);
            let mut label = self.label(row);
            let all: Weight = functions.iter().map(|(_, weight)| *weight).sum();
            let large = functions.partition_point(|(_, weight)| weight.period >= all.period / 100);
            let shown = self.limit.unwrap_or(large.min(FUNCTIONS_A_THREAD)).min(functions.len());
            let (heaviest, rest) = functions.split_at(shown);
            for (function, weight) in heaviest {
                let cells = [amount(*weight, all), self.name(*function)];
                table.push(std::mem::take(&mut label).into_iter().chain(cells));
                empty = false;
            }
            if !rest.is_empty() {
                let weight = rest.iter().map(|(_, weight)| *weight).sum();
                let cells = [amount(weight, all), format!("and {} more", rest.len())];
                table.push(std::mem::take(&mut label).into_iter().chain(cells));
            }
        }
        (!empty).then_some(table)
    }

    fn wakers(&self) -> Option<Table> {
        let names = ["waker", "woken"].map(|heading| (heading, Left));
        let figures = ["times", "mean delay", "longest delay"].map(|heading| (heading, Right));
        let mut table = Table::new(names.into_iter().chain(figures));
        let all = &self.threads.wake_ups;
        let limit = self.limit.unwrap_or(ROWS_SHOWN);
        for wake_ups in all.iter().take(limit) {
            let woken = &self.threads.threads[wake_ups.woken];
            let delays = wake_ups.delays;
            let waker = match &wake_ups.waker {
                Waker::Interrupt => "[interrupt]".into(),
                Waker::Thread { tid, comm } => format!("{comm} ({tid})"),
            };
            table.push([
                waker,
                format!("{} ({})", woken.comm, woken.tid),
                count(delays.count),
                duration(delays.total / delays.count.max(1)),
                duration(delays.longest),
            ]);
        }
        if all.len() > limit {
            table.push_line(format!("and {} more; --limit shows them", all.len() - limit));
        }
        let figures = || self.threads.threads.iter().map(|thread| &thread.figures);
        let unseen =
            |figures: &Figures| figures.voluntary_switches.saturating_sub(figures.wake_ups.count);
        if let unseen @ 1.. = figures().map(unseen).sum() {
            table.push_line(format!("Waits whose waker was not recorded: {}.", count(unseen)));
        }
        self.threads.has_wake_ups.then_some(table)
    }

    fn kernel(&self) -> Option<Table> {
        let modules = self.code.kernel(&self.threads.threads.iter().collect::<Vec<_>>());
        let period = self.threads.sample_period.filter(|_| !modules.is_empty())?;
        let mut table = Table::new([("~time", Right), ("samples", Right), ("where", Left)]);
        let mut push = |weight: Weight, name| {
            table.push([
                duration(weight.samples.saturating_mul(period)),
                count(weight.samples),
                name,
            ]);
        };
        for module in modules.iter().take(self.limit.unwrap_or(ROWS_SHOWN)) {
            push(module.weight, self.profile.recording.catalog[module.module].name.to_string());
            let shown = self.limit.unwrap_or(FUNCTIONS_A_MODULE).min(module.functions.len());
            let (heaviest, rest) = module.functions.split_at(shown);
            for (function, weight) in heaviest {
                push(*weight, format!("  {}", self.name(*function)));
            }
            if !rest.is_empty() {
                push(
                    rest.iter().map(|(_, weight)| *weight).sum(),
                    format!("  and {} more", rest.len()),
                );
            }
        }
        Some(table)
    }

    fn name(&self, function: FunctionId) -> String {
        self.profile.recording.catalog[function].name.to_string()
    }
}

fn section(out: &mut impl Write, title: &str, table: Option<Table>) -> io::Result<()> {
    let Some(table) = table else { return Ok(()) };
    writeln!(out, "\n{title}")?;
    table.write_text(out)
}

//! The flags that choose among a recording's samples.

use std::ops::RangeInclusive;

use selfprof_core::load::{Filters, TimeRanges};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterArgs {
    /// Only these events
    #[arg(long = "event", value_name = "NAME,…")]
    pub only_events: Vec<String>,
    /// Only these processes
    #[arg(long = "pid", value_name = "PID,…", value_delimiter = ',', value_parser = number)]
    only_pids: Vec<i32>,
    /// Only these threads
    #[arg(long = "tid", value_name = "TID,…", value_delimiter = ',', value_parser = number)]
    only_tids: Vec<i32>,
    /// Only threads of these names
    #[arg(long = "comms", value_name = "NAME,…")]
    only_comms: Vec<String>,
    /// Only samples taken in these binaries
    #[arg(long = "dsos", value_name = "NAME,…")]
    only_dsos: Vec<String>,
    /// Only samples taken in these functions
    #[arg(long = "symbols", value_name = "NAME,…")]
    only_symbols: Vec<String>,
    /// Only these CPUs, such as 0,2-3
    #[arg(long = "cpu", value_name = "CPU,…", value_delimiter = ',', value_parser = cpus)]
    only_cpus: Vec<RangeInclusive<u32>>,
    /// Only these phases of a supervised profiler
    #[arg(long = "phase", value_name = "NAME,…")]
    only_phases: Vec<String>,
    /// Only this time: START,END in seconds as `script` prints them, +1,+2.5 after the first
    /// sample, 10%-20%, or 10%/2 for the second tenth
    #[arg(long = "time", value_name = "RANGE")]
    only_time: Option<TimeRanges>,
}

impl FilterArgs {
    pub fn parse(&self) -> Filters {
        Filters {
            events: names(&self.only_events),
            pids: self.only_pids.clone(),
            tids: self.only_tids.clone(),
            comms: names(&self.only_comms),
            dsos: names(&self.only_dsos),
            symbols: names(&self.only_symbols),
            cpus: self.only_cpus.clone(),
            phases: names(&self.only_phases),
            time: self.only_time.clone(),
        }
    }
}

/// Splits lists at their commas, but not at those of `map<K, V>(int, int)` or `cpu/a=1,b=2/`.
fn names(lists: &[String]) -> Vec<String> {
    let split = |list: &'_ String| {
        let mut nesting = 0_usize;
        let mut in_terms = false;
        let separates = move |letter: char| {
            match letter {
                '<' | '(' | '[' => nesting += 1,
                '>' | ')' | ']' => nesting = nesting.saturating_sub(1),
                '=' => in_terms = true,
                '/' => in_terms = false,
                _ => {}
            }
            letter == ',' && nesting == 0 && !in_terms
        };
        list.split(separates).map(|name| name.trim().to_owned()).collect::<Vec<_>>()
    };
    lists.iter().flat_map(split).collect()
}

fn number(text: &str) -> Result<i32, &'static str> {
    text.trim().parse().map_err(|_| "give numbers, separated by commas")
}

fn cpus(text: &str) -> Result<RangeInclusive<u32>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let ends = first.trim().parse().ok().zip(last.trim().parse().ok());
    ends.map(|(first, last)| first..=last)
        .filter(|cpus| !cpus.is_empty())
        .ok_or("give CPUs such as 0,2-3")
}

#[cfg(test)]
mod tests {
    #[test]
    fn lists_split_only_between_names() {
        let names = super::names(&["f<a, b>(c, d), g".into(), "cpu/x=1,y=2/,h".into()]);
        assert_eq!(names, ["f<a, b>(c, d)", "g", "cpu/x=1,y=2/", "h"]);
    }
}

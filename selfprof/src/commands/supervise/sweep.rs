//! The richest way of sampling that fits a budget.

use std::ffi::OsString;

use super::outcome::{Setting, Sweep};
use super::overhead::{Run, compare};
use crate::output::{count, duration};

/// The richest first: whole stacks tell more than a high rate does.
const STACKS: [&str; 3] = ["dwarf", "fp", "none"];
const RATES: [u64; 3] = [4999, 999, 99];

fn choices() -> impl Iterator<Item = (&'static str, u64)> {
    STACKS.into_iter().flat_map(|stacks| RATES.map(|hertz| (stacks, hertz)))
}

/// The flags of each setting, to be added to the user's.
pub fn flags() -> impl Iterator<Item = [OsString; 2]> {
    choices().map(|(stacks, hertz)| {
        [format!("--freq={hertz}").into(), format!("--call-graph={stacks}").into()]
    })
}

/// `recorded` holds the runs of each setting, in the order of [`flags`].
pub fn judge(bare: &[Run], recorded: &[Vec<Run>], budget_percent: f64) -> Sweep {
    let settings: Vec<_> = choices()
        .zip(recorded)
        .map(|((stacks, hertz), runs)| Setting {
            flags: format!("-F {hertz} --call-graph {stacks}"),
            overhead: compare(bare, runs, Some(budget_percent)),
        })
        .collect();
    let fitting =
        settings.iter().position(|setting| setting.overhead.exceeds_budget == Some(false));
    let richer = &settings[..fitting.unwrap_or(settings.len())];
    let unclear = richer.iter().filter(|setting| {
        setting.overhead.ratio.is_some_and(|ratio| ratio <= 1.0 + budget_percent / 100.0)
    });
    let unclear = unclear
        .chain(richer)
        .find_map(|setting| Some((&setting.flags, setting.overhead.runs_needed?)));
    let recommended = fitting.map(|index| settings[index].flags.clone());
    let mut advice = match &recommended {
        Some(flags) => {
            format!("Use {flags}: it is the richest that is clearly within {budget_percent}%.")
        }
        None => format!("No setting is clearly within {budget_percent}%."),
    };
    advice.extend(unclear.map(|(flags, runs)| {
        format!(" Noise hides whether {flags} is; about {} runs would tell.", count(runs))
    }));
    let parts = settings.iter().filter_map(|setting| setting.overhead.parts.as_ref());
    if let Some(least) = parts.min_by_key(|parts| parts.start_stop_ns).filter(|_| fitting.is_none())
        && least.start_stop_ns as f64 > least.bare_wall_ns as f64 * budget_percent / 100.0
    {
        let time = duration(least.start_stop_ns);
        advice += &format!(" Starting and stopping alone take {time}; try a longer workload.");
    }
    Sweep { settings, recommended, advice }
}

#[cfg(test)]
mod tests {
    use super::super::overhead::tests::runs;
    use super::*;

    #[test]
    fn recommends_the_richest_that_is_clearly_within() {
        let quiet = [-0.001, 0.0, 0.001];
        let slowdowns = [1.2, 1.0195, 1.005, 1.05, 1.01, 1.0, 1.0, 1.0, 1.0];
        let sweep =
            judge(&runs(1.0, &quiet), &slowdowns.map(|slowdown| runs(slowdown, &quiet)), 2.0);
        assert_eq!(sweep.recommended.unwrap(), "-F 99 --call-graph dwarf");
        assert!(sweep.advice.contains("Noise hides whether -F 999 --call-graph dwarf is"));

        let sweep =
            judge(&runs(1.0, &quiet), &[1.5; 9].map(|slowdown| runs(slowdown, &quiet)), 2.0);
        assert_eq!((sweep.recommended, &*sweep.advice), (None, "No setting is clearly within 2%."));
    }
}

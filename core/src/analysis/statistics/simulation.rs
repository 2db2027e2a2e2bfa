//! How often the tests are wrong, on seeded simulated runs. `--nocapture` shows the rates.

use fastrand::Rng;

use super::{Costs, Ratio, Verdict, compare_rows, compare_totals};
use crate::profile::Weight;

const COMPARISONS: u64 = 1000;
const FUNCTIONS: usize = 20;

#[derive(Clone, Copy)]
struct Setting {
    runs: usize,
    samples: f64,
    /// The relative deviation of a function's cost between runs.
    noise: fn(usize) -> f64,
    /// That of the machine's speed, which all functions of a run share.
    drift: f64,
    /// The new cost of function 0, which holds a fifth of the time, over its old cost.
    change: f64,
}

const USUAL: Setting =
    Setting { runs: 5, samples: 10_000.0, noise: |_| 0.02, drift: 0.0, change: 1.0 };

/// A short program at the rate that `ab` chooses, on a machine whose speed wanders.
const AS_AB_RECORDS: Setting =
    Setting { runs: 10, samples: 4000.0, noise: |_| 0.01, drift: 0.03, change: 1.0 };

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

fn poisson(mean: f64, random: &mut Rng) -> u64 {
    if mean > 50.0 {
        return (mean + mean.sqrt() * normal(random)).round() as u64;
    }
    let arrivals = std::iter::repeat_with(|| -(1.0 - random.f64()).ln());
    let within = |time: &mut f64, gap: f64| {
        *time += gap;
        (*time < mean).then_some(())
    };
    arrivals.scan(0.0, within).count() as u64
}

fn run(setting: Setting, change: f64, random: &mut Rng) -> Vec<Weight> {
    let others: f64 = (1..FUNCTIONS).map(|rank| 1.0 / (rank + 1) as f64).sum();
    let speed = (setting.drift * normal(random)).exp();
    let cost = |rank: usize| {
        let share = if rank == 0 { 0.2 * change } else { 0.8 / (rank + 1) as f64 / others };
        let luck = ((setting.noise)(rank) * normal(random)).exp();
        let samples = poisson(setting.samples * share * speed * luck, random);
        Weight { samples, period: samples * 1_000_000 }
    };
    (0..FUNCTIONS).map(cost).collect()
}

fn compare(setting: Setting, seed: u64) -> (Ratio, Vec<Ratio>) {
    let random = &mut Rng::with_seed(seed);
    let sides: [Vec<_>; 2] = [1.0, setting.change]
        .map(|change| (0..setting.runs).map(|_| run(setting, change, random)).collect());
    let each_run = |cost: &dyn Fn(&Vec<Weight>) -> Weight| -> [Vec<Weight>; 2] {
        sides.each_ref().map(|runs| runs.iter().map(cost).collect())
    };
    let totals = each_run(&|run| run.iter().copied().sum());
    let rows: Vec<_> = (0..FUNCTIONS).map(|rank| each_run(&|run| run[rank])).collect();
    let rows: Vec<Costs> = rows.iter().map(|[old, new]| [&old[..], new]).collect();
    let totals = [&totals[0][..], &totals[1]];
    (compare_totals(totals), compare_rows(totals, &rows))
}

#[test]
fn noise_is_seldom_called_a_change() {
    for (name, setting) in [
        ("5 runs", USUAL),
        ("2 runs", Setting { runs: 2, ..USUAL }),
        ("1 run, no noise", Setting { runs: 1, noise: |_| 0.0, ..USUAL }),
        ("200 samples", Setting { samples: 200.0, ..USUAL }),
        ("10% drift", Setting { drift: 0.1, ..USUAL }),
        ("as ab records", AS_AB_RECORDS),
        ("one of 30%", Setting { noise: |rank| if rank == 3 { 0.3 } else { 0.02 }, ..USUAL }),
        ("1% to 16%", Setting { noise: |rank| 0.01 * f64::from(1 << (rank % 5)), ..USUAL }),
    ] {
        let mut totals = 0;
        let mut rows = 0;
        for (total, each) in (0..COMPARISONS).map(|seed| compare(setting, seed)) {
            totals += u32::from(total.verdict != Verdict::Unclear);
            rows += u32::from(each.iter().any(|row| row.verdict != Verdict::Unclear));
        }
        println!("{name}: any row in {rows}, the total in {totals}");
        assert!(rows <= 65 && totals <= 65, "{name}: {rows}, {totals}");
    }
}

fn slowed(seed: u64) -> Ratio {
    compare(Setting { change: 1.1, ..USUAL }, seed).1[0]
}

#[test]
fn a_slowdown_of_a_tenth_is_found() {
    for setting in [USUAL, AS_AB_RECORDS] {
        let verdict = |seed| compare(Setting { change: 1.1, ..setting }, seed).1[0].verdict;
        let found = (0..COMPARISONS).filter(|seed| verdict(*seed) == Verdict::Slower).count();
        println!("with {} runs, found in {found}", setting.runs);
        assert!(found >= 900, "{found}");
    }
}

/// A thousand comparisons would blur the rate by more than a point.
#[test]
fn intervals_hold_the_true_ratio() {
    let covered =
        (0..10_000).map(slowed).filter(|ratio| (ratio.low..ratio.high).contains(&1.1)).count();
    println!("inside the interval in {covered} of 10,000");
    assert!((9400..9600).contains(&covered), "{covered}");
}

//! Which of many tests to believe.

use super::{LEVEL, Ratio, Verdict, ratio_of_runs};

/// The part of the allowance for false discoveries that all tests share evenly.
const SHARED_EVENLY: f64 = 1.0 / 3.0;

/// Gives each test its verdict, by Benjamini and Hochberg's procedure with Genovese's weights: the
/// rest of the allowance goes by each test's size, so that many tiny rows cannot hide a large one.
pub(super) fn judge(tests: Vec<(&mut Ratio, f64)>) {
    let count = tests.len() as f64;
    let all_sizes = tests.iter().map(|(_, size)| size).sum::<f64>();
    let weigh = |(ratio, size): (&'_ mut Ratio, f64)| {
        ratio.verdict = Verdict::Unclear;
        let share = size / all_sizes.max(f64::MIN_POSITIVE);
        ratio.p_value / (SHARED_EVENLY / count + (1.0 - SHARED_EVENLY) * share)
    };
    let mut ranked: Vec<_> =
        tests.into_iter().map(|(ratio, size)| (weigh((ratio, size)), ratio)).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let passes = |rank: &usize| ranked[rank - 1].0 <= LEVEL * *rank as f64;
    let discoveries = (1..=ranked.len()).rfind(passes).unwrap_or(0);
    for (_, ratio) in &mut ranked[..discoveries] {
        ratio.verdict = Verdict::of(ratio.low > 1.0 || ratio.high < 1.0, ratio.ratio > 1.0);
    }
}

/// [`ratio_of_runs`] for each of many parts of a whole, with verdicts that allow for their number.
pub fn ratios_of_parts(parts: &[[Vec<f64>; 2]]) -> Vec<Option<Ratio>> {
    let mut ratios: Vec<_> = parts.iter().map(|[old, new]| ratio_of_runs(old, new)).collect();
    let sizes = parts.iter().map(|sides| sides.iter().flatten().sum());
    let tests = ratios.iter_mut().zip(sizes);
    judge(tests.filter_map(|(ratio, size)| Some((ratio.as_mut()?, size))).collect());
    ratios
}

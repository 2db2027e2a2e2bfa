//! `--fail-above`.

use selfprof_core::analysis::diff::Comparison;

use super::figures::{interval, ratio};
use crate::output::{tell, warn};

pub const FAILED: u8 = 3;

/// Whether the whole interval of some total lies more than `percent` above no change. Says why.
pub fn fails(comparison: &Comparison, percent: f64) -> bool {
    let (limit, mut has_failed) = (1.0 + percent / 100.0, false);
    for event in &comparison.events {
        let (name, total) = (&event.name, &event.total.ratio);
        let finding =
            format!("{name} is {} times the old ({})", ratio(total.ratio), interval(total));
        if total.low > limit {
            has_failed = true;
            tell(format!("the gate failed: {finding}, and --fail-above allows {percent}% more"));
        } else if total.ratio > limit {
            warn(format!(
                "{finding}, which noise leaves within --fail-above {percent}%; more or longer runs \
                 would settle it"
            ));
        }
    }
    has_failed
}

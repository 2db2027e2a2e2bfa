//! What every test here answers.

use std::fmt;

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

/// How often a test may call noise a change. Intervals cover the rest: 95%.
pub(super) const LEVEL: f64 = 0.05;

/// Beyond this, Student's distribution is the normal one for all purposes.
const MAX_FREEDOM: f64 = 10_000.0;

/// Whether the new side costs more than the old.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It costs more, beyond noise.
    Slower,
    /// It costs less, beyond noise.
    Faster,
    /// Noise could explain the difference.
    #[default]
    Unclear,
}

impl Verdict {
    pub(super) fn of(is_clear: bool, has_grown: bool) -> Self {
        match (is_clear, has_grown) {
            (false, _) => Self::Unclear,
            (true, true) => Self::Slower,
            (true, false) => Self::Faster,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Unclear => "unclear",
        })
    }
}

/// New cost over old cost. JSON has null for what is infinite or undefined.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Ratio {
    /// The ratio of the means: infinite if only the old cost is 0, undefined if both are.
    pub ratio: f64,
    /// The lower end of its 95% interval.
    pub low: f64,
    /// The upper end, which may be infinite.
    pub high: f64,
    /// How often noise alone would make a difference this large.
    pub p_value: f64,
    /// The conclusion.
    pub verdict: Verdict,
}

/// Student's distribution.
pub(super) struct Student(StudentsT);

impl Student {
    pub fn new(freedom: f64) -> Self {
        let freedom = if freedom >= 1.0 { freedom.min(MAX_FREEDOM) } else { 1.0 };
        Self(StudentsT::new(0.0, 1.0, freedom).expect("the freedom is positive"))
    }

    /// The value that `share` of the distribution lies below.
    pub fn quantile(&self, share: f64) -> f64 {
        self.0.inverse_cdf(share)
    }

    /// How many standard errors an interval reaches to each side.
    pub fn reach(&self) -> f64 {
        self.quantile(1.0 - LEVEL / 2.0)
    }

    /// The chance of being `errors` standard errors off, or more, to either side.
    pub fn p_value(&self, errors: f64) -> f64 {
        if errors.is_nan() { 1.0 } else { (2.0 * self.0.sf(errors.abs().min(1e100))).min(1.0) }
    }
}

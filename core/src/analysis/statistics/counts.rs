//! Compares two costs that are known by counting. Either may be 0.
//!
//! A cost with mean m and variance v is as certain as a count of m²/v events. Given the sum of two
//! such counts, each is binomial, which gives a score test and Wilson's interval.

use statrs::function::beta::beta_reg;

use super::ratio::Student;

/// Below this count the bell curve is no fit for the binomial one.
const FEW: f64 = 30.0;

/// A mean cost, and what one of the events behind it is worth: its variance over its size.
#[derive(Clone, Copy, Debug)]
pub(super) struct Counted {
    pub cost: f64,
    pub unit: f64,
}

fn counts(sides: [Counted; 2]) -> [f64; 2] {
    sides.map(|side| side.cost / side.unit)
}

/// The chance of counts this uneven if the costs are equal.
pub(super) fn p_value(sides: [Counted; 2], student: &Student) -> f64 {
    let [old, new] = counts(sides);
    let even = sides[0].unit / sides[1].unit;
    let excess = new - old * even;
    let smooth = student.p_value(excess / (even * (old + new)).sqrt());
    if old.min(new) >= FEW || excess == 0.0 {
        return smooth;
    }
    let (more, fewer, odds) = if excess > 0.0 { (new, old, even) } else { (old, new, 1.0 / even) };
    smooth.max((2.0 * beta_reg(more, fewer + 1.0, odds / (1.0 + odds))).min(1.0))
}

/// The ratios of new to old cost that lie within `reach` standard errors.
pub(super) fn interval(sides: [Counted; 2], reach: f64) -> (f64, f64) {
    let [old, new] = counts(sides);
    let lowest_odds = |part: f64, other: f64| {
        // Counts are whole numbers, so half a count is given away.
        let (part, other) = ((part - 0.5).max(0.0), other + 0.5);
        let product = 2.0 * part * other;
        let slack = reach * reach * (part + other);
        2.0 * part * part / (product + slack + (slack * (slack + 2.0 * product)).sqrt())
    };
    let scale = sides[1].unit / sides[0].unit;
    (scale * lowest_odds(new, old), scale / lowest_odds(old, new))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sides(old: f64, new: f64) -> [Counted; 2] {
        [old, new].map(|cost| Counted { cost, unit: 1.0 })
    }

    #[test]
    fn few_counts_are_tossed_coins() {
        let normal = Student::new(f64::INFINITY);
        assert!((p_value(sides(0.0, 6.0), &normal) - 2.0 / 64.0).abs() < 1e-9);
        assert!((p_value(sides(9.0, 1.0), &normal) - 22.0 / 1024.0).abs() < 1e-9);
        assert_eq!(p_value(sides(0.0, 0.0), &normal), 1.0);
    }

    #[test]
    fn many_counts_have_the_textbook_interval() {
        let (low, high) = interval(sides(10_000.0, 40_000.0), 1.96);
        let reach = (1.96 * (1.0 / 10_000.0 + 1.0 / 40_000.0_f64).sqrt()).exp();
        assert!((low - 4.0 / reach).abs() < 1e-3 && (high - 4.0 * reach).abs() < 1e-3);
        assert_eq!(interval(sides(0.0, 50.0), 1.96).1, f64::INFINITY);
        assert_eq!(interval(sides(50.0, 0.0), 1.96).0, 0.0);
    }
}

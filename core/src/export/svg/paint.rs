//! The colours of a picture, which are those of the page.

use crate::export::flames::Shown;
use crate::load::Owner;

const OWN: &str = "#fbb450";
const LIBRARY: &str = "#8dd3bf";
const KERNEL: &str = "#9cc2f7";
const QUIET: &str = "#e3e7ed";
const UNKNOWN: &str = "#cdd2da";

pub const OWNER_LEGEND: [(&str, &str); 5] = [
    (OWN, "own code"),
    (LIBRARY, "libraries"),
    (KERNEL, "kernel"),
    (QUIET, "folded runtime"),
    ("#d1ede5", "pale: inlined"),
];
pub const CHANGE_LEGEND: [(&str, &str); 3] = [
    ("#f98a4b", "grew beyond noise"),
    ("#62aef2", "shrank beyond noise"),
    (QUIET, "within noise. A frame is as wide as its larger side, and dashed if it is gone."),
];

pub fn owner_paint(function: &Shown, is_folded: bool) -> String {
    let fill = match function.owner {
        _ if is_folded => QUIET,
        Owner::Own => OWN,
        Owner::Library | Owner::Runtime => LIBRARY,
        Owner::Kernel => KERNEL,
        Owner::Unknown => UNKNOWN,
    };
    let pale = if function.is_inlined && !is_folded { r#" fill-opacity="0.5""# } else { "" };
    format!(r##"fill="{fill}"{pale} stroke="#fff""##)
}

/// Only a `clear` change is strong, and strongest for half, or twice, the cost.
pub fn change_paint(old: f64, new: f64, clear: f64) -> String {
    let is_clear = clear.abs() >= 0.02 * old.max(new);
    let change = if is_clear { clear } else { new - old };
    let size = (2.0 * change.abs() / old.max(new)).min(1.0);
    let strength = if is_clear { 0.45 + 0.55 * size } else { 0.1 * size };
    let goal = if change > 0.0 { [249.0, 138.0, 75.0] } else { [98.0, 174.0, 242.0] };
    let [red, green, blue] = [(227.0, goal[0]), (231.0, goal[1]), (237.0, goal[2])]
        .map(|(quiet, goal): (f64, f64)| (quiet + (goal - quiet) * strength).round() as u8);
    let stroke =
        if new == 0.0 { r##"stroke="#000" stroke-dasharray="3 2""## } else { r##"stroke="#fff""## };
    format!(r##"fill="#{red:02x}{green:02x}{blue:02x}" {stroke}"##)
}

//! Spends its time in a division that the standard library inlines.

use std::hint::black_box;

#[inline(never)]
fn divide(divisor: u64) -> u64 {
    let mut value = u64::MAX;
    for _ in 0..10_000_000 {
        value = value.wrapping_div(divisor).wrapping_neg(); // divides
    }
    value
}

fn main() {
    println!("{}", divide(black_box(7)));
}

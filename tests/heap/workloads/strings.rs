//! Allocates through Rust's collections.

use std::hint::black_box;

#[inline(never)]
fn formats() -> usize {
    black_box((0..1000).map(|row| format!("{row:100}")).collect::<Vec<_>>()).len()
}

#[inline(never)]
fn forgets() {
    std::mem::forget(black_box(vec![0_u8; 50_000]));
}

fn main() {
    black_box(formats());
    forgets();
}

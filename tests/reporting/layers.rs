//! A Rust program whose work lies under a thread's start and a chain of iterators.

use std::hint::black_box;

#[inline(never)]
fn scramble(seed: u64) -> u64 {
    (0..20_000).fold(seed, |state, step| black_box(state.wrapping_mul(31) ^ step))
}

#[inline(never)]
fn batch() -> Vec<u64> {
    (0..black_box(5_000)).map(scramble).filter(|value| value % 2 == 0).collect()
}

fn main() {
    black_box(std::thread::spawn(batch).join().is_ok());
}

//! About 100 ms in each function, but 400 ms in `f2` with `--cfg slow`. Equal times would let the
//! compiler merge them.

use std::arch::asm;

unsafe extern "C" {
    fn clock_gettime(clock: i32, time: *mut [i64; 2]) -> i32;
}

const THREAD_CPU_CLOCK: i32 = 3;

#[inline(never)]
fn thread_cpu_ms() -> i64 {
    let mut now = [0; 2];
    // SAFETY: `now` has the layout of a timespec.
    unsafe { clock_gettime(THREAD_CPU_CLOCK, &mut now) };
    now[0] * 1000 + now[1] / 1_000_000
}

macro_rules! spin {
    ($ms:expr) => {
        let end = thread_cpu_ms() + $ms;
        while thread_cpu_ms() < end {
            let mut step = 0;
            while step < 200_000 {
                // SAFETY: it does nothing.
                unsafe { asm!("") };
                step += 1;
            }
        }
    };
}

struct Work<T>(T);

impl<T: Into<i64>> Work<T> {
    #[inline(never)]
    fn f1(self) {
        spin!(self.0.into());
    }
}

#[inline(never)]
fn f2<T: Into<i64>>(times: T) {
    spin!(100 * times.into());
}

#[inline(never)]
fn f3() {
    spin!(101);
}

fn main() {
    Work(99_u8).f1();
    f2(if cfg!(slow) { 4_u8 } else { 1 });
    f3();
}

//! Off-CPU samples for threads that were already blocked when sampling began.
//!
//! The kernel samples a thread only as it blocks, so a deadlock would be invisible. /proc gives
//! such a thread's instruction and stack pointers, and its stack. The other registers are
//! unknown; a frame that needs one before a callee has restored it cuts the stack.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

use crate::arch::{PERF_IP, PERF_NUMBERS, STACK_POINTER};
use crate::event::{CpuMode, Event, Origin, Registers, Sample, Words, context, encode_sample};
use crate::sys::now;

const ABI_64: u64 = 2;

/// A sample of `event` for thread `tid`, if it is blocked now.
pub(super) fn sample_if_blocked(event: &Event, pid: i32, tid: i32) -> io::Result<Option<Vec<u8>>> {
    let time = now();
    let folder = format!("/proc/{pid}/task/{tid}");
    // It reads `running`, or ends with the two pointers, which are zero in a kernel thread.
    let state = fs::read_to_string(format!("{folder}/syscall"))?;
    let mut words = state.split_whitespace().rev();
    let mut pointer = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let (Some(ip @ 1..), Some(sp)) = (pointer(), pointer()) else { return Ok(None) };

    let mut stack = vec![0; event.attr.sample_stack_user as usize];
    let copied = File::open(format!("{folder}/mem"))?.read_at(&mut stack, sp).unwrap_or(0);
    let mask = event.attr.sample_regs_user;
    let values: Vec<u64> = (0..u64::BITS)
        .filter(|number| mask >> number & 1 != 0)
        .map(|number| match number {
            PERF_IP => ip,
            _ if number == PERF_NUMBERS[usize::from(STACK_POINTER)] => sp,
            _ => 0,
        })
        .collect();
    let chain = [context::USER, ip];
    let id = event.ids.first().copied().unwrap_or(0);
    let sample = Sample {
        origin: Origin { pid, tid, time, id, ..Origin::default() },
        mode: CpuMode::User,
        ip,
        chain: Words::of(&chain),
        user_registers: Some(Registers { abi: ABI_64, mask, values: Words::of(&values) }),
        stack: &stack[..copied],
        ..Sample::default()
    };
    let mut record = Vec::new();
    encode_sample(&event.attr, &sample, &mut record).map_err(io::Error::other)?;
    Ok(Some(record))
}

//! The unwinder, on arbitrary tables, code, registers and stacks.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use arbitrary::Arbitrary;
use selfprof_core::address::RuntimeAddress;
use selfprof_core::binary::{Binaries, SearchOptions};
use selfprof_core::event::{
    BuildId, CpuMode, Mmap, RawRecord, Record, Registers, Sample, Words, context,
};
use selfprof_core::process::Machine;
use selfprof_core::unwind::Unwinder;

use crate::program::{self, BUILD_ID, CODE, Program};

const LOADED_AT: u64 = 0x40_0000;
const GENERATED_AT: u64 = 0x50_0000;
const STACK_AT: u64 = 0x7ff0_0000;

/// Random numbers would hardly ever point at anything.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Word {
    Code(u8),
    Generated(u8),
    Stack(u8),
    Small(i8),
    Any(u64),
}

impl Word {
    pub fn value(&self) -> u64 {
        match *self {
            Self::Code(at) => LOADED_AT + CODE + u64::from(at),
            Self::Generated(at) => GENERATED_AT + u64::from(at),
            Self::Stack(at) => STACK_AT + 8 * u64::from(at),
            Self::Small(value) => value as u64,
            Self::Any(value) => value,
        }
    }
}

#[derive(Arbitrary, Debug)]
pub struct Input {
    in_kernel: bool,
    ip: Word,
    /// Numbers and values of registers; the others point to the stack.
    registers: Vec<(u8, Word)>,
    stack: Vec<Word>,
    kernels_chain: Vec<Word>,
    program: Program,
}

pub fn check(input: &Input) {
    let path = crate::scratch_file("program", &input.program.to_elf());
    let mut machine = Machine::default();
    let mappings = [(LOADED_AT, path.as_os_str().as_bytes()), (GENERATED_AT, b"//anon")];
    for (start, path) in mappings {
        let build_id = BuildId::new(&BUILD_ID);
        let mmap = Mmap { pid: 1, start, length: 0x1000, build_id, path, ..Mmap::default() };
        machine.apply(&Record::Mmap(Mmap { mode: CpuMode::User, executable: true, ..mmap }));
    }

    let (mask, ip): (u64, usize) = match input.program.machine {
        program::Machine::X86_64 => (0xff_01ff, 8),
        program::Machine::Aarch64 => ((1 << 33) - 1, 32),
    };
    let mut values = vec![STACK_AT; mask.count_ones() as usize];
    values[ip] = input.ip.value();
    for (number, word) in &input.registers {
        values[usize::from(*number) % mask.count_ones() as usize] = word.value();
    }
    let stack: Vec<_> = input.stack.iter().flat_map(|word| word.value().to_ne_bytes()).collect();
    let chain = input.kernels_chain.iter().take(127).map(Word::value);
    let chain: Vec<_> = [context::USER, input.ip.value()].into_iter().chain(chain).collect();
    let sample = Sample {
        mode: if input.in_kernel { CpuMode::Kernel } else { CpuMode::User },
        chain: Words::of(&chain),
        user_registers: Some(Registers { abi: 2, mask, values: Words::of(&values) }),
        stack: &stack,
        ..Sample::default()
    };

    let space = machine.space(1);
    let mut unwinder = Unwinder::new(Arc::new(Binaries::new(SearchOptions::nowhere())));
    let mut unwind = || {
        let mut chain = Vec::new();
        (unwinder.unwind(&sample, space, &mut chain), chain)
    };
    let (cut, chain) = unwind();
    assert!(8 * chain.len() < RawRecord::MAX_BODY, "the chain must fit a record");
    for &entry in chain.iter().skip_while(|entry| **entry != context::USER).skip(2) {
        let is_mapped = |back| space.find(RuntimeAddress(entry.wrapping_sub(back))).is_some();
        assert!(is_mapped(1) || is_mapped(2), "{entry:#x} is not code: {chain:x?}");
    }
    assert_eq!(unwind(), (cut, chain), "cached rules must give the same stack");
}

//! Finds the caller of code without unwind tables, by following its instructions to a return.
//!
//! Every path to a return frees the same frame, so the shortest will do. A path that runs on from
//! a call that never returns, into some other function, is rejected by itself: the call has
//! overwritten the link register, and the other function only saves and restores what it finds.

use std::collections::VecDeque;

use hashbrown::HashSet;

use super::encoding::{Control, Transfer, field, word_at};
use super::{EXIT, FRAME_POINTER, LINK_REGISTER, PRESERVED, PROGRAM_COUNTER, STACK_POINTER};
use crate::arch::symbolic::{Memory, Value};
use crate::arch::{Code, Exit, Return, ReturnAddress};

const MAX_INSTRUCTIONS: usize = 4000;
/// The most that a prologue or an epilogue takes.
const MAX_EDGE_INSTRUCTIONS: u64 = 24;

/// `mov x8, #SYS_rt_sigreturn; svc #0`
const SIGNAL_RETURN: [u8; 8] = [0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4];
/// Where x0 lies in the kernel's signal frame: after a `siginfo`, the head of a `ucontext`, and
/// the address that faulted.
const SIGNAL_CONTEXT: u16 = 128 + 176 + 8;
/// `stp x16, x30, [sp, #-16]!`, with which the first entry of a procedure linkage table begins.
const PUSH_FOR_RESOLVER: u32 = 0xa9bf_7bf0;

const SP: usize = STACK_POINTER as usize;
const LR: usize = LINK_REGISTER as usize;

pub(super) fn signal_return(code: Code, address: u64) -> Option<Exit> {
    let begins_before = |&done: &u64| {
        code(address.wrapping_sub(done)).is_some_and(|bytes| bytes.starts_with(&SIGNAL_RETURN))
    };
    let saved = (0..=PROGRAM_COUNTER).map(|register| (register, SIGNAL_CONTEXT + 8 * register));
    [0, 4, 8].iter().any(begins_before).then(|| Exit::Signal(saved.collect()))
}

pub(super) fn search(code: Code, address: u64, returned_to: bool) -> Option<Exit> {
    let mut start = Path::at(address);
    if returned_to && word_at(code, address.wrapping_sub(4)).is_some_and(is_call) {
        start.pass_call();
    }
    let mut paths = VecDeque::from([start]);
    let mut seen = HashSet::new();
    for steps in 0..MAX_INSTRUCTIONS {
        let mut path = paths.pop_front()?;
        match path.step(code) {
            Control::Next => {}
            // musl ends a thread right after the call of its function.
            Control::SystemCall
                if steps < 2 && path.registers[8] == Value::Constant(EXIT as i64) =>
            {
                return Some(Exit::EndOfThread);
            }
            Control::SystemCall => {}
            Control::Call(_) => path.pass_call(),
            Control::Jump(target) if seen.insert(target) => path.address = target,
            Control::Branch(target) if seen.insert(target) => {
                paths.push_back(Path { address: target, ..path.clone() });
            }
            Control::Branch(_) => {}
            // These two registers are for stubs and for calls that end a function.
            Control::Return | Control::JumpThrough(16 | 17) => {
                if word_at(code, path.address.wrapping_sub(20)) == Some(PUSH_FOR_RESOLVER) {
                    path.registers[SP] = path.registers[SP].plus(16);
                }
                match path.exit() {
                    Some(exit) => return Some(Exit::Return(exit)),
                    None => continue,
                }
            }
            // The cases of a switch follow its jump. If it leaves the function instead, then the
            // next function, entered in the same state, returns to the same caller.
            Control::JumpThrough(_) => {}
            Control::Jump(_) | Control::Trap => continue,
        }
        paths.push_back(path);
    }
    None
}

/// The exit, if the frame is being freed: nothing but plain instructions lie before a return.
pub(super) fn in_epilogue(code: Code, address: u64) -> Option<Exit> {
    let mut path = Path::at(address);
    let mut controls = (0..MAX_EDGE_INSTRUCTIONS).map(|_| path.step(code));
    let last = controls.find(|control| *control != Control::Next)?;
    (last == Control::Return).then(|| path.exit().map(Exit::Return))?
}

/// The exit, if the plain instructions from a function's `start` to `address` have made a frame.
pub(super) fn in_prologue(code: Code, start: u64, address: u64) -> Option<Exit> {
    let steps = Some(address.checked_sub(start)? / 4).filter(|n| *n <= MAX_EDGE_INSTRUCTIONS)?;
    let mut path = Path::at(start);
    if (0..steps).any(|_| path.step(code) != Control::Next) {
        return None;
    }
    let Value::Sum(STACK_POINTER, grown @ ..0) = path.registers[SP] else { return None };
    let slot = |register| match path.memory.address_of(Value::Sum(register, 0))? {
        Value::Sum(STACK_POINTER, at) => Some(at),
        _ => None,
    };
    let restored =
        PRESERVED.into_iter().filter_map(|register| Some((register, Some(slot(register)?))));
    // Once the frame has its record, a chain of frame pointers finds the caller there.
    let has_record = path.registers[usize::from(FRAME_POINTER)] != Value::Sum(FRAME_POINTER, 0);
    let saved = slot(LINK_REGISTER).filter(|_| has_record);
    Some(Exit::Return(Return {
        base: STACK_POINTER,
        offset: grown.checked_neg()?,
        address: saved.map_or(ReturnAddress::In(LINK_REGISTER), ReturnAddress::SavedAt),
        restored: restored.collect(),
    }))
}

fn is_call(word: u32) -> bool {
    matches!(Control::of(word, 0), Control::Call(_))
}

#[derive(Clone)]
struct Path {
    address: u64,
    registers: [Value; 32],
    memory: Memory,
}

impl Path {
    fn at(address: u64) -> Self {
        let registers = std::array::from_fn(|register| Value::Sum(register as u16, 0));
        Self { address, registers, memory: Memory::default() }
    }

    fn step(&mut self, code: Code) -> Control {
        let Some(word) = word_at(code, self.address) else { return Control::Trap };
        let control = Control::of(word, self.address);
        self.address = self.address.wrapping_add(4);
        match Transfer::of(word) {
            Some(transfer) => self.transfer(&transfer),
            None => self.compute(word),
        }
        control
    }

    fn pass_call(&mut self) {
        self.registers[..19].fill(Value::Unknown);
        self.registers[LR] = Value::Unknown;
    }

    /// What a return at this point does.
    fn exit(&self) -> Option<Return> {
        let Value::Sum(base, offset) = self.registers[SP] else { return None };
        let slot = |register: u16| match self.registers[usize::from(register)] {
            Value::LoadedFrom(from, at) if from == base => at.checked_sub(offset),
            _ => None,
        };
        let address = match self.registers[LR] {
            Value::Sum(register, 0) => ReturnAddress::In(register),
            _ => ReturnAddress::SavedAt(slot(LINK_REGISTER).filter(|at| *at < 0)?),
        };
        let is_changed =
            |register: &u16| self.registers[usize::from(*register)] != Value::Sum(*register, 0);
        let changed = PRESERVED.into_iter().filter(is_changed);
        let restored: Vec<_> = changed.map(|register| (register, slot(register))).collect();
        // Code that hands back another frame pointer follows some convention of its own.
        (offset >= 0 && !restored.contains(&(FRAME_POINTER, None))).then_some(Return {
            base,
            offset,
            address,
            restored,
        })
    }

    fn transfer(&mut self, transfer: &Transfer) {
        let base = self.registers[transfer.base];
        for (register, distance) in transfer.registers.into_iter().zip([0, 8]) {
            let (Some(register), address) = (register, base.plus(transfer.offset + distance))
            else {
                continue;
            };
            // Only saved registers matter, and each is saved before anything else is put in it.
            let is_callers = matches!(self.registers[register], Value::Sum(19..=30, 0));
            if transfer.loads {
                self.registers[register] = self.memory.load(address);
            } else if is_callers || register == LR {
                self.memory.store(address, self.registers[register]);
            }
        }
        if transfer.increment != 0 {
            self.registers[transfer.base] = base.plus(transfer.increment);
        }
    }

    fn compute(&mut self, word: u32) {
        let [written, first, second] = [0, 5, 16].map(|lowest| field(word, lowest, 5) as usize);
        let sign = if field(word, 30, 1) == 1 { -1 } else { 1 };
        // The number 31 is the stack pointer in some instructions, and zero in the others.
        let (result, can_write_sp) = match word {
            // `add` or `sub` of a constant, and of a register.
            _ if word & 0xbf80_0000 == 0x9100_0000 => {
                let constant = i64::from(field(word, 10, 12)) << (12 * field(word, 22, 1));
                (self.registers[first].plus(sign * constant), true)
            }
            _ if word & 0xbfe0_0000 == 0x8b20_0000 => match self.registers[second] {
                Value::Constant(constant) if field(word, 10, 3) == 0 => {
                    (self.registers[first].plus(constant.wrapping_mul(sign)), true)
                }
                _ => (Value::Unknown, true),
            },
            // `mov` of a register, and of a constant.
            _ if word & 0xffe0_ffe0 == 0xaa00_03e0 && second != SP => {
                (self.registers[second], false)
            }
            _ if word & 0x7f80_0000 == 0x5280_0000 => {
                (Value::Constant(i64::from(field(word, 5, 16)) << (16 * field(word, 21, 2))), false)
            }
            // `and`, which aligns the stack, and `addvl`, which makes room for scalable vectors.
            _ if word & 0xff80_0000 == 0x9200_0000 || word & 0xffa0_f800 == 0x0420_5000 => {
                (Value::Unknown, true)
            }
            // A conditional comparison has flags where others have their destination.
            _ if word & 0x1fe0_0000 == 0x1a40_0000 => return,
            // All other arithmetic on general registers.
            _ if word & 0x1c00_0000 == 0x1000_0000 || word & 0x0e00_0000 == 0x0a00_0000 => {
                (Value::Unknown, false)
            }
            _ => return,
        };
        if written != SP || can_write_sp {
            self.registers[written] = result;
        }
    }
}

#[cfg(test)]
mod tests;

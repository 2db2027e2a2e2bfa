//! Finds the caller of code without unwind tables, by following its instructions to a return.
//!
//! Every path to a return frees the same frame, so the shortest will do. The danger is a call that
//! never returns, after which the path runs on into some other function. That function then seems
//! to be entered without a return address on the stack, eight bytes out of the alignment that the
//! calling convention demands, and by this the path is rejected.

use std::collections::VecDeque;

use hashbrown::HashSet;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::idioms::{is_stub, preceding};
use super::{FRAME_POINTER, PRESERVED, STACK_POINTER};
use crate::arch::symbolic::{Memory, Value};
use crate::arch::{Code, Exit, Preceding, Return, ReturnAddress};

/// The instructions that one search may look at, those of callees among them.
const MAX_INSTRUCTIONS: u32 = 4000;

/// `mov $SYS_rt_sigreturn, %rax; syscall`
const SIGNAL_RETURN: [u8; 9] = [0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];
/// The registers of the kernel's `sigcontext`, which starts 40 bytes into a `ucontext`.
const SIGNAL_CONTEXT: [u16; 17] = [8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16];

const PUSHED: ReturnAddress = ReturnAddress::SavedAt(-8);
const SP: usize = STACK_POINTER as usize;
const FP: usize = FRAME_POINTER as usize;

/// How the code at `address` leaves its frame. `returned_to` says that it is a return address.
pub(super) fn find_exit(code: Code, address: u64, returned_to: bool) -> Option<Exit> {
    let in_signal_return = |&done: &u64| {
        code(address.wrapping_sub(done)).is_some_and(|bytes| bytes.starts_with(&SIGNAL_RETURN))
    };
    if [0, 7, 9].iter().any(in_signal_return) {
        return Some(Exit::Signal(SIGNAL_CONTEXT.into_iter().zip((40..).step_by(8)).collect()));
    }
    let mut search = Search { code, budget: MAX_INSTRUCTIONS };
    let mut path = Path::at(address);
    match preceding(code, address).filter(|_| returned_to) {
        Some(Preceding::DirectCall(callee)) => search.pass_call(&mut path, Some(callee))?,
        Some(Preceding::IndirectCall) => search.pass_call(&mut path, None)?,
        _ => {}
    }
    search.run(path, true)
}

#[derive(Clone)]
struct Path {
    address: u64,
    registers: [Value; 16],
    memory: Memory,
    /// The stack pointer at a call, where it is a multiple of 16.
    aligned: Value,
    /// Whether it has come without a branch or a call.
    straight: bool,
}

struct Search<'a> {
    code: Code<'a>,
    budget: u32,
}

impl Search<'_> {
    fn run(&mut self, start: Path, through_calls: bool) -> Option<Exit> {
        let mut paths = VecDeque::from([start]);
        let mut seen = HashSet::new();
        let mut jump = None;
        while let Some(mut path) = paths.pop_front() {
            self.budget = self.budget.checked_sub(1)?;
            let Some(bytes) = (self.code)(path.address) else { continue };
            let instruction =
                Decoder::with_ip(64, bytes, path.address, DecoderOptions::NONE).decode();
            let target = instruction.near_branch_target();
            path.address = instruction.next_ip();
            match instruction.flow_control() {
                _ if instruction.mnemonic() == Mnemonic::Hlt => continue,
                _ if instruction.mnemonic() == Mnemonic::Syscall => {
                    if path.straight && bytes.get(2) == Some(&0xf4) {
                        return Some(Exit::EndOfThread);
                    }
                }
                FlowControl::Next => path.execute(&instruction),
                FlowControl::Call | FlowControl::IndirectCall if through_calls => {
                    path.straight = false;
                    let callee = instruction.is_call_near().then_some(target);
                    let Some(()) = self.pass_call(&mut path, callee) else { continue };
                }
                FlowControl::UnconditionalBranch if seen.insert(target) => path.address = target,
                FlowControl::ConditionalBranch => {
                    path.straight = false;
                    if seen.insert(target) {
                        paths.push_back(Path { address: target, ..path.clone() });
                    }
                }
                // The cases of a switch follow its jump.
                FlowControl::IndirectBranch if self.is_switch(&instruction) => {}
                FlowControl::IndirectBranch
                    if !instruction.is_ip_rel_memory_operand() && !path.has_freed_stack() =>
                {
                    jump = jump.or_else(|| path.exit().filter(|exit| exit.address == PUSHED));
                    continue;
                }
                FlowControl::IndirectBranch | FlowControl::Return => match path.exit() {
                    Some(exit) => return Some(Exit::Return(exit)),
                    None => continue,
                },
                _ => continue,
            }
            paths.push_back(path);
        }
        jump.map(Exit::Jump)
    }

    /// Fails if the call shows that the path has left its function.
    fn pass_call(&mut self, path: &mut Path, callee: Option<u64>) -> Option<()> {
        for register in (0..16).filter(|r| *r != STACK_POINTER && !PRESERVED.contains(r)) {
            path.registers[usize::from(register)] = Value::Unknown;
        }
        // Compilers do not align the stack for a local function that they know to call nothing.
        if let Some(callee) = callee
            && (self.code)(callee).is_some_and(|code| !is_stub(code))
        {
            let allowed = self.budget.min(MAX_INSTRUCTIONS / 16);
            let mut inner = Search { code: self.code, budget: allowed };
            let exit = inner.run(Path::at(callee), false);
            self.budget -= allowed - inner.budget;
            if matches!(exit, Some(Exit::Return(Return { base: STACK_POINTER, offset: 8, .. }))) {
                return Some(());
            }
        }
        path.may_be_aligned(path.registers[SP]).then(|| path.aligned = path.registers[SP])
    }

    /// A jump through a table of addresses, or to an offset from a table that was just added to it.
    fn is_switch(&self, jump: &Instruction) -> bool {
        let before = (self.code)(jump.ip().wrapping_sub(3)).unwrap_or_default();
        let after_add = matches!(before, [0x48..=0x4d, 0x01, 0xc0..=0xff, ..]);
        (jump.memory_index_scale() == 8 && jump.memory_base() == Register::None)
            || (jump.op0_kind() == OpKind::Register && after_add)
    }
}

impl Path {
    fn at(address: u64) -> Self {
        let registers = std::array::from_fn(|register| Value::Sum(register as u16, 0));
        Self {
            address,
            registers,
            memory: Memory::default(),
            aligned: Value::Unknown,
            straight: true,
        }
    }

    fn may_be_aligned(&self, value: Value) -> bool {
        match (self.aligned, value) {
            (Value::Sum(a, first), Value::Sum(b, second)) if a == b => (first ^ second) & 15 == 0,
            _ => true,
        }
    }

    fn has_freed_stack(&self) -> bool {
        matches!(self.registers[SP], Value::Sum(STACK_POINTER, 1..) | Value::Sum(FRAME_POINTER, 8))
    }

    /// What a return at this point does.
    fn exit(&self) -> Option<Return> {
        let Value::Sum(base, slot) = self.registers[SP] else { return None };
        let address = match self.memory.load(self.registers[SP]) {
            Value::LoadedFrom(from, at) if (from, at) == (base, slot) && slot >= 0 => PUSHED,
            // `vfork` holds it in a register, where the child cannot overwrite it.
            Value::Sum(register, 0) if slot == -8 && !PRESERVED.contains(&register) => {
                ReturnAddress::In(register)
            }
            _ => return None,
        };
        let offset = slot.checked_add(8)?;
        let restored = PRESERVED.into_iter().filter_map(|register| {
            match self.registers[usize::from(register)] {
                Value::Sum(same, 0) if same == register => None,
                Value::LoadedFrom(from, at) if from == base => {
                    Some((register, at.checked_sub(offset)))
                }
                _ => Some((register, None)),
            }
        });
        let restored: Vec<_> = restored.collect();
        // Code that hands back another frame pointer follows some convention of its own.
        let is_ordinary = !restored.contains(&(FRAME_POINTER, None));
        (is_ordinary && self.may_be_aligned(Value::Sum(base, offset))).then_some(Return {
            base,
            offset,
            address,
            restored,
        })
    }

    fn execute(&mut self, instruction: &Instruction) {
        let (sp, address) = (self.registers[SP], self.address_in(instruction));
        let first = self.value_of(instruction.op0_register());
        let second = match instruction.op1_kind() {
            OpKind::Memory => self.memory.load(address),
            _ => self.value_of(instruction.op1_register()),
        };
        let constant = instruction.try_immediate(1).ok().map(|constant| constant as i64);
        let pushed = i64::from(instruction.stack_pointer_increment());
        self.registers[SP] = sp.plus(pushed);
        let result = match (instruction.mnemonic(), constant) {
            (Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Bt | Mnemonic::Nop, _) => return,
            _ if pushed < 0 => return self.memory.store(sp.plus(pushed), first),
            (Mnemonic::Leave, _) => {
                self.registers[SP] = self.registers[FP].plus(8);
                self.registers[FP] = self.memory.load(self.registers[FP]);
                return;
            }
            (Mnemonic::Mov, _) if instruction.op0_kind() == OpKind::Memory => {
                // Only saved registers matter, and each is saved before anything else is put in it.
                if matches!(second, Value::Sum(register, 0) if PRESERVED.contains(&register)) {
                    self.memory.store(address, second);
                }
                return;
            }
            (Mnemonic::Pop, _) => self.memory.load(sp),
            (Mnemonic::Mov, _) => second,
            (Mnemonic::Lea, _) => address,
            (Mnemonic::Add, Some(constant)) => first.plus(constant),
            (Mnemonic::Sub, Some(constant)) => first.plus(constant.wrapping_neg()),
            _ => Value::Unknown,
        };
        let written = instruction.op0_register();
        if let Some(register) = number(written.full_register()) {
            self.registers[register] = if written.is_gpr64() { result } else { Value::Unknown };
        }
    }

    fn value_of(&self, register: Register) -> Value {
        number(register).map_or(Value::Unknown, |register| self.registers[register])
    }

    fn address_in(&self, instruction: &Instruction) -> Value {
        if instruction.memory_index() != Register::None {
            return Value::Unknown;
        }
        self.value_of(instruction.memory_base()).plus(instruction.memory_displacement64() as i64)
    }
}

/// The DWARF number of a whole general register.
fn number(register: Register) -> Option<usize> {
    const BY_ENCODING: [usize; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
    BY_ENCODING.get(register.number()).copied().filter(|_| register.is_gpr64())
}

#[cfg(test)]
mod tests;

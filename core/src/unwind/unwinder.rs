//! Finds a sample's architecture and its first frame.

use std::ops::Range;
use std::sync::Arc;

use super::frame::Frame;
use super::rules::Rules;
use super::walk::{Walk, returned_to, sampled};
use super::{Cut, FarPart, leaf, splice};
use crate::address::RuntimeAddress;
use crate::arch::{Aarch64, Architecture, I386, X86_64};
use crate::binary::Binaries;
use crate::event::{CpuMode, LINK_REGISTER_ALONE, Registers, Sample, context};
use crate::process::AddressSpace;
use crate::sys::Loan;

const TRAILS: usize = 32;

/// Unwinds the samples of one [`Machine`](crate::process::Machine), and keeps the rules it finds.
/// They may be of x86-64, 32-bit x86 or 64-bit Arm, whatever machine this is.
pub struct Unwinder {
    binaries: Arc<Binaries>,
    x86_64: Option<Walker<X86_64>>,
    i386: Option<Walker<I386>>,
    aarch64: Option<Walker<Aarch64>>,
}

impl Unwinder {
    /// An unwinder that takes its tables from `binaries`.
    pub fn new(binaries: Arc<Binaries>) -> Self {
        Self { binaries, x86_64: None, i386: None, aarch64: None }
    }

    /// Appends a whole call chain to `chain`: the sample's kernel frames as they are, then
    /// [`context::USER`] and the frames of the process, if it has any. Readers subtract one from
    /// all but the first of those, so one is added to those that are no return addresses.
    ///
    /// Returns why the stack is cut, if it is; the caller appends the marker.
    pub fn unwind(
        &mut self,
        sample: &Sample,
        space: &AddressSpace,
        chain: &mut Vec<u64>,
    ) -> Option<Cut> {
        self.unwind_copy(sample, Memory::Copy(sample.stack, None), space, chain)
    }

    /// The same, with more of the stack than its copy holds.
    pub(crate) fn unwind_further(
        &mut self,
        sample: &Sample,
        far: FarPart,
        space: &AddressSpace,
        chain: &mut Vec<u64>,
    ) -> Option<Cut> {
        self.unwind_copy(sample, Memory::Copy(sample.stack, Some(far)), space, chain)
    }

    /// The same for a sample whose copy is still in its ring. Says only whether the stack is whole,
    /// since it takes the copy itself to tell why it is not.
    pub(crate) fn unwind_lent(
        &mut self,
        sample: &Sample,
        copy: &Loan,
        space: &AddressSpace,
        chain: &mut Vec<u64>,
    ) -> bool {
        self.unwind_copy(sample, Memory::Lent(copy), space, chain).is_none()
    }

    /// Where the callers of the last x86-64 sample are, if it was cut because they wait on a
    /// goroutine's stack: after this range, which holds only the record of the switch itself.
    pub(crate) fn waiting_goroutine(&mut self) -> Option<Range<u64>> {
        self.x86_64.as_mut()?.goroutine.take()
    }

    /// Whether the call that returns to `caller` is one of the function that holds `callee`, if its
    /// instruction tells. Both are entries of a chain that `sample` has just been given.
    pub(crate) fn calls(
        &mut self,
        sample: &Sample,
        space: &AddressSpace,
        caller: u64,
        callee: u64,
    ) -> Option<bool> {
        let registers = sample.user_registers.as_ref()?;
        if X86_64::gave(registers) {
            self.x86_64.as_mut()?.rules.calls(space, caller, callee)
        } else if Aarch64::gave(registers) {
            self.aarch64.as_mut()?.rules.calls(space, caller, callee)
        } else {
            self.i386.as_mut()?.rules.calls(space, caller, callee)
        }
    }

    /// Whether `caller`, an entry of such a chain, is where a signal's handler returns to.
    pub(crate) fn ends_signal(&mut self, space: &AddressSpace, caller: u64) -> bool {
        fn ask<A: Architecture>(
            walker: &mut Option<Walker<A>>,
            space: &AddressSpace,
            at: u64,
        ) -> bool {
            walker
                .as_mut()
                .is_some_and(|walker| walker.rules.at(space, returned_to(at)).is_signal())
        }
        ask(&mut self.x86_64, space, caller)
            || ask(&mut self.aarch64, space, caller)
            || ask(&mut self.i386, space, caller)
    }

    /// Like [`Self::unwind`], for a sample whose stack copy the recorder gave up.
    pub fn unwind_without_copy(
        &mut self,
        sample: &Sample,
        space: &AddressSpace,
        chain: &mut Vec<u64>,
    ) -> Option<Cut> {
        let cut = self.unwind_copy(sample, Memory::GivenUp, space, chain)?;
        Some(if cut == Cut::CopyStopped { Cut::CopyDropped } else { cut })
    }

    fn unwind_copy(
        &mut self,
        sample: &Sample,
        memory: Memory,
        space: &AddressSpace,
        chain: &mut Vec<u64>,
    ) -> Option<Cut> {
        let Some(registers) = &sample.user_registers else {
            chain.extend(sample.chain.iter());
            // A thread of the kernel's has no other frames, nor has one that has left its process.
            // But the kernel also withholds the registers if it cannot vouch for them.
            let in_process = sample.mode == CpuMode::User
                || splice::user_addresses(sample.chain).next().is_some();
            return in_process.then_some(Cut::NoTables);
        };
        if let (LINK_REGISTER_ALONE, Some(link)) = (registers.mask, registers.values.get(0)) {
            let rules = &mut self.aarch64.get_or_insert_with(|| Walker::new(&self.binaries)).rules;
            return leaf::add_caller(sample.chain, link & address_bits(space), rules, space, chain);
        }
        let start = chain.len();
        let is_kernels = |entry: &u64| !matches!(*entry, context::USER | context::USER_DEFERRED);
        chain.extend(sample.chain.iter().take_while(is_kernels));
        if sample.mode == CpuMode::Kernel && chain.len() == start {
            chain.extend([context::KERNEL, sample.ip]);
        }
        let task = Task { sample, registers, memory, space, binaries: &self.binaries };
        if X86_64::gave(registers) {
            task.run(&mut self.x86_64, chain)
        } else if Aarch64::gave(registers) {
            task.run(&mut self.aarch64, chain)
        } else if I386::gave(registers) {
            task.run(&mut self.i386, chain)
        } else {
            task.give_up(chain)
        }
    }
}

/// What is kept from one sample of an architecture to the next.
struct Walker<A> {
    rules: Rules<A>,
    /// For some threads, the stack pointers of the frames of their last sample.
    trails: [Vec<u64>; TRAILS],
    goroutine: Option<Range<u64>>,
}

impl<A: Architecture> Walker<A> {
    fn new(binaries: &Arc<Binaries>) -> Self {
        Self { rules: Rules::new(binaries.clone()), trails: Default::default(), goroutine: None }
    }
}

/// What there is of a sample's stack.
#[derive(Clone, Copy)]
enum Memory<'a> {
    Copy(&'a [u8], Option<FarPart<'a>>),
    Lent(&'a Loan),
    GivenUp,
}

/// A sample whose process's frames are to be found.
struct Task<'a> {
    sample: &'a Sample<'a>,
    registers: &'a Registers<'a>,
    memory: Memory<'a>,
    space: &'a AddressSpace,
    binaries: &'a Arc<Binaries>,
}

impl Task<'_> {
    fn run<A: Architecture>(
        &self,
        walker: &mut Option<Walker<A>>,
        chain: &mut Vec<u64>,
    ) -> Option<Cut> {
        let &Self { sample, registers, memory, space, binaries } = self;
        let (copy, far, loan) = match memory {
            Memory::Copy(copy, far) => (Some(copy), far, None),
            Memory::Lent(loan) => (None, None, Some(loan)),
            Memory::GivenUp => (None, None, None),
        };
        let address_bits = if A::SIGNS_RETURN_ADDRESSES { address_bits(space) } else { u64::MAX };
        let (Some(ip), Some(mut frame)) = (
            registers.get(A::PERF_IP),
            Frame::<A>::new(registers, copy.unwrap_or_default(), address_bits),
        ) else {
            return self.give_up(chain);
        };
        let start = frame.sp;
        let lent_word = loan.map(|loan| move |at: u64| loan.word(at.wrapping_sub(start)));
        frame.stack.far = lent_word.as_ref().map(|read| read as FarPart).or(far);
        let in_system_call = sample.mode == CpuMode::Kernel && A::in_system_call(registers);
        if in_system_call && copy.is_some_and(<[u8]>::is_empty) {
            // `exit` or `execve` has taken the memory away: the process has no frames any more.
            return None;
        }
        chain.extend([context::USER, ip]);
        let Walker { rules, trails, goroutine } =
            walker.get_or_insert_with(|| Walker::new(binaries));
        *goroutine = None;
        if A::is_new_thread(registers, || rules.code_at(space, ip)) {
            return None;
        }
        // A system call may be the last instruction of its function.
        let at = if in_system_call { returned_to(ip) } else { sampled(ip) };
        // Each frame tells where the next is, so its cache misses would come one by one. But most
        // frames are where they were last time.
        let trail = &mut trails[sample.origin.tid as usize % TRAILS];
        let slots = trail.drain(..).map(|sp| sp.wrapping_sub(A::WORD));
        match loan {
            Some(loan) => slots.for_each(|slot| loan.prefetch(slot.wrapping_sub(start))),
            None => slots.for_each(|slot| frame.stack.prefetch(slot)),
        }
        let origin = &sample.origin;
        let first = chain.len();
        Walk { rules, space, chain, trail, frame, at, origin, first, unsure_sp: 0, goroutine }
            .finish(sample)
    }

    fn give_up(&self, chain: &mut Vec<u64>) -> Option<Cut> {
        chain.push(context::USER);
        chain.extend(match self.sample.mode {
            CpuMode::Kernel => splice::user_addresses(self.sample.chain).next(),
            _ => Some(self.sample.ip),
        });
        Some(Cut::Foreign)
    }
}

/// The bits that the addresses of a process's code need. A signature lies above all addresses,
/// and kernels give processes 36 to 52 bits of those.
fn address_bits(space: &AddressSpace) -> u64 {
    const FEWEST: u64 = (1 << 36) - 1;
    let highest = space.last_below(RuntimeAddress(Cut::MAPPING_START));
    u64::MAX
        >> (highest.map_or(0, |mapping| mapping.end.0.wrapping_sub(1)) | FEWEST).leading_zeros()
}

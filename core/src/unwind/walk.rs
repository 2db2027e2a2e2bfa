//! The walk from a sample's innermost frame to its outermost.

use std::sync::Arc;

use super::frame::Frame;
use super::image::Call;
use super::rule::{Row, Rule};
use super::rules::Rules;
use super::{Cut, splice};
use crate::address::{CodeAddress, RuntimeAddress};
use crate::arch::{self, FRAME_POINTER};
use crate::binary::Binaries;
use crate::event::{CpuMode, Sample, context};
use crate::process::AddressSpace;

/// Twice what the largest copy holds of aligned frames, and less than a record has room for. Only
/// tables that lead in a circle get here.
const MAX_FRAMES: usize = 8000;

/// How far above a function that never returns the address of the outermost frame is looked for.
const MAX_START_FRAME_WORDS: u64 = 24;

const TRAILS: usize = 32;

/// Unwinds the samples of one [`Machine`](crate::process::Machine), and keeps the rules it finds.
pub struct Unwinder {
    rules: Rules,
    /// For some threads, the stack pointers of the frames of their last sample.
    trails: [Vec<u64>; TRAILS],
}

impl Unwinder {
    /// An unwinder that takes its tables from `binaries`.
    pub fn new(binaries: Arc<Binaries>) -> Self {
        Self { rules: Rules::new(binaries), trails: Default::default() }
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
        self.unwind_copy(sample, Some(sample.stack), space, chain)
    }

    /// The same for a sample whose stack copy the recorder gave up.
    pub fn unwind_without_copy(
        &mut self,
        sample: &Sample,
        space: &AddressSpace,
        chain: &mut Vec<u64>,
    ) -> Option<Cut> {
        let cut = self.unwind_copy(sample, None, space, chain)?;
        Some(if cut == Cut::CopyStopped { Cut::CopyDropped } else { cut })
    }

    fn unwind_copy(
        &mut self,
        sample: &Sample,
        copy: Option<&[u8]>,
        space: &AddressSpace,
        chain: &mut Vec<u64>,
    ) -> Option<Cut> {
        let Some(registers) = &sample.user_registers else {
            // A thread of the kernel's, or one that has left its process.
            chain.extend(sample.chain.iter());
            return None;
        };
        let (start, in_kernel) = (chain.len(), sample.mode == CpuMode::Kernel);
        let is_kernels = |entry: &u64| !matches!(*entry, context::USER | context::USER_DEFERRED);
        chain.extend(sample.chain.iter().take_while(is_kernels));
        if in_kernel && chain.len() == start {
            chain.extend([context::KERNEL, sample.ip]);
        }
        let (true, Some(ip), Some(frame)) = (
            arch::is_native(registers),
            registers.get(arch::PERF_IP),
            Frame::new(registers, copy.unwrap_or_default()),
        ) else {
            let ip = if in_kernel {
                splice::user_addresses(sample.chain).next()
            } else {
                Some(sample.ip)
            };
            chain.push(context::USER);
            chain.extend(ip);
            return Some(Cut::Foreign);
        };
        let in_system_call = in_kernel && arch::in_system_call(registers);
        if in_system_call && copy.is_some_and(<[u8]>::is_empty) {
            // `exit` or `execve` has taken the memory away: the process has no frames any more.
            return None;
        }
        chain.extend([context::USER, ip]);
        // A system call may be the last instruction of its function.
        let at = if in_system_call { returned_to(ip) } else { sampled(ip) };
        let first_record = frame.get(FRAME_POINTER);
        // Each frame tells where the next is, so its cache misses would come one by one. But most
        // frames are where they were last time.
        let trail = &mut self.trails[sample.origin.tid as usize % TRAILS];
        trail.drain(..).for_each(|sp| frame.stack.prefetch(sp.wrapping_sub(8)));
        let mut walk = Walk { rules: &mut self.rules, space, chain, trail, frame, at };
        let cut = walk.run().err()?;
        let is_whole = match cut {
            _ if walk.at == at
                && (walk.rules.code_at(space, ip))
                    .is_some_and(|code| arch::is_new_thread(registers, code)) =>
            {
                true
            }
            Cut::CopyEnded | Cut::CopyStopped | Cut::OtherStack => {
                first_record.is_ok_and(|first| walk.splice(sample, first))
            }
            _ => false,
        };
        (!is_whole).then_some(cut)
    }
}

fn returned_to(address: u64) -> CodeAddress {
    CodeAddress::Return(RuntimeAddress(address))
}

fn sampled(address: u64) -> CodeAddress {
    CodeAddress::Sampled(RuntimeAddress(address))
}

struct Walk<'a> {
    rules: &'a mut Rules,
    space: &'a AddressSpace,
    chain: &'a mut Vec<u64>,
    trail: &'a mut Vec<u64>,
    frame: Frame<'a>,
    /// Where `frame` is, which is also the last entry of `chain`.
    at: CodeAddress,
}

impl Walk<'_> {
    fn run(&mut self) -> Result<(), Cut> {
        let first = self.chain.len();
        while self.chain.len() < MAX_FRAMES {
            // What tables lead to is appended at once, and judged here by its own rule.
            let is_first = self.chain.len() == first;
            let caller = match self.rules.at(self.space, self.at) {
                Rule::Compact(rule) => returned_to(self.frame.step_compact(rule)?),
                Rule::General(row) => {
                    let interrupted = is_first || matches!(self.at, CodeAddress::Sampled(_));
                    let caller = self.frame.step_general(row, interrupted)?;
                    if row.signal {
                        self.point_at_first_byte(is_first);
                        sampled(caller)
                    } else {
                        returned_to(caller)
                    }
                }
                Rule::Inferred { row, if_aligned } => {
                    let (row, if_aligned) = (row.clone(), *if_aligned);
                    match self.step_by_inference(&row, if_aligned)? {
                        Some(caller) => returned_to(caller),
                        None => returned_to(self.step_without_rule(Cut::NoTables)?),
                    }
                }
                &Rule::Unknown(cause) => returned_to(self.step_without_rule(cause)?),
                Rule::Outermost => return Ok(()),
                Rule::Planted => {
                    self.point_at_first_byte(is_first);
                    return Ok(());
                }
                &Rule::Invalid(cause) => {
                    self.chain.truncate(first.max(self.chain.len() - 1));
                    return Err(cause);
                }
            };
            self.at = caller;
            self.trail.push(self.frame.sp);
            match caller {
                // Some runtimes end their stacks so.
                CodeAddress::Return(RuntimeAddress(0)) => return Ok(()),
                CodeAddress::Return(address) => self.chain.push(address.0),
                CodeAddress::Sampled(address) => self.chain.push(address.0.wrapping_add(1)),
            }
        }
        Err(Cut::BadTables)
    }

    /// The last entry is the start of its function, so readers must not take the byte before it.
    fn point_at_first_byte(&mut self, is_first: bool) {
        if let (false, CodeAddress::Return(_), Some(last)) =
            (is_first, self.at, self.chain.last_mut())
        {
            *last = last.wrapping_add(1);
        }
    }

    /// Takes the step only if what it leads to bears it out.
    fn step_by_inference(&mut self, row: &Row, if_aligned: bool) -> Result<Option<u64>, Cut> {
        let mut caller = self.frame.clone();
        match caller.step_general(row, true) {
            Ok(_) if if_aligned && !caller.sp.is_multiple_of(arch::STACK_ALIGNMENT) => Ok(None),
            Ok(address) if self.is_return_address(address) => {
                self.frame = caller;
                Ok(Some(address))
            }
            Err(cut @ (Cut::CopyEnded | Cut::CopyStopped)) => Err(cut),
            _ => Ok(None),
        }
    }

    #[inline(never)]
    fn step_without_rule(&mut self, cause: Cut) -> Result<u64, Cut> {
        self.find_outermost().map_or_else(|| self.follow_record(cause), Ok)
    }

    fn follow_record(&mut self, cause: Cut) -> Result<u64, Cut> {
        let address = self.frame.step_by_record(cause)?;
        // If the record is that of a function with tables, this code left the register alone, and
        // the frames between the two would be lost unnoticed.
        if !self.is_return_address(address)
            || self.rules.call_before(self.space, address) == Call::OfDescribedFunction
        {
            return Err(cause);
        }
        let rule = self.rules.at(self.space, returned_to(address));
        if arch::FRAME_RECORD_ENDS_FRAME || rule.has_frame_record() {
            Ok(address)
        } else {
            Err(cause)
        }
    }

    fn is_return_address(&mut self, address: u64) -> bool {
        !matches!(self.rules.at(self.space, returned_to(address)), Rule::Invalid(_) | Rule::Planted)
    }

    /// musl calls `main` and threads from functions that have no tables and never return. The
    /// next return address above them is their caller's if it is the outermost one, for that alone
    /// cannot be left over from an earlier call.
    fn find_outermost(&mut self) -> Option<u64> {
        let CodeAddress::Return(RuntimeAddress(at)) = self.at else { return None };
        if self.rules.call_before(self.space, at) != Call::OfMainOrThread {
            return None;
        }
        let (stack, sp) = (self.frame.stack, self.frame.sp);
        let words = (0..MAX_START_FRAME_WORDS).map(|word| stack.read(sp.wrapping_add(8 * word)));
        let address = words.map_while(Result::ok).find(|word| self.is_return_address(*word))?;
        matches!(self.rules.at(self.space, returned_to(address)), Rule::Outermost)
            .then_some(address)
    }

    /// Goes on with the kernel's chain, which began at `first_record`. Says if the stack is whole.
    fn splice(&mut self, sample: &Sample, first_record: u64) -> bool {
        if self.rules.at(self.space, self.at).has_frame_record()
            && let Ok(record) = self.frame.get(FRAME_POINTER)
            && let Some(callers) =
                splice::callers_from(sample.chain, self.frame.stack, first_record, record)
        {
            return splice::append(callers, self.rules, self.space, self.chain);
        }
        // The copy may also end among the C library's start-up frames.
        matches!(self.at, CodeAddress::Return(at)
            if self.rules.call_before(self.space, at.0) == Call::OfMainOrThread)
    }
}

//! The registers of a stopped thread, and the system call that they show.

use nix::sys::ptrace;

use super::Tracee;

/// The first of the kernel's private results, with which it starts a call again by itself.
const RESTART: i64 = -512;
const LAST_RESTART: i64 = -516;

/// A system call that a thread is leaving.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SystemCall {
    pub number: i64,
    pub result: i64,
}

impl SystemCall {
    /// Whether it was cut short before it did anything.
    pub fn was_interrupted(self) -> bool {
        self.result == -i64::from(libc::EINTR) || (LAST_RESTART..=RESTART).contains(&self.result)
    }

    /// Whether threads mostly sleep in this call, or this one was about to.
    pub fn is_wait(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        const OLDER: &[i64] = &[libc::SYS_epoll_wait, libc::SYS_poll, libc::SYS_select];
        #[cfg(not(target_arch = "x86_64"))]
        const OLDER: &[i64] = &[];
        const WAITS: &[i64] = &[
            libc::SYS_futex,
            libc::SYS_nanosleep,
            libc::SYS_clock_nanosleep,
            libc::SYS_restart_syscall,
            libc::SYS_epoll_pwait,
            libc::SYS_epoll_pwait2,
            libc::SYS_ppoll,
            libc::SYS_pselect6,
            libc::SYS_wait4,
            libc::SYS_waitid,
            libc::SYS_rt_sigtimedwait,
        ];
        self.was_interrupted() || WAITS.contains(&self.number) || OLDER.contains(&self.number)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct UserRegisters(libc::user_regs_struct);

impl UserRegisters {
    pub fn read(tracee: Tracee) -> Option<Self> {
        ptrace::getregs(tracee.pid()).ok().map(Self)
    }

    pub fn write(&self, tracee: Tracee) {
        // It fails only if the thread was killed.
        let _ = ptrace::setregs(tracee.pid(), self.0);
    }
}

#[cfg(target_arch = "x86_64")]
impl UserRegisters {
    /// Whether the return from a signal handler looks like the end of the interrupted call.
    pub const SIGNAL_RETURN_LOOKS_LIKE_CALL: bool = false;

    pub fn ip(&self) -> u64 {
        self.0.rip
    }

    pub fn sp(&self) -> u64 {
        self.0.rsp
    }

    pub fn frame_pointer(&self) -> u64 {
        self.0.rbp
    }

    pub fn is_64_bit(&self) -> bool {
        const CODE_SEGMENT_OF_32_BITS: u64 = 0x23;
        self.0.cs != CODE_SEGMENT_OF_32_BITS
    }

    /// The register that has perf's `number`.
    pub fn get(&self, number: u32) -> u64 {
        let r = &self.0;
        let by_number = [
            r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip, r.eflags, r.cs, r.ss,
            r.ds, r.es, r.fs, r.gs, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15,
        ];
        by_number.get(number as usize).copied().unwrap_or(0)
    }

    /// The call that it is leaving, unless it was stopped in its own code.
    pub fn system_call(&self, _: Tracee) -> Option<SystemCall> {
        let number = self.0.orig_rax as i64;
        (number >= 0).then(|| SystemCall { number, result: self.result() })
    }

    /// The arguments of that call.
    pub fn arguments(&self, _: Tracee) -> Option<[u64; 6]> {
        let r = &self.0;
        Some([r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9])
    }

    pub fn result(&self) -> i64 {
        self.0.rax as i64
    }

    pub fn with_result(mut self, result: i64) -> Self {
        self.0.rax = result as u64;
        self
    }

    /// Goes back to the instruction that made the call, to make another. With its own arguments
    /// this suits a 32-bit process too.
    pub fn calling(mut self, number: i64, arguments: [u64; 6]) -> Self {
        let r = &mut self.0;
        [r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9] = arguments;
        (r.rax, r.rip) = (number as u64, r.rip.wrapping_sub(2));
        self
    }
}

#[cfg(target_arch = "aarch64")]
impl UserRegisters {
    /// Whether the return from a signal handler looks like the end of the interrupted call.
    pub const SIGNAL_RETURN_LOOKS_LIKE_CALL: bool = true;

    pub fn ip(&self) -> u64 {
        self.0.pc
    }

    pub fn sp(&self) -> u64 {
        self.0.sp
    }

    pub fn frame_pointer(&self) -> u64 {
        self.0.regs[29]
    }

    /// The registers of a 32-bit process cannot be read as these.
    pub fn is_64_bit(&self) -> bool {
        true
    }

    /// The register that has perf's `number`.
    pub fn get(&self, number: u32) -> u64 {
        match number {
            31 => self.0.sp,
            32 => self.0.pc,
            _ => self.0.regs.get(number as usize).copied().unwrap_or(0),
        }
    }

    /// The call that it is leaving, unless it was stopped in its own code. The kernel forgets the
    /// call before the stop, and has already gone back to one that it will start again.
    pub fn system_call(&self, tracee: Tracee) -> Option<SystemCall> {
        const SVC: u32 = 0xd400_0001;
        let around = ptrace::read(tracee.pid(), self.0.pc.wrapping_sub(4) as *mut _).ok()?;
        let result = match (around as u32, (around >> 32) as u32) {
            (SVC, _) => self.result(),
            (_, SVC) => RESTART,
            _ => return None,
        };
        Some(SystemCall { number: self.0.regs[8] as i64, result })
    }

    /// The arguments of that call. The result has replaced the first, of which the kernel keeps a
    /// copy. /proc shows that copy while the thread has a call's number.
    pub fn arguments(&self, tracee: Tracee) -> Option<[u64; 6]> {
        const NT_ARM_SYSTEM_CALL: usize = 0x404;
        let set_number = |mut number: i32| {
            let vector = libc::iovec { iov_base: (&raw mut number).cast(), iov_len: 4 };
            // SAFETY: the kernel reads the vector, and the four bytes that it points to.
            unsafe {
                libc::ptrace(
                    libc::PTRACE_SETREGSET,
                    tracee.0,
                    NT_ARM_SYSTEM_CALL,
                    &raw const vector,
                )
            };
        };
        set_number(self.0.regs[8] as i32);
        let shown = std::fs::read_to_string(format!("/proc/{}/syscall", tracee.0));
        set_number(-1);
        let first = u64::from_str_radix(shown.ok()?.split(' ').nth(1)?.strip_prefix("0x")?, 16);
        let r = &self.0.regs;
        Some([first.ok()?, r[1], r[2], r[3], r[4], r[5]])
    }

    pub fn result(&self) -> i64 {
        self.0.regs[0] as i64
    }

    pub fn with_result(mut self, result: i64) -> Self {
        self.0.regs[0] = result as u64;
        self
    }

    /// Goes back to the instruction that made the call, to make another.
    pub fn calling(mut self, number: i64, arguments: [u64; 6]) -> Self {
        self.0.regs[..6].copy_from_slice(&arguments);
        (self.0.regs[8], self.0.pc) = (number as u64, self.0.pc.wrapping_sub(4));
        self
    }
}

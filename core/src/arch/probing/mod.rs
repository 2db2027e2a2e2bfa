//! What probes need to know of the machine on which they are set.

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod function;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
pub use aarch64::*;
pub use function::{Exit, FunctionCode};
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

use super::{Architecture, Host};

pub const ELF_MACHINE: u16 = Host::ELF_MACHINE;
pub const FRAME_POINTER: u16 = Host::FRAME_POINTER;
pub const STACK_POINTER: u16 = Host::STACK_POINTER;
pub const INSTRUCTION_POINTER: u16 = Host::RETURN_ADDRESS;

//! Turns a sample's registers and stack copy into a call chain.
//!
//! A frame is left by its unwind tables; failing those, by what its instructions show; failing
//! that, by its frame pointer. Past the end of the copy only the kernel's chain can help.

mod cut;
mod expression;
mod frame;
mod frame_address;
mod frame_pointer;
mod generated;
mod go;
mod image;
mod leaf;
mod rule;
mod rules;
mod splice;
mod switch;
mod tables;
mod unwinder;
mod walk;

pub use cut::Cut;
pub(crate) use cut::PRECISE_STACKS;
pub(crate) use frame::FarPart;
pub(crate) use frame_address::FrameAddresses;
pub use unwinder::Unwinder;

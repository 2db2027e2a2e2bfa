//! Questions asked of a profile. No I/O of their own.

pub mod branches;
pub mod flat;
pub mod tree;

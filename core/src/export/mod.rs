//! A profile in the formats that other tools read.

pub mod folded;

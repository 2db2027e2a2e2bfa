//! A profile in the formats that other tools read.

pub mod firefox;
mod flames;
pub mod folded;
pub mod html;
pub mod pprof;
mod pprof_schema;
pub mod svg;
pub mod trace;

pub use flames::Flames;

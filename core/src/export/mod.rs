//! A profile in the formats that other tools read.

pub mod firefox;
pub mod folded;
pub mod pprof;
mod pprof_schema;
pub mod trace;
mod flames;
pub mod html;
pub mod svg;

pub use flames::Flames;

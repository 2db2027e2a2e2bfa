//! Samples on source lines and instructions.

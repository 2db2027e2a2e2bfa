//! What is particular to a CPU architecture.

//! Hardware counters, hybrid cores and arm64.

#[cfg(target_arch = "x86_64")]
mod arm64;
mod built;
mod older_kernels;

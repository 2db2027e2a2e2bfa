//! End-to-end tests of the `selfprof` binary.

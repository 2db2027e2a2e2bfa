//! Intervals and tests for noisy measurements.

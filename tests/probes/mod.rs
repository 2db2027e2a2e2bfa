//! Probes on running code.

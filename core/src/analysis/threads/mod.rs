//! How long each thread ran, and why it did not.

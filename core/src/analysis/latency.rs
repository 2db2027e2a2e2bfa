//! How long the calls of a probed function took.

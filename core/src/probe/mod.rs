//! From a probe's text to addresses and the places of variables.

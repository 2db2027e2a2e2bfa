//! Addresses get the names of the code that ran, or none.

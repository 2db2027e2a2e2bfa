//! Counting events without sampling them.

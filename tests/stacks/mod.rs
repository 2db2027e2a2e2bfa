//! Stacks are whole, or marked as cut.

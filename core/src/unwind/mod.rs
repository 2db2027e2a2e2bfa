//! Stacks from call-frame information and frame pointers.

//! System calls and the ring buffer.

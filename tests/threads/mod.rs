//! `threads` and `stat`.

//! Names, inlined frames, lines and source text.

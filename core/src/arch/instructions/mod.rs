//! Machine instructions: what they say, where they lead, and which of them can be slow.

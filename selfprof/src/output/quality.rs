//! How far a recording can be trusted, for JSON documents.

use selfprof_core::capture::{CompletedStacks, Sampler};
use selfprof_core::load::Recording;
use serde_json::{Value, json};

pub fn quality(recording: &Recording) -> Value {
    let mut quality = json!(recording.quality);
    quality["sampler"] = json!(Sampler::of_recording(&recording.notes));
    quality["completed_stacks"] = json!(CompletedStacks::of_recording(&recording.notes));
    quality
}

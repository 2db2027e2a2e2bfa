#![no_main]

#[path = "../../selfprof/src/commands/serve/request.rs"]
mod request;

use request::{MAX_REQUEST_BYTES, Refusal, Rules, Wanted};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let rules = Rules { token: Some(b"key".into()), is_local: true, max_seconds: 60 };
    match rules.judge(bytes) {
        Ok(None) => assert!(bytes.len() < MAX_REQUEST_BYTES),
        Ok(Some(wanted)) => {
            let text = String::from_utf8_lossy(bytes).to_lowercase();
            assert!(text.contains("key") || text.contains("basic "));
            if let Wanted::Profile(length) = wanted {
                assert!((1..=60).contains(&length.as_secs()));
            }
        }
        Err(Refusal(status, why)) => assert!((400..500).contains(&status) && !why.is_empty()),
    }
});

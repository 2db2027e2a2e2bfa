#![no_main]

use selfprof_core::probe::Spec;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(spec) = text.parse::<Spec>() {
        assert_eq!(spec.text().parse().as_ref(), Ok(&spec), "its own text means something else");
    }
    let _ = Spec::for_latency(text);
});

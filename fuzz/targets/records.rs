#![no_main]

libfuzzer_sys::fuzz_target!(|recording: selfprof_fuzz::Recording| selfprof_fuzz::report::check(
    &recording
));

#![no_main]

libfuzzer_sys::fuzz_target!(|input: selfprof_fuzz::unwind::Input| selfprof_fuzz::unwind::check(
    &input
));

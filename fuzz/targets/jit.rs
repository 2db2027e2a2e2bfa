#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| selfprof_fuzz::symbols::check_jit(bytes));

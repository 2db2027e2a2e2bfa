#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| selfprof_fuzz::read::check_file(bytes));

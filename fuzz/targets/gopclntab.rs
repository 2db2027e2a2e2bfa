#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| selfprof_fuzz::runtimes::check_go_table(bytes));

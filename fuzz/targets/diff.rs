#![no_main]

use selfprof_fuzz::Recording;

libfuzzer_sys::fuzz_target!(|recordings: [Recording; 2]| selfprof_fuzz::diff::check(&recordings));

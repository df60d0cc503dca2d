#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| _ = clr_fuzz::bundle(bytes));

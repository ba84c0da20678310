//! Runs [`rowprint_fuzz::records`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| rowprint_fuzz::records::check(input));

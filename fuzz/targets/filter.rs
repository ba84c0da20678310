//! Runs [`rowprint_fuzz::filter`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| rowprint_fuzz::filter::check(input));

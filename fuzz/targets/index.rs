//! Runs [`rowprint_fuzz::index`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| rowprint_fuzz::index::check(input));

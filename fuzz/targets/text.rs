//! Runs [`rowprint_fuzz::text`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| rowprint_fuzz::text::check(input));

//! Runs [`rowprint_fuzz::values`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| rowprint_fuzz::values::check(input));

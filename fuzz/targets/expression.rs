//! Runs [`rowprint_fuzz::expression`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| rowprint_fuzz::expression::check(input));

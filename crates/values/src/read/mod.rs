//! From text to one value. Nothing here rounds or guesses.

mod fault;
mod format;
mod numbers;
mod time;

pub use fault::Fault;
pub use format::TimeFormat;
pub use numbers::{Mark, decimal, float, int, long_float, plain};
pub use time::{DAY_MICROS, DAYS, MICROS, Moment};

/// Reads the usual spellings of true and false, in any letter case.
pub fn boolean(text: &str) -> Result<bool, Fault> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_among(["true", "1", "t", "yes", "y"]) {
        Ok(true)
    } else if is_among(["false", "0", "f", "no", "n"]) {
        Ok(false)
    } else {
        Err(Fault::NotBool)
    }
}

/// Reads hexadecimal text into `bytes`, replacing what was there.
pub fn hex(text: &str, bytes: &mut Vec<u8>) -> Result<(), Fault> {
    let digits = ["0x", "\\x"].iter().find_map(|lead| text.strip_prefix(lead)).unwrap_or(text);
    let nibble = |digit: &u8| char::from(*digit).to_digit(16).ok_or(Fault::NotHex);
    bytes.clear();
    for pair in digits.as_bytes().chunks(2) {
        let [high, low] = pair else { return Err(Fault::NotHex) };
        bytes.push((nibble(high)? << 4 | nibble(low)?) as u8);
    }
    Ok(())
}

//! The text of single values, appended without allocating.

use std::iter::repeat_n;

use arrow::datatypes::TimeUnit;
use chrono::{Datelike, NaiveDate};

use super::Style;
use crate::number::{Number, split_sign};

const DAY_SECONDS: i64 = 86_400;

/// How many ticks of `unit` make a second.
pub fn per_second(unit: &TimeUnit) -> i64 {
    10_i64.pow(second_digits(unit).into())
}

fn second_digits(unit: &TimeUnit) -> u8 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

/// The number that was meant: 0.1, where a plain widening gives 0.10000000149011612.
pub fn shortest_f32(value: f32) -> f64 {
    ryu::Buffer::new().format(value).parse().unwrap_or(value.into())
}

pub(super) fn boolean(value: bool, style: Style, out: &mut String) {
    out.push_str(match (style, value) {
        (Style::Canonical, true) => "1",
        (Style::Canonical, false) => "0",
        (Style::Display, true) => "true",
        (Style::Display, false) => "false",
    });
}

pub fn float(value: f64, out: &mut String) {
    let mut buffer = ryu::Buffer::new();
    // Adding zero turns -0 into 0.
    let text = buffer.format(value + 0.0);
    match text.contains('e').then(|| Number::parse(text)).flatten() {
        Some(number) => number.write(out),
        None => out.push_str(text.strip_suffix(".0").unwrap_or(text)),
    }
}

pub(super) fn decimal(unscaled: i128, scale: i8, style: Style, out: &mut String) {
    let mut buffer = itoa::Buffer::new();
    let digits = match i64::try_from(unscaled) {
        Ok(narrow) => buffer.format(narrow),
        Err(_) => buffer.format(unscaled),
    };
    place_point(digits, scale, style, out);
}

/// Writes the integer `unscaled` divided by `10^scale`.
pub(super) fn place_point(unscaled: &str, scale: i8, style: Style, out: &mut String) {
    let places = usize::from(scale.unsigned_abs());
    if scale <= 0 {
        out.push_str(unscaled);
        out.extend(repeat_n('0', if unscaled == "0" { 0 } else { places }));
        return;
    }
    let (negative, digits) = split_sign(unscaled);
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
    if negative {
        out.push('-');
    }
    out.push_str(if whole.is_empty() { "0" } else { whole });
    let shown = match style {
        Style::Canonical => fraction.trim_end_matches('0'),
        Style::Display => fraction,
    };
    if !shown.is_empty() {
        out.push('.');
        out.extend(repeat_n('0', places - fraction.len()));
        out.push_str(shown);
    }
}

pub fn hex(bytes: &[u8], out: &mut String) {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    out.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
}

/// Writes `value` with zeros before it, up to `width` digits.
fn padded(value: u64, width: usize, out: &mut String) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value);
    out.extend(repeat_n('0', width.saturating_sub(digits.len())));
    out.push_str(digits);
}

/// Writes a separator and the two digits that follow it.
fn field(separator: char, value: u32, out: &mut String) {
    out.push(separator);
    out.push(char::from(b'0' + (value / 10) as u8));
    out.push(char::from(b'0' + (value % 10) as u8));
}

pub fn date(days: i64, out: &mut String) {
    // The calendar repeats every 400 years, which takes this past the years that chrono has.
    const CYCLE_DAYS: i64 = 146_097;
    let date = NaiveDate::from_epoch_days(days.rem_euclid(CYCLE_DAYS) as i32).unwrap_or_default();
    let year = i64::from(date.year()) + 400 * days.div_euclid(CYCLE_DAYS);
    if year < 0 {
        out.push('-');
    }
    padded(year.unsigned_abs(), 4, out);
    field('-', date.month(), out);
    field('-', date.day(), out);
}

/// Arrow's 64-bit dates should fall on midnight, but not all writers see to it.
pub fn date_in_millis(millis: i64, out: &mut String) {
    match millis % (DAY_SECONDS * 1000) {
        0 => date(millis / (DAY_SECONDS * 1000), out),
        _ => timestamp(millis, &TimeUnit::Millisecond, false, Style::Display, out),
    }
}

pub(super) fn timestamp(ticks: i64, unit: &TimeUnit, zoned: bool, style: Style, out: &mut String) {
    let per_day = DAY_SECONDS * per_second(unit);
    let shows_zone = zoned && style == Style::Display;
    date(ticks.div_euclid(per_day), out);
    out.push(if shows_zone { 'T' } else { ' ' });
    time(ticks.rem_euclid(per_day), unit, style, out);
    if shows_zone {
        out.push('Z');
    }
}

/// A time of day. Its fraction has as many groups of three digits as it needs.
pub(super) fn time(ticks: i64, unit: &TimeUnit, style: Style, out: &mut String) {
    if ticks < 0 {
        out.push('-');
    }
    let (ticks, per_second) = (ticks.unsigned_abs(), per_second(unit) as u64);
    let (seconds, nanos) = (ticks / per_second, ticks % per_second * (1_000_000_000 / per_second));
    padded(seconds / 3600, 2, out);
    field(':', (seconds / 60 % 60) as u32, out);
    field(':', (seconds % 60) as u32, out);
    let (fraction, width) = match style {
        _ if nanos % 1000 != 0 => (nanos, 9),
        Style::Display if nanos == 0 => return,
        Style::Display if nanos % 1_000_000 == 0 => (nanos / 1_000_000, 3),
        _ => (nanos / 1000, 6),
    };
    out.push('.');
    padded(fraction, width, out);
}

/// An ISO 8601 duration such as `P14M3DT90.5S`; each part has its own sign.
pub fn period(months: i32, days: i32, ticks: i64, unit: &TimeUnit, out: &mut String) {
    out.push('P');
    for (count, letter) in [(months, 'M'), (days, 'D')] {
        if count != 0 {
            out.push_str(itoa::Buffer::new().format(count));
            out.push(letter);
        }
    }
    if ticks != 0 || (months, days) == (0, 0) {
        out.push('T');
        decimal(ticks.into(), second_digits(unit) as i8, Style::Canonical, out);
        out.push('S');
    }
}

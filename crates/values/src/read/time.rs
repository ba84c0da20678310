//! Dates and timestamps from ISO 8601 text.

use std::ops::RangeInclusive;

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};

use super::Fault;
use crate::number::{split_digits, split_sign};

pub const DAY_MICROS: i64 = 86_400_000_000;
/// The years 0001 to 9999 in days since 1970.
pub const DAYS: RangeInclusive<i32> = -719_162..=2_932_896;
/// The same years in microseconds.
pub const MICROS: RangeInclusive<i64> =
    *DAYS.start() as i64 * DAY_MICROS..=(*DAYS.end() as i64 + 1) * DAY_MICROS - 1;

/// A date and time as written, before a type is chosen for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    pub local: NaiveDateTime,
    /// Seconds east of UTC, if the text says.
    pub offset: Option<i32>,
}

impl Moment {
    /// Reads `YYYY-MM-DD[(T| )HH:MM[:SS[.F]][zone]]`.
    pub fn iso(text: &str) -> Result<Moment, Fault> {
        let mut rest = Rest(text);
        let date = rest.date()?;
        if rest.0.is_empty() {
            return Ok(Moment { local: date.into(), offset: None });
        }
        rest.expect(&['T', 't', ' '])?;
        let local = date.and_time(rest.time()?);
        Ok(Moment { local, offset: rest.zone()? })
    }

    /// The time in UTC, which is also the zone of a moment that names none.
    pub fn utc(self) -> Result<NaiveDateTime, Fault> {
        match self.offset {
            None | Some(0) => Ok(self.local),
            Some(east) => {
                self.local.checked_sub_signed(TimeDelta::seconds(east.into())).ok_or(Fault::Year)
            }
        }
    }

    pub fn timestamptz(self) -> Result<i64, Fault> {
        let micros = self.utc()?.and_utc().timestamp_micros();
        match self.local.nanosecond() {
            // How chrono holds a leap second.
            1_000_000_000.. => Err(Fault::NoSuchTime),
            nanos if nanos % 1000 != 0 => Err(Fault::Nanoseconds),
            _ if !MICROS.contains(&micros) => Err(Fault::Year),
            _ => Ok(micros),
        }
    }

    pub fn timestamp(self) -> Result<i64, Fault> {
        match self.offset {
            Some(_) => Err(Fault::Zone),
            None => self.timestamptz(),
        }
    }

    pub fn date(self) -> Result<i32, Fault> {
        let days = self.local.date().to_epoch_days();
        match self.offset {
            Some(east) if east != 0 => Err(Fault::Zone),
            _ if self.local.time() != NaiveTime::MIN => Err(Fault::TimeOfDay),
            _ if !DAYS.contains(&days) => Err(Fault::Year),
            _ => Ok(days),
        }
    }
}

/// The text not yet read.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn eat(&mut self, any: &[char]) -> bool {
        self.0.strip_prefix(any).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, any: &[char]) -> Result<(), Fault> {
        self.eat(any).then_some(()).ok_or(Fault::NotTime)
    }

    fn digits(&mut self) -> &'a str {
        let digits;
        (digits, self.0) = split_digits(self.0);
        digits
    }

    fn two_digits(&mut self) -> Result<u32, Fault> {
        let [tens @ b'0'..=b'9', ones @ b'0'..=b'9', ..] = *self.0.as_bytes() else {
            return Err(Fault::NotTime);
        };
        self.0 = &self.0[2..];
        Ok(u32::from(tens - b'0') * 10 + u32::from(ones - b'0'))
    }

    fn date(&mut self) -> Result<NaiveDate, Fault> {
        let signed = self.eat(&['+', '-']);
        let year = self.digits();
        self.expect(&['-'])?;
        let month = self.two_digits()?;
        self.expect(&['-'])?;
        let day = self.two_digits()?;
        match year.parse() {
            _ if year.len() < 4 => Err(Fault::NotTime),
            Ok(year @ ..=9999) if !signed => {
                NaiveDate::from_ymd_opt(year, month, day).ok_or(Fault::NoSuchTime)
            }
            _ => Err(Fault::Year),
        }
    }

    fn time(&mut self) -> Result<NaiveTime, Fault> {
        let hour = self.two_digits()?;
        self.expect(&[':'])?;
        let minute = self.two_digits()?;
        let (mut second, mut nanos) = (0, 0);
        if self.eat(&[':']) {
            second = self.two_digits()?;
            if self.eat(&['.', ',']) {
                let digits = self.digits().trim_end_matches('0');
                let missing = 9_usize.checked_sub(digits.len()).ok_or(Fault::Nanoseconds)?;
                nanos = digits.parse().unwrap_or(0) * 10_u32.pow(missing as u32);
            }
        }
        NaiveTime::from_hms_nano_opt(hour, minute, second, nanos).ok_or(Fault::NoSuchTime)
    }

    /// Reads to the end: nothing, `Z`, `UTC` or `±HH[[:]MM[[:]SS]]`.
    fn zone(&mut self) -> Result<Option<i32>, Fault> {
        self.eat(&[' ']);
        match self.0 {
            "" => return Ok(None),
            "Z" | "z" | "UTC" => return Ok(Some(0)),
            _ => {}
        }
        let (west, _) = split_sign(self.0);
        self.expect(&['+', '-'])?;
        let mut seconds = 0;
        for (unit, limit) in [(3600, 24), (60, 60), (1, 60)] {
            let count = self.two_digits()?;
            if count >= limit {
                break;
            }
            seconds += unit * count as i32;
            if self.0.is_empty() {
                return Ok(Some(if west { -seconds } else { seconds }));
            }
            self.eat(&[':']);
        }
        Err(Fault::NotTime)
    }
}

//! Times as users give them.

use std::str::FromStr;

use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat, SubsecRound, TimeDelta, Utc};
use rowprint_core::compare::Time;

/// A TIME: an instant, or a day whose meaning depends on whether it is read or written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    /// RFC 3339.
    Instant(Time),
    /// A bare date, in UTC.
    Day(NaiveDate),
}

impl When {
    /// Its first instant.
    pub fn start(self) -> Time {
        match self {
            // Tables keep microseconds, so a finer time would never equal its own record.
            Self::Instant(time) => time.trunc_subsecs(6),
            Self::Day(day) => day.and_time(NaiveTime::MIN).and_utc(),
        }
    }

    /// Its last instant.
    pub fn end(self) -> Time {
        match self {
            Self::Instant(_) => self.start(),
            Self::Day(_) => self.start() + (TimeDelta::days(1) - TimeDelta::microseconds(1)),
        }
    }
}

impl FromStr for When {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let day = (text.len() == 10).then(|| text.parse().ok().map(Self::Day)).flatten();
        let instant =
            || DateTime::parse_from_rfc3339(text).ok().map(|time| Self::Instant(time.to_utc()));
        day.or_else(instant).ok_or_else(|| {
            format!("{text:?} is neither a date (2026-01-31) nor a time with its zone (2026-01-31T06:00:00Z)")
        })
    }
}

pub(crate) fn now() -> Time {
    Utc::now().trunc_subsecs(6)
}

/// A time as tables store it.
pub(crate) fn from_micros(micros: i64) -> Time {
    DateTime::from_timestamp_micros(micros).unwrap_or_default()
}

/// A time as messages show it, and as `--as-of` takes it back.
pub(crate) fn show(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

//! What can go wrong, sorted by what the caller can do about it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The result of anything in rowprint that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. None of them leaves a table changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The snapshot breaks a rule.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The request itself is wrong.
    #[error("{0}")]
    Usage(String),
    /// Something could not be read or written.
    #[error("{doing}: {source}")]
    Io {
        /// What was being done, with the file's name.
        doing: String,
        /// Why it failed.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// The index is missing or fails its checksum. It can be rebuilt from the history.
    #[error("the index is damaged: {0}")]
    DamagedIndex(String),
    /// The table is not as rowprint left it.
    #[error("{0}")]
    DamagedTable(String),
    /// Another run committed first.
    #[error("another run changed {0} first, so this one changed nothing; run it again")]
    LostRace(String),
    /// [`Progress::cancel`](crate::Progress::cancel) was called.
    #[error("the run was cancelled")]
    Cancelled,
    /// An operation on Arrow data failed.
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
}

/// Adds what was being done to a library's error.
pub trait Context<T> {
    /// Turns the error into [`Error::Io`].
    fn doing(self, what: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: Into<Box<dyn std::error::Error + Send + Sync>>> Context<T> for Result<T, E> {
    fn doing(self, what: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|source| Error::Io { doing: what(), source: source.into() })
    }
}

/// Why a snapshot was not taken.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error,
)]
#[error("{message}")]
pub struct Refusal {
    /// The rule that it breaks.
    pub cause: Cause,
    /// The file, the lines and the way out.
    pub message: String,
}

/// The rules that a snapshot can break. Where several apply, the first is reported.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cause {
    /// Bytes that are not text in the expected encoding.
    Encoding,
    /// Text that is not of the expected format.
    Malformed,
    /// A row with too few or too many fields.
    Ragged,
    /// A key column is absent.
    MissingKey,
    /// A value does not fit its column's type.
    Type,
    /// All parts of a row's key are NULL.
    NullKey,
    /// Two rows have the same key and other values.
    DuplicateKey,
    /// No rows, where absence means deletion.
    Empty,
    /// Not later than the last run.
    OutOfOrder,
    /// A compared column with live values is gone.
    DroppedColumn,
    /// Too many keys would be deleted.
    MassDelete,
}

impl Cause {
    /// The error that refuses a snapshot for this cause.
    pub fn refuse(self, message: impl Into<String>) -> Error {
        Error::Refused(Refusal { cause: self, message: message.into() })
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Encoding => "encoding",
            Self::Malformed => "malformed",
            Self::Ragged => "ragged",
            Self::MissingKey => "missing-key",
            Self::Type => "type",
            Self::NullKey => "null-key",
            Self::DuplicateKey => "duplicate-key",
            Self::Empty => "empty",
            Self::OutOfOrder => "out-of-order",
            Self::DroppedColumn => "dropped-column",
            Self::MassDelete => "mass-delete",
        })
    }
}

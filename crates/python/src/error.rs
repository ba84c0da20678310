//! Errors as the exceptions of `rowprint.errors`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use rowprint::{Error, Result};

/// The exception that stands for `error`.
pub fn exception(py: Python<'_>, error: Error) -> PyErr {
    let message = error.to_string();
    let make = |class: &str| py.import("rowprint.errors")?.getattr(class)?.call1((&message,));
    let made = match error {
        Error::Refused(refusal) => py.import("rowprint.errors").and_then(|errors| {
            errors.call_method1("refusal", (refusal.cause.to_string(), &message))
        }),
        Error::Usage(_) => make("UsageError"),
        Error::Io { .. } => make("InputOutputError"),
        Error::DamagedIndex(_) | Error::DamagedTable(_) => make("DamagedTable"),
        Error::LostRace(_) => make("LostRace"),
        Error::Cancelled => return PyKeyboardInterrupt::new_err(()),
        Error::Arrow(_) => make("Error"),
    };
    made.map_or_else(|failure| failure, PyErr::from_value)
}

/// Runs `work`. A panic becomes an error, as it must not unwind into the interpreter or a consumer.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(Error::Io {
            doing: "a fault in rowprint, please report it".into(),
            source: text.into(),
        })
    })
}

//! Results go to standard output; everything else goes to standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use rowprint::write::{Target, write_to};
use rowprint::{Error, Result, Rows, Runtime, Snapshot};
use serde_json::Value;

use crate::flags::Location;
use crate::host::{Form, Host, failure};
use crate::{Status, terminal};

/// The standard streams as a host.
pub struct Shell {
    /// Whether `--json` was given.
    pub json: bool,
}

impl Shell {
    /// Shows an error, and returns the exit status for it.
    pub fn fail(&self, error: &Error) -> Status {
        let status = match error {
            _ if is_closed_pipe(error) => return Status::Done,
            Error::Refused(_) => Status::Refused,
            _ => Status::Failed,
        };
        let object = failure(error);
        let outcome = object["outcome"].as_str().unwrap_or_default();
        self.remark(&format!("rowprint: {outcome}: {error}"));
        if self.json {
            line(object).ok();
        }
        status
    }
}

impl Host for Shell {
    fn form(&self) -> Form {
        match (self.json, io::stdout().is_terminal()) {
            (true, _) => Form::Json,
            (false, true) => Form::Terminal,
            (false, false) => Form::Piped,
        }
    }

    fn snapshot(&self, parts: &[Location]) -> Result<Snapshot> {
        Ok(Location::snapshot(parts))
    }

    fn rows(&self, rows: Rows, runtime: &Runtime) -> Result<()> {
        if self.form() == Form::Terminal {
            return line(terminal::table(rows)?);
        }
        let target = if self.json { Target::Jsonl } else { Target::Csv };
        write_to(rows, target, &mut io::stdout(), runtime.threads).map(drop)
    }

    fn result(&self, object: Value, text: &str) -> Result<()> {
        if self.json { line(object) } else { line(text) }
    }

    fn note(&self, text: &str) {
        self.remark(&format!("note: {text}"));
    }

    /// If standard error is closed, there is nobody left to tell.
    fn remark(&self, text: &str) {
        let lines: Vec<String> = text.lines().map(terminal::tame).collect();
        writeln!(io::stderr(), "{}", lines.join("\n")).ok();
    }

    fn confirms(&self, question: &str) -> bool {
        self.remark(question);
        let answer = io::stdin().lines().next().and_then(io::Result::ok);
        answer.is_some_and(|answer| ["yes", "y"].contains(&&*answer.trim().to_lowercase()))
    }
}

fn line(text: impl Display) -> Result<()> {
    let written = writeln!(io::stdout(), "{text}");
    written.map_err(|error| Error::Io {
        doing: "writing to standard output".into(),
        source: error.into(),
    })
}

/// Whether the reader of our output has gone, as `head` does. A source's pipe is another matter.
pub fn is_closed_pipe(error: &Error) -> bool {
    let Error::Io { doing, source } = error else { return false };
    doing.starts_with("writing")
        && source.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe)
}

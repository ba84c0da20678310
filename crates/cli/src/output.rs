//! Results go to standard output or a file; everything else goes to standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use rowprint::write::{Target, stage, write_to};
use rowprint::{Counts, Error, Result, Rows, Runtime};
use serde_json::{Value, json};

use crate::flags::Output;
use crate::terminal;

impl Output {
    /// Fails now, rather than after the work, if the file's format is unknown.
    pub fn check(&self) -> Result<()> {
        self.file.iter().try_for_each(|path| Target::of(path).map(drop))
    }

    pub fn rows(&self, rows: Rows, json: bool, runtime: &Runtime) -> Result<()> {
        match &self.file {
            Some(path) => stage(rows, path, runtime.threads)?.publish(),
            None if !json && io::stdout().is_terminal() => line(terminal::table(rows)?),
            None => {
                let target = if json { Target::Jsonl } else { Target::Csv };
                write_to(rows, target, &mut io::stdout(), runtime.threads).map(drop)
            }
        }
    }
}

pub fn line(text: impl Display) -> Result<()> {
    let written = writeln!(io::stdout(), "{text}");
    written.map_err(|error| Error::Io {
        doing: "writing to standard output".into(),
        source: error.into(),
    })
}

/// If standard error is closed, there is nobody left to tell.
pub fn remark(text: &str) {
    let lines: Vec<String> = text.lines().map(terminal::tame).collect();
    writeln!(io::stderr(), "{}", lines.join("\n")).ok();
}

pub fn notes(notes: &[String]) {
    notes.iter().for_each(|note| remark(&format!("note: {note}")));
}

/// The fields that every `--json` result of a comparison has.
pub fn report(outcome: &str, counts: Counts, message: &str) -> Value {
    let mut report = json!(counts);
    report["outcome"] = json!(outcome);
    report["columns_added"] = json!([]);
    report["columns_dropped"] = json!([]);
    report["message"] = json!(message);
    report
}

pub fn failure(error: &Error, json: bool) {
    let outcome = match error {
        Error::Refused(refusal) => format!("refused:{}", refusal.cause),
        _ => "error".into(),
    };
    remark(&format!("rowprint: {outcome}: {error}"));
    if json {
        line(report(&outcome, Counts::default(), &error.to_string())).ok();
    }
}

/// Whether the reader of our output has gone, as `head` does. A source's pipe is another matter.
pub fn is_closed_pipe(error: &Error) -> bool {
    let Error::Io { doing, source } = error else { return false };
    doing.starts_with("writing")
        && source.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe)
}

//! Each command: one call to the library, and where its result goes.

pub mod hashing;
pub mod insight;
pub mod upkeep;

use std::io::IsTerminal;

use rowprint::hashing::Additions;
use rowprint::{Diff, Query, Result, Runtime, Snapshot, Table, When};
use serde_json::json;

use crate::flags::{Command, Flags, Output, Reading};
use crate::progress::watch;
use crate::{Status, output, terminal};

pub fn run(flags: &Flags) -> Result<Status> {
    let mut runtime = Runtime::default();
    if let Some(threads) = flags.threads {
        runtime.threads = threads.get();
        // The writers encode on the process's own pool, which nothing has started yet.
        rayon::ThreadPoolBuilder::new().num_threads(runtime.threads).build_global().ok();
    }
    let (runtime, json) = (&runtime, flags.json);
    match &flags.command {
        Command::Track { sources, into, options } => {
            let summary = watch(runtime, || {
                rowprint::track(Snapshot::At(sources.clone()), into, options, runtime)
            })?;
            output::notes(&summary.notes);
            output::line(if json {
                json!(summary).to_string()
            } else {
                terminal::tame(&summary.message)
            })?;
        }
        Command::Diff { old, new, output, options } => {
            return diff([old, new], options, output, json, runtime);
        }
        Command::Log { table, output } => output.rows(Table::open(table)?.log()?, json, runtime)?,
        Command::Show(reading) => {
            let rows = Table::open(&reading.table)?
                .show(&reading.query(None, &Additions::default()), runtime)?;
            reading.output.rows(rows, json, runtime)?;
        }
        Command::History { reading, open_end, additions } => {
            let rows = Table::open(&reading.table)?
                .history(&reading.query(*open_end, additions), runtime)?;
            reading.output.rows(rows, json, runtime)?;
        }
        Command::Insight(command) => return command.run(json, runtime),
        Command::Upkeep(command) => return command.run(json, runtime),
        Command::Hashing(command) => return command.run(json, runtime),
        Command::Config { table, changes } => {
            let settings = watch(runtime, || rowprint::configure(table, changes, runtime))?;
            output::line(if json {
                json!(settings).to_string()
            } else {
                settings.to_toml().trim_end().into()
            })?;
        }
    }
    Ok(Status::Done)
}

impl Reading {
    fn query(&self, open_end: Option<When>, more: &Additions) -> Query {
        let additions = (!self.no_added).then(|| more.clone());
        Query { as_of: self.as_of, filter: self.filter.clone(), open_end, additions }
    }
}

fn diff(
    [old, new]: [&str; 2],
    options: &Diff,
    to: &Output,
    json: bool,
    runtime: &Runtime,
) -> Result<Status> {
    to.check()?;
    let differences = watch(runtime, || rowprint::diff(old.into(), new.into(), options, runtime))?;
    let status = if differences.counts.changes() > 0 { Status::Differences } else { Status::Done };
    let message = terminal::diff_summary(&differences);
    let report = json.then(|| {
        let by_column = differences
            .changes_by_column()
            .into_iter()
            .map(|(name, count)| (name.to_string(), json!(count)));
        let mut report = output::report("applied", differences.counts, &message);
        report["columns_added"] = json!(differences.columns_added);
        report["columns_dropped"] = json!(differences.columns_dropped);
        report["changes_by_column"] = by_column.collect();
        report["notes"] = json!(differences.notes);
        report
    });
    output::notes(&differences.notes);
    let shown = match (&to.file, report) {
        (None, Some(report)) => output::line(report),
        (None, None) if std::io::stdout().is_terminal() => {
            output::line(terminal::diff(&differences))
        }
        (_, report) => {
            to.rows(differences.into_rows()?, false, runtime).and_then(|()| match report {
                Some(report) => output::line(report),
                None => {
                    output::remark(&message);
                    Ok(())
                }
            })
        }
    };
    // `diff | head` has still found differences.
    shown.or_else(|error| if output::is_closed_pipe(&error) { Ok(()) } else { Err(error) })?;
    Ok(status)
}

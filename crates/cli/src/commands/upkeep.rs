//! The commands that check and repair a table.

use clap::Subcommand;
use rowprint::upkeep::verify;
use rowprint::{Result, Runtime};
use serde_json::json;

use crate::progress::watch;
use crate::{Status, output, terminal};

#[derive(Subcommand)]
pub enum Command {
    /// Check a table's files, versions and index; exit 1 if anything is wrong
    #[command(after_help = "Example:\n  rowprint verify history")]
    Verify {
        /// A tracked table
        table: String,
    },
}

impl Command {
    pub fn run(&self, json: bool, runtime: &Runtime) -> Result<Status> {
        let Self::Verify { table } = self;
        let verified = watch(runtime, || verify(table, runtime))?;
        let lines = verified.findings.iter().chain([&verified.message]);
        let text = lines.map(|line| terminal::tame(line)).collect::<Vec<_>>().join("\n");
        output::line(if json { json!(verified).to_string() } else { text })?;
        Ok(if verified.findings.is_empty() { Status::Done } else { Status::Differences })
    }
}

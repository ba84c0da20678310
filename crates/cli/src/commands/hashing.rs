//! The commands that work on a source alone.

use clap::Subcommand;
use rowprint::hashing::ReadOptions;
use rowprint::{Result, Runtime, Snapshot};
use serde_json::json;

use crate::progress::watch;
use crate::{Status, output};

#[derive(Subcommand)]
pub enum Command {
    /// Find a source's types and keys, and print a settings file to start from
    #[command(after_help = "Example:\n  rowprint inspect today.csv > settings.toml")]
    Inspect {
        /// A file, a folder, -, https://..., s3://... or a tracked table
        #[arg(required = true, value_name = "SOURCE")]
        sources: Vec<String>,
        #[command(flatten)]
        options: ReadOptions,
    },
}

impl Command {
    pub fn run(&self, json: bool, runtime: &Runtime) -> Result<Status> {
        match self {
            Self::Inspect { sources, options } => {
                let source = Snapshot::At(sources.clone());
                let found =
                    watch(runtime, || rowprint::inspect::inspect(source, options, runtime))?;
                let text = if json { json!(found).to_string() } else { found.to_string() };
                output::line(text.trim_end())?;
            }
        }
        Ok(Status::Done)
    }
}

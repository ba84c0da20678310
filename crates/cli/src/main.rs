//! The `rowprint` command: flags in, a call to the library, and its result shown.

mod commands;
mod flags;
mod output;
mod progress;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use rowprint::Error;

/// A run makes and drops many large buffers, which the system allocator would map anew each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How a command ended.
#[derive(Clone, Copy)]
enum Status {
    Done = 0,
    Differences = 1,
    Failed = 2,
    Refused = 3,
}

fn main() -> ExitCode {
    let flags = flags::Flags::parse();
    let status = commands::run(&flags).unwrap_or_else(|error| {
        if output::is_closed_pipe(&error) {
            return Status::Done;
        }
        output::failure(&error, flags.json);
        if matches!(error, Error::Refused(_)) { Status::Refused } else { Status::Failed }
    });
    ExitCode::from(status as u8)
}

//! Stops a call that blocks in a library, once the job is cancelled.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use rowprint_core::Progress;

/// How often a wait looks whether the job was cancelled.
pub const TICK: Duration = Duration::from_millis(50);

/// A thread that watches until this is dropped.
pub struct Watch {
    _alive: Sender<()>,
}

impl Watch {
    pub fn start(progress: Arc<Progress>, stop: impl Fn() + Send + 'static) -> Self {
        let (alive, dropped) = mpsc::channel();
        std::thread::spawn(move || {
            while dropped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if progress.check().is_err() {
                    stop();
                }
            }
        });
        Self { _alive: alive }
    }
}

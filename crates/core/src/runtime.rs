//! How a job is run. Nothing here changes its result.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{Context, Error, Result};

/// The resources and step sizes of a job.
#[derive(Debug, Clone)]
pub struct Runtime {
    /// Worker threads; by default, one a core.
    pub threads: usize,
    /// Bytes of text that a thread takes at a time.
    pub chunk_bytes: usize,
    /// Rows in a segment of the index.
    pub segment_rows: usize,
    /// Bytes of changed rows held in memory before the rest go to a temporary file.
    pub held_bytes: usize,
    /// Whether a record whose bytes are unchanged is passed over unparsed.
    pub shortcut: bool,
    /// Where the job reports how far it is.
    pub progress: Arc<Progress>,
}

impl Default for Runtime {
    fn default() -> Self {
        Self {
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            // With a segment's fingerprints, a chunk stays in a core's second-level cache.
            chunk_bytes: 512 << 10,
            segment_rows: 32 << 10,
            held_bytes: 256 << 20,
            shortcut: true,
            progress: Arc::default(),
        }
    }
}

impl Runtime {
    /// Runs `job` with this many threads behind its parallel steps.
    pub fn run<T: Send>(&self, job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        if rayon::current_thread_index().is_some() && rayon::current_num_threads() == self.threads {
            return job();
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.max(1)).build();
        pool.doing(|| "starting threads".into())?.install(job)
    }
}

/// How far a job is, for another thread to watch, and a way to stop it.
#[derive(Debug, Default)]
pub struct Progress {
    rows: AtomicU64,
    bytes: AtomicU64,
    expected_bytes: AtomicU64,
    cancelled: AtomicBool,
}

impl Progress {
    /// Rows read of the present source.
    pub fn rows(&self) -> u64 {
        self.rows.load(Relaxed)
    }

    /// The share of the present source that has been read, if its size is known.
    pub fn share(&self) -> Option<f64> {
        let expected = self.expected_bytes.load(Relaxed);
        (expected > 0).then(|| (self.bytes.load(Relaxed) as f64 / expected as f64).min(1.0))
    }

    /// Makes the job end soon with [`Error::Cancelled`], unless it has committed.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Fails if the job was cancelled.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub(crate) fn start(&self, expected_bytes: Option<u64>) {
        self.rows.store(0, Relaxed);
        self.bytes.store(0, Relaxed);
        self.expected_bytes.store(expected_bytes.unwrap_or(0), Relaxed);
    }

    pub(crate) fn advance(&self, rows: u64, bytes: u64) {
        self.rows.fetch_add(rows, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
    }
}

//! The values of parsed rows, kept until it is known which of them are changes.

use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use arrow::array::RecordBatch;
use arrow::buffer::{Buffer, MutableBuffer};
use arrow::ipc::{reader::StreamDecoder, writer::StreamWriter};

use crate::index::read_at;
use crate::parallel::lock;
use crate::{Context, Result};

/// Where a block's values are.
pub(super) enum Payload {
    Dropped,
    Memory(RecordBatch),
    Spilled {
        offset: u64,
        size: usize,
    },
    /// Handed to the target already, which gave the first row this number.
    Early(u64),
}

/// Memory up to a budget, then a temporary file that has no name.
pub(super) struct Held {
    budget: usize,
    used: AtomicUsize,
    file: OnceLock<File>,
    written: Mutex<u64>,
}

impl Held {
    pub fn new(budget: usize) -> Self {
        Self { budget, used: AtomicUsize::new(0), file: OnceLock::new(), written: Mutex::new(0) }
    }

    pub fn hold(&self, batch: RecordBatch) -> Result<Payload> {
        if self.used.fetch_add(batch.get_array_memory_size(), Relaxed) < self.budget {
            return Ok(Payload::Memory(batch));
        }
        let mut writer = StreamWriter::try_new(
            Vec::with_capacity(batch.get_array_memory_size()),
            &batch.schema(),
        )?;
        writer.write(&batch)?;
        let bytes = writer.into_inner()?;
        let mut written = lock(&self.written);
        let mut file = match self.file.get() {
            Some(file) => file,
            None => {
                tempfile::tempfile().map(|file| self.file.get_or_init(|| file)).doing(spilling)?
            }
        };
        file.write_all(&bytes).doing(spilling)?;
        let offset = *written;
        *written += bytes.len() as u64;
        Ok(Payload::Spilled { offset, size: bytes.len() })
    }

    pub fn load(&self, payload: &Payload) -> Result<Option<RecordBatch>> {
        match (payload, self.file.get()) {
            (Payload::Memory(batch), _) => Ok(Some(batch.clone())),
            (&Payload::Spilled { offset, size }, Some(file)) => {
                let mut bytes = MutableBuffer::from_len_zeroed(size);
                read_at(file, &mut bytes, offset).doing(spilling)?;
                Ok(StreamDecoder::new().decode(&mut Buffer::from(bytes))?)
            }
            _ => Ok(None),
        }
    }
}

fn spilling() -> String {
    format!(
        "keeping rows in a temporary file in {} (set TMPDIR for another place)",
        std::env::temp_dir().display()
    )
}

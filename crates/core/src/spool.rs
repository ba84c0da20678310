//! Bytes that do not fit in memory, in a temporary file that has no name.

use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::index::read_at;
use crate::parallel::lock;
use crate::{Context, Result};

/// A budget of memory, and a file for what is over it.
pub(crate) struct Spool {
    budget: usize,
    used: AtomicUsize,
    /// Made when it is first needed, with its size.
    file: Mutex<Option<(Arc<File>, u64)>>,
}

/// Where some bytes went.
#[derive(Debug)]
pub(crate) struct Spooled {
    file: Arc<File>,
    offset: u64,
}

impl Spool {
    pub fn new(budget: usize) -> Self {
        Self { budget, used: AtomicUsize::new(0), file: Mutex::default() }
    }

    /// Whether `size` more bytes may stay in memory.
    pub fn has_room(&self, size: usize) -> bool {
        self.used.fetch_add(size, Relaxed) < self.budget
    }

    /// Writes `parts` one after another.
    pub fn write(&self, parts: &[&[u8]]) -> Result<Spooled> {
        let mut file = lock(&self.file);
        let (file, size) = match &mut *file {
            Some(file) => file,
            none => none.insert((Arc::new(tempfile::tempfile().doing(spilling)?), 0)),
        };
        let spooled = Spooled { file: Arc::clone(file), offset: *size };
        for part in parts {
            (&**file).write_all(part).doing(spilling)?;
            *size += part.len() as u64;
        }
        Ok(spooled)
    }
}

impl Spooled {
    /// Fills `parts` with what was written.
    pub fn read(&self, parts: &mut [&mut [u8]]) -> Result<()> {
        let mut offset = self.offset;
        for part in parts {
            read_at(&self.file, part, offset).doing(spilling)?;
            offset += part.len() as u64;
        }
        Ok(())
    }
}

fn spilling() -> String {
    let folder = std::env::temp_dir();
    format!(
        "keeping rows in a temporary file in {} (set TMPDIR for another place)",
        folder.display()
    )
}

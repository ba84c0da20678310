//! The values of parsed rows, kept until it is known which of them are changes.

use arrow::array::RecordBatch;
use arrow::buffer::{Buffer, MutableBuffer};
use arrow::ipc::{reader::StreamDecoder, writer::StreamWriter};

use crate::Result;
use crate::spool::{Spool, Spooled};

/// Where a block's values are.
pub(super) enum Payload {
    Dropped,
    Memory(RecordBatch),
    /// With their size.
    Spilled(Spooled, usize),
    /// Handed to the target already, which gave the first row this number.
    Early(u64),
}

impl Payload {
    pub fn hold(batch: RecordBatch, spool: &Spool) -> Result<Self> {
        let size = batch.get_array_memory_size();
        if spool.has_room(size) {
            return Ok(Self::Memory(batch));
        }
        let mut writer = StreamWriter::try_new(Vec::with_capacity(size), &batch.schema())?;
        writer.write(&batch)?;
        let bytes = writer.into_inner()?;
        Ok(Self::Spilled(spool.write(&[&bytes])?, bytes.len()))
    }

    pub fn load(&self) -> Result<Option<RecordBatch>> {
        match self {
            Self::Memory(batch) => Ok(Some(batch.clone())),
            Self::Spilled(spooled, size) => {
                let mut bytes = MutableBuffer::from_len_zeroed(*size);
                spooled.read(&mut [&mut bytes])?;
                Ok(StreamDecoder::new().decode(&mut Buffer::from(bytes))?)
            }
            Self::Dropped | Self::Early(_) => Ok(None),
        }
    }
}

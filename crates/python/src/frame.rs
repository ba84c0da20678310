//! The frames of other libraries as rows, through the Arrow PyCapsule interface. Nothing is copied.

use std::sync::Arc;

use arrow::array::{ArrayReader, ArrayRef, RecordBatch, RecordBatchReader};
use arrow::datatypes::Schema;
use arrow::error::ArrowError;
use arrow::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream, RecordBatchStreamReader};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};
use rowprint::{Error, Rows};

use crate::error::exception;
use crate::job::Job;
use crate::stream::STREAM;

/// The method by which an object offers its rows.
pub const PROTOCOL: &str = "__arrow_c_stream__";

/// The rows of an object with the stream interface. `name` is what messages call it.
///
/// Read them without the GIL.
pub fn import(frame: &Bound<'_, PyAny>, name: &str) -> PyResult<Rows> {
    open(frame, name).map(|(rows, _)| rows)
}

/// As [`import`], for the threads of `job` to read.
pub fn import_for(job: &mut Job, frame: &Bound<'_, PyAny>, name: &str) -> PyResult<Rows> {
    let (rows, is_at_hand) = open(frame, name)?;
    Ok(if is_at_hand { rows } else { job.relay(rows) })
}

/// Also tells whether the rows are in memory already, so that any thread may take them.
fn open(frame: &Bound<'_, PyAny>, name: &str) -> PyResult<(Rows, bool)> {
    let py = frame.py();
    let frame = py.import("rowprint._frames")?.call_method1("prepared", (frame,))?;
    let reader: Result<Box<dyn RecordBatchReader + Send>, _> = match frame.cast::<PyList>() {
        Ok(columns) => {
            let streams = columns.iter().map(|column| stream_of(&column));
            Columns::new(streams.collect::<PyResult<_>>()?).map(|reader| Box::new(reader) as _)
        }
        Err(_) => {
            let stream = stream_of(&frame)?;
            py.detach(|| RecordBatchStreamReader::try_new(stream))
                .map(|reader| Box::new(reader) as _)
        }
    };
    let name = name.to_owned();
    let failure = move |error: ArrowError| match error.to_string() {
        // A producer that runs Python code gets the signal itself, and can only pass on its text.
        text if text.contains("KeyboardInterrupt") => Error::Cancelled,
        text => Error::Io { doing: format!("reading {name}"), source: text.into() },
    };
    let reader = reader.map_err(|error| exception(py, failure(error)))?;
    let rows = Rows::new(reader.schema(), reader.map(move |batch| batch.map_err(&failure)));
    Ok((rows, frame.is_instance_of::<PyList>()))
}

fn stream_of(object: &Bound<'_, PyAny>) -> PyResult<FFI_ArrowArrayStream> {
    let capsule = object.call_method0(PROTOCOL)?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(STREAM))?.cast().as_ptr();
    // SAFETY: a capsule of this name holds a stream, which its consumer may move out.
    Ok(unsafe { FFI_ArrowArrayStream::from_raw(pointer) })
}

/// Columns of one length side by side. A batch ends wherever a chunk of any of them does.
struct Columns {
    schema: Arc<Schema>,
    /// Each with what is left of its last chunk.
    readers: Vec<(ArrayStreamReader, Option<ArrayRef>)>,
}

impl Columns {
    fn new(streams: Vec<FFI_ArrowArrayStream>) -> Result<Self, ArrowError> {
        let readers =
            streams.into_iter().map(|stream| Ok((ArrayStreamReader::try_new(stream)?, None)));
        let readers: Vec<_> = readers.collect::<Result<_, ArrowError>>()?;
        let fields: Vec<_> = readers.iter().map(|(reader, _)| reader.field().clone()).collect();
        Ok(Self { schema: Arc::new(Schema::new(fields)), readers })
    }

    fn batch(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        let mut chunks = Vec::new();
        for (reader, rest) in &mut self.readers {
            let mut next = rest.take().map(Ok).into_iter().chain(reader);
            chunks.extend(next.find(|chunk| !matches!(chunk, Ok(c) if c.is_empty())).transpose()?);
        }
        let Some(rows) = chunks.iter().map(|chunk| chunk.len()).min() else { return Ok(None) };
        for (chunk, (_, rest)) in chunks.iter_mut().zip(&mut self.readers) {
            if chunk.len() > rows {
                *rest = Some(chunk.slice(rows, chunk.len() - rows));
                *chunk = chunk.slice(0, rows);
            }
        }
        RecordBatch::try_new(self.schema.clone(), chunks).map(Some)
    }
}

impl Iterator for Columns {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.batch().transpose()
    }
}

impl RecordBatchReader for Columns {
    fn schema(&self) -> Arc<Schema> {
        self.schema.clone()
    }
}

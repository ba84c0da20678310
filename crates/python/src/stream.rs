//! Rows in and out through the Arrow PyCapsule interface. Nothing is copied.

use std::ffi::CStr;
use std::sync::{Arc, Mutex};

use arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi::FFI_ArrowSchema;
use arrow::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use rowprint::{Error, Result, Rows, display};

use crate::error::{exception, guarded};

const STREAM: &CStr = c"arrow_array_stream";
/// The method by which an object offers its rows.
pub const PROTOCOL: &str = "__arrow_c_stream__";

/// The rows of an object with the stream interface. `name` is what messages call it.
///
/// Read them without the GIL, best through [`Job::relay`](crate::job::Job::relay).
pub fn import(object: &Bound<'_, PyAny>, name: &str) -> PyResult<Rows> {
    let pieces = object.py().import("rowprint._frames")?.call_method1("pieces", (object,))?;
    let pieces = pieces.try_iter()?.map(|piece| import_piece(&piece?, name));
    let pieces = pieces.collect::<PyResult<Vec<Rows>>>()?;
    let schema = pieces.first().map_or_else(|| Schema::empty().into(), Rows::schema);
    Ok(Rows::new(schema, pieces.into_iter().flatten()))
}

fn import_piece(object: &Bound<'_, PyAny>, name: &str) -> PyResult<Rows> {
    let capsule = object.call_method0(PROTOCOL)?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(STREAM))?.cast().as_ptr();
    // SAFETY: a capsule of this name holds a stream, which its consumer may move out.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer) };
    let name = name.to_owned();
    let failure = move |error: ArrowError| match error.to_string() {
        // A producer that runs Python code gets the signal itself, and can only pass on its text.
        text if text.contains("KeyboardInterrupt") => Error::Cancelled,
        text => Error::Io { doing: format!("reading {name}"), source: text.into() },
    };
    let reader = object.py().detach(|| RecordBatchStreamReader::try_new(stream));
    let reader = reader.map_err(|error| exception(object.py(), failure(error)))?;
    Ok(Rows::new(reader.schema(), reader.map(move |batch| batch.map_err(&failure))))
}

/// Rows for Python.
#[pyclass(frozen, module = "rowprint._rowprint")]
pub struct Stream {
    schema: SchemaRef,
    supply: Supply,
}

enum Supply {
    Held(Vec<RecordBatch>),
    /// Gone once a consumer has asked for a batch. DuckDB opens a stream more often than it reads one.
    Once(Arc<Mutex<Option<Rows>>>),
}

impl Stream {
    /// Reads all `rows` now, to be handed out any number of times.
    pub fn held(rows: Rows) -> Result<Self> {
        Ok(Self { schema: rows.schema(), supply: Supply::Held(rows.collect::<Result<_>>()?) })
    }

    /// Reads `rows` as a consumer asks for them. They must not rest on a stream from Python, as
    /// the consumer may hold the GIL.
    pub fn once(rows: Rows) -> Self {
        Self { schema: rows.schema(), supply: Supply::Once(Arc::new(Mutex::new(Some(rows)))) }
    }

    /// The rows, for one reading.
    pub fn rows(&self) -> Rows {
        let shared = match &self.supply {
            Supply::Held(all) => {
                return Rows::new(self.schema.clone(), all.clone().into_iter().map(Ok));
            }
            Supply::Once(shared) => Arc::clone(shared),
        };
        let mut claimed = None;
        let next = move || {
            let claim = || shared.lock().ok()?.take();
            let spent = "these rows were streamed, and can be read only once; ask for them again";
            match claimed.get_or_insert_with(claim) {
                Some(rows) => guarded(|| rows.next().transpose()).transpose(),
                None => Some(Err(Error::Usage(spent.into()))),
            }
        };
        Rows::new(self.schema.clone(), std::iter::from_fn(next))
    }

    fn batches(&self) -> Option<&[RecordBatch]> {
        if let Supply::Held(all) = &self.supply { Some(all) } else { None }
    }
}

#[pymethods]
impl Stream {
    fn __arrow_c_stream__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        // The message leaves as a C string.
        let failure =
            |error: Error| ArrowError::ExternalError(error.to_string().replace('\0', "\\0").into());
        let batches = self.rows().map(move |batch| batch.map_err(failure));
        let reader = RecordBatchIterator::new(batches, self.schema.clone());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), STREAM)
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema = FFI_ArrowSchema::try_from(&*self.schema);
        let schema = schema.map_err(|error| exception(py, error.into()))?;
        PyCapsule::new_with_value(py, schema, c"arrow_schema")
    }

    fn columns(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    /// The number of rows, if they are held.
    fn count(&self) -> Option<usize> {
        Some(self.batches()?.iter().map(RecordBatch::num_rows).sum())
    }

    /// The first held rows, as the command would print their values.
    fn head(&self, count: usize) -> Vec<Vec<Option<String>>> {
        let batches = self.batches().unwrap_or_default().iter();
        let rows = batches.flat_map(|batch| (0..batch.num_rows()).map(|row| batch.slice(row, 1)));
        let texts = |row: RecordBatch| {
            let cells = row.columns().iter();
            cells.map(|cell| display(cell).iter().next().flatten().map(String::from)).collect()
        };
        rows.take(count).map(texts).collect()
    }
}

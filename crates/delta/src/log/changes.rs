//! Tells other engines' upkeep from their changes to the data.

use delta_kernel::schema::StructType;
use serde::Deserialize;

use super::{Log, folder, unreadable};
use crate::Result;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Action {
    add: Option<FileAction>,
    remove: Option<FileAction>,
    meta_data: Option<Metadata>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FileAction {
    data_change: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    schema_string: String,
}

pub(super) fn since(log: &Log, version: u64) -> Result<Option<bool>> {
    let store = &log.kernel.store;
    let mut schemas = Vec::new();
    for previous in (version..log.version()).rev() {
        let path = folder::commit_path(previous + 1);
        let damaged = |cause| unreadable(store, format!("{path}: {cause}"));
        let commit = match store.read(&path) {
            Err(error) if error.is_not_found() => return Ok(None),
            commit => commit?,
        };
        for action in serde_json::Deserializer::from_slice(&commit).into_iter() {
            let action: Action = action.map_err(damaged)?;
            if action.add.or(action.remove).is_some_and(|f| f.data_change) {
                return Ok(Some(true));
            }
            if let Some(metadata) = action.meta_data {
                let schema = serde_json::from_str::<StructType>(&metadata.schema_string);
                schemas.push(schema.map_err(damaged)?);
            }
        }
    }
    if schemas.is_empty() {
        return Ok(Some(false));
    }
    // Setting a table property repeats the schema, so it has to be compared.
    match log.kernel.snapshot(Some(version)) {
        Ok(before) => Ok(Some(schemas.iter().any(|new| *new != *before.schema()))),
        Err(error @ crate::Error::Io { .. }) if !error.is_not_found() => Err(error),
        Err(_) => Ok(None),
    }
}

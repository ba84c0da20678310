//! A database's table, or a query, as a source.

use rowprint_core::{Error, Result, Runtime};
use rowprint_database::{Column, Connection, Location};

use super::Snapshot;
use crate::target::DatabaseTable;

/// Rows in a database, and a session that is yet to read them.
pub(crate) struct Relation {
    /// The location, without its secrets.
    pub name: String,
    pub connection: Box<dyn Connection>,
    /// The `SELECT` that gives the rows.
    pub sql: String,
    /// Its columns, if they are those of a table that the catalogue lists.
    pub columns: Option<Vec<Column>>,
}

impl Relation {
    /// `None` for a tracked table whose rows need converting on our side.
    pub fn open(
        location: &Location,
        query: Option<&str>,
        runtime: &Runtime,
    ) -> Result<Option<Self>> {
        let usage = |problem: &str| Err(Error::Usage(format!("{location} {problem}")));
        let connect = || location.connect(&runtime.progress);
        match (location.table(), query) {
            (Ok(table), None) => {
                let (mut connection, name) = (connect()?, location.to_string());
                if let Some(kept) = DatabaseTable::if_kept(location, &mut *connection, runtime)? {
                    let relation = |(sql, all)| Self { name, connection, sql, columns: Some(all) };
                    return Ok(kept.present()?.map(relation));
                }
                // If there is no such table, the database will say so.
                let columns = connection.describe(table)?.map(|found| found.columns);
                let sql = format!("SELECT * FROM {}", table.sql(connection.dialect())?);
                Ok(Some(Self { name, connection, sql, columns }))
            }
            (Err(_), Some(query)) => Ok(Some(Self {
                connection: connect()?,
                name: location.to_string(),
                sql: query.into(),
                columns: None,
            })),
            (Ok(_), Some(_)) => usage("names a table, and there is a --query too; give only one"),
            (Err(_), None) => usage("names no table; add #TABLE, #SCHEMA.TABLE or --query SQL"),
        }
    }

    /// Starts to read the rows, from one state of the database.
    pub fn into_snapshot(self) -> Result<Snapshot> {
        Ok(Snapshot::Rows(self.name, self.connection.read(&self.sql)?))
    }
}

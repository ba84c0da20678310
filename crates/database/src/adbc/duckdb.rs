//! What DuckDB's driver does not do well enough, done in SQL.

use adbc_core::options::IngestMode;
use rowprint_core::{Result, Rows};
use rowprint_lang::Dialect;
use rowprint_values::Type;

use super::Adbc;
use crate::table::unspellable;
use crate::{Column, Connection, Table, TableName};

const DIALECT: &Dialect = &Dialect::DUCKDB;

/// The driver lists no types or defaults, and minds letter case where the database does not.
pub fn describe(adbc: &mut Adbc, table: &TableName) -> Result<Option<Table>> {
    let literal = |text: &str| DIALECT.literal(text).map_err(unspellable);
    let mut qualifiers = table.qualifiers.iter().rev().map(|name| literal(name));
    let schema = qualifiers.next().unwrap_or(Ok("current_schema()".into()))?;
    let current = if table.is_temporary { "'temp'" } else { "current_database()" };
    let database = qualifiers.next().unwrap_or(Ok(current.into()))?;
    // Only the table's own SQL tells a generated column from one with a default.
    let rows = adbc.texts(&format!(
        r#"SELECT column_name, data_type, is_nullable, column_default,
            list_bool_or([contains(t.sql, concat(lead_in, ' ', data_type, ' GENERATED '))
                FOR lead_in IN ['(' || column_name, ', ' || column_name, quoted]]),
            list_position(k.constraint_column_names, column_name),
            EXISTS (FROM duckdb_constraints() u WHERE u.constraint_type IN ('UNIQUE', 'PRIMARY KEY')
                AND (u.database_oid, u.table_oid) = (c.database_oid, c.table_oid)
                AND u.constraint_column_names = [column_name])
            OR EXISTS (FROM duckdb_indexes() i WHERE i.is_unique
                AND (i.database_oid, i.table_oid) = (c.database_oid, c.table_oid)
                AND trim(CAST(i.expressions AS VARCHAR), '[]''"') = column_name)
        FROM (SELECT *, '"' || replace(column_name, '"', '""') || '"' AS quoted FROM duckdb_columns()) c
        LEFT JOIN duckdb_tables() t ON (t.database_oid, t.table_oid) = (c.database_oid, c.table_oid)
        LEFT JOIN duckdb_constraints() k ON k.constraint_type = 'PRIMARY KEY'
            AND (k.database_oid, k.table_oid) = (c.database_oid, c.table_oid)
        WHERE lower(c.database_name) = lower({database}) AND lower(c.schema_name) = lower({schema})
            AND lower(c.table_name) = lower({})
        ORDER BY column_index"#,
        literal(&table.name)?
    ))?;
    let columns = rows.iter().map(|row| {
        let text = |at: usize| row[at].as_deref().unwrap_or_default();
        let column = Column {
            name: text(0).into(),
            native: text(1).into(),
            ty: Type::String,
            hashes_alike: false,
            is_nullable: text(2) == "1",
            has_default: row[3].is_some(),
            is_unique: text(6) == "1",
            is_identity: text(3).starts_with("nextval("),
            is_generated: text(4) == "1",
        };
        (column, text(5).parse().ok())
    });
    Ok(Table::of(columns.collect()))
}

/// The driver's append goes by position, and drops rows that break a constraint without an error.
pub fn load(adbc: &mut Adbc, table: &TableName, rows: Rows) -> Result<u64> {
    let destination = table.with_columns(&rows.schema(), DIALECT)?;
    adbc.ingest(&TableName::temporary("_rowprint_load"), IngestMode::Replace, rows)?;
    let count = adbc.execute(&format!("INSERT INTO {destination} FROM temp._rowprint_load"))?;
    adbc.execute("DROP TABLE temp._rowprint_load").map(|_| count)
}

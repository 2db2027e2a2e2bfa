//! Rows as JSON objects, which JSON and CSV output share.

use serde_json::{Map, Value};

use super::{Align, Table};

/// The fields of a `json!({…})`.
pub fn object(value: Value) -> Map<String, Value> {
    match value {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

/// A value as a table shows it.
pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

impl Table {
    /// A table of the fields `columns`. A column that holds any text is one of names.
    pub fn of_records(
        columns: &[impl AsRef<str>],
        records: impl IntoIterator<Item = Map<String, Value>>,
    ) -> Self {
        let records: Vec<_> = records.into_iter().collect();
        let names = || columns.iter().map(AsRef::as_ref);
        let has_text = |name: &str| {
            records.iter().any(|record| record.get(name).is_some_and(Value::is_string))
        };
        let align = |name| if has_text(name) { Align::Left } else { Align::Right };
        let mut table = Self::new(names().map(|name| (name, align(name))));
        for record in &records {
            table.push(names().map(|name| record.get(name).map(cell).unwrap_or_default()));
        }
        table
    }
}

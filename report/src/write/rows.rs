//! Adds the rows of one function. An array or a table that is added to is written, even if empty.

use crate::schema::{Row, RowTable, Rows};

pub fn add_rows<T>(array: &mut Option<Rows<T>>, function: &str, rows: impl IntoIterator<Item = T>) {
    let array = array.get_or_insert_default();
    let numbered = (array.len() as u64..).zip(rows);
    array.extend(numbered.map(|(index, fields)| Row {
        index: Some(index),
        function: Some(function.into()),
        fields,
    }));
}

pub fn add_to_table<T: Default>(
    table: &mut Option<RowTable<T>>,
    function: &str,
    rows: impl IntoIterator<Item = T>,
) {
    let table = table.get_or_insert_default();
    add_rows(&mut table.rows, function, rows);
    table.count = length(&table.rows);
}

pub fn length<T>(array: &Option<Vec<T>>) -> Option<u64> {
    array.as_ref().map(|items| items.len() as u64)
}

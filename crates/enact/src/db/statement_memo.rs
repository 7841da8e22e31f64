//! Remembers what has been worked out from the text of a statement.
//!
//! An app sends the same few statements again and again, so each of them needs to be read only once.

use std::collections::HashMap;

use parking_lot::RwLock;

/// The most statements that one memo holds. A full memo is emptied.
const MAX_STATEMENTS: usize = 512;

/// The length of the longest statement that is remembered, in bytes.
const MAX_STATEMENT_BYTES: usize = 2048;

/// A bounded map from the text of a statement to a value that depends only on that text.
pub(crate) struct StatementMemo<T>(RwLock<HashMap<Box<str>, T>>);

impl<T: Clone> StatementMemo<T> {
    pub(crate) fn get(&self, sql: &str) -> Option<T> {
        self.0.read().get(sql).cloned()
    }

    pub(crate) fn insert(&self, sql: &str, value: T) {
        if sql.len() > MAX_STATEMENT_BYTES {
            return;
        }

        let mut values = self.0.write();
        if values.len() >= MAX_STATEMENTS {
            values.clear();
        }
        values.insert(sql.into(), value);
    }

    /// Returns the value for `sql`, and calls `work_out` only if that value is not remembered.
    pub(crate) fn get_or_insert_with(&self, sql: &str, work_out: impl FnOnce() -> T) -> T {
        self.get(sql).unwrap_or_else(|| {
            let value = work_out();
            self.insert(sql, value.clone());
            value
        })
    }
}

impl<T> Default for StatementMemo<T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_worked_out_once_for_each_text() {
        let memo = StatementMemo::default();
        assert_eq!(memo.get_or_insert_with("select 1", || 1), 1);
        assert_eq!(memo.get_or_insert_with("select 1", || 2), 1);
        assert_eq!(memo.get_or_insert_with("select 3", || 3), 3);
    }

    #[test]
    fn the_number_and_the_length_of_statements_are_limited() {
        let memo = StatementMemo::default();
        memo.insert(&format!("select 1{}", " ".repeat(MAX_STATEMENT_BYTES)), ());
        assert!(memo.0.read().is_empty());

        for n in 0..=MAX_STATEMENTS {
            memo.insert(&format!("select {n}"), ());
        }
        assert_eq!(memo.0.read().len(), 1);
    }
}

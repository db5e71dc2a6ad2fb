//! An `insert` of many rows that lends SQLite its texts. rusqlite has SQLite copy each one, at a fifth of a load's time.

use std::ffi::{CStr, CString, c_int};
use std::ops::Range;

use arrow::array::StringArray;
use arrow::buffer::NullBuffer;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ffi};

use super::sqlite_csv::exact_number;

pub enum Values<'a> {
    Integers(&'a [i64]),
    Reals(&'a [f64]),
    Texts(&'a StringArray),
    /// Numbers where that is exact.
    Digits(&'a StringArray),
}

pub struct Insertion<'a> {
    connection: &'a Connection,
    statement: *mut ffi::sqlite3_stmt,
}

impl<'a> Insertion<'a> {
    pub fn prepare(connection: &'a Connection, sql: &str) -> rusqlite::Result<Self> {
        let (sql, mut own) = (CString::new(sql)?, Self { connection, statement: std::ptr::null_mut() });
        // SAFETY: the connection is open while it is borrowed, and the text ends with a NUL.
        let code = unsafe {
            ffi::sqlite3_prepare_v2(connection.handle(), sql.as_ptr(), -1, &mut own.statement, std::ptr::null_mut())
        };
        own.expect(ffi::SQLITE_OK, code).map(|()| own)
    }

    /// The statement must have a place for each of these values, row after row. Gives the number of rows added.
    pub fn run(&mut self, columns: &[(Option<&NullBuffer>, Values<'_>)], rows: Range<usize>) -> rusqlite::Result<u64> {
        // SAFETY: the statement is ours. The texts outlive this call, and a later one steps only with every place bound anew.
        unsafe {
            assert_eq!(ffi::sqlite3_bind_parameter_count(self.statement) as usize, columns.len() * rows.len());
            ffi::sqlite3_reset(self.statement);
            for (column, (nulls, values)) in columns.iter().enumerate() {
                for (place, row) in (column as c_int + 1..).step_by(columns.len()).zip(rows.clone()) {
                    let value = match values {
                        _ if nulls.is_some_and(|nulls| nulls.is_null(row)) => ValueRef::Null,
                        Values::Integers(values) => ValueRef::Integer(values[row]),
                        Values::Reals(values) => ValueRef::Real(values[row]),
                        Values::Texts(values) => values.value(row).into(),
                        Values::Digits(values) => exact_number(values.value(row)).unwrap_or(values.value(row).into()),
                    };
                    let code = match value {
                        ValueRef::Null => ffi::sqlite3_bind_null(self.statement, place),
                        ValueRef::Integer(number) => ffi::sqlite3_bind_int64(self.statement, place, number),
                        ValueRef::Real(number) => ffi::sqlite3_bind_double(self.statement, place, number),
                        // Arrow's offsets keep a length within 31 bits.
                        ValueRef::Text(text) | ValueRef::Blob(text) => {
                            let (start, length) = (text.as_ptr().cast(), text.len() as c_int);
                            ffi::sqlite3_bind_text(self.statement, place, start, length, ffi::SQLITE_STATIC())
                        }
                    };
                    self.expect(ffi::SQLITE_OK, code)?;
                }
            }
            self.expect(ffi::SQLITE_DONE, ffi::sqlite3_step(self.statement))?;
        }
        Ok(self.connection.changes())
    }

    #[inline(always)]
    fn expect(&self, wanted: c_int, code: c_int) -> rusqlite::Result<()> {
        if code == wanted { Ok(()) } else { Err(self.failure(code)) }
    }

    #[cold]
    fn failure(&self, code: c_int) -> rusqlite::Error {
        // SAFETY: SQLite always has a message, which is copied before the connection's next call.
        let message = unsafe { CStr::from_ptr(ffi::sqlite3_errmsg(self.connection.handle())) };
        rusqlite::Error::SqliteFailure(ffi::Error::new(code), Some(message.to_string_lossy().into_owned()))
    }
}

impl Drop for Insertion<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing else has the statement, a null one is allowed, and lent texts are not read.
        unsafe { ffi::sqlite3_finalize(self.statement) };
    }
}

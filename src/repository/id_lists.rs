//! Statements for long lists of IDs, which go to the database in pieces.

/// Well under what either database lets one statement bind.
pub const IDS_AT_A_TIME: usize = 2000;

/// A longer list is part of an import, whose tables would outgrow a plan that is kept.
pub const IDS_IN_AN_ARRAY: usize = 200;

/// Loads a query's rows for some thousands of IDs at a time. PostgreSQL, if it is asked directly, takes them as one
/// array, and keeps the statement prepared.
macro_rules! by_ids {
    ($db:ident, $all:expr, |$ids:ident| $query:expr) => {
        $crate::repository::id_lists::in_chunks($all, |$ids| match &mut *$db.connection {
            $crate::repository::backend::AnyConnection::Postgres(postgres)
                if $ids.len() <= $crate::repository::id_lists::IDS_IN_AN_ARRAY =>
            {
                $query.load(postgres)
            }
            either => $query.load(either),
        })
    };
}
pub(super) use by_ids;

pub fn in_chunks<Id, T>(
    ids: impl IntoIterator<Item = Id>,
    load: impl FnMut(&[Id]) -> diesel::QueryResult<Vec<T>>,
) -> crate::model::error::Result<Vec<T>> {
    let ids: Vec<Id> = ids.into_iter().collect();
    Ok(ids.chunks(IDS_AT_A_TIME).map(load).collect::<diesel::QueryResult<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Deletes some rows and inserts others. Writers take turns, so nothing comes between the two statements.
macro_rules! replace {
    ($db:ident, $table:ident . $key:ident in $ids:expr, $rows:expr) => {
        for ids in Vec::<i64>::from_iter($ids).chunks($crate::repository::id_lists::IDS_AT_A_TIME) {
            diesel::delete($table::table.filter($table::$key.eq_any(ids))).execute($db.connection)?;
        }
        for rows in $rows.chunks($crate::repository::id_lists::IDS_AT_A_TIME) {
            $crate::repository::backend::on_either!($db.connection, |inner| diesel::insert_into($table::table)
                .values(rows)
                .execute(inner))?;
        }
    };
}
pub(super) use replace;

//! Turns pairs of child and parent into every pair of ancestor and descendant, a level at a time.

use super::keyed;
use super::loader::Loader;
use super::stage::{self, STAGE};
use crate::model::error::{Error, Result};
use crate::model::wording::count;
use crate::warehouse::dialect::quote;

const MOST_LEVELS: i64 = 1000;
const PATHS: &str = "backroom_paths";

/// Perhaps gives a warning.
pub fn apply(loader: &mut Loader<'_>, is_whole: bool) -> Result<Option<String>> {
    let target = loader.shape.target;
    let (name, parent) =
        (target.key.first().map_or("", AsRef::as_ref), quote(target.parent.as_deref().unwrap_or_default()));
    let key = quote(name);
    loader.duplicates()?.map_or(Ok(()), Err)?;
    if !is_whole {
        return Err(Error::invalid("a hierarchy needs the whole tree, and rows were rejected or files left out")
            .quoting_nothing());
    } else if loader.staged() == 0 && loader.warehouse.any(&loader.shape.quoted)? {
        return Err(Error::invalid(format!("the extract has no rows, and would empty {}", loader.shape.table))
            .quoting_nothing());
    }
    stage::prepare_for_joins(loader.warehouse, STAGE, &[name])?;
    let nodes =
        format!("select {key} as node from {STAGE} union select {parent} from {STAGE} where {parent} is not null");
    let mut paths = stage::scratch(
        loader.warehouse,
        PATHS,
        &format!("select node as ancestor, node as descendant, cast(0 as bigint) as depth from ({nodes}) as nodes"),
    )?;
    let without_a_row = paths - loader.staged();
    loader.warehouse.run(&format!("create index {PATHS}_by_depth on {PATHS} (depth)"))?;
    for depth in 1.. {
        // A node that is its own parent is a root.
        let added = loader.warehouse.run(&format!(
            "insert into {PATHS} select s.{parent}, p.descendant, {depth} from {PATHS} p join {STAGE} s on s.{key} = p.ancestor
             where p.depth = {} and s.{parent} <> s.{key}",
            depth - 1
        ))?;
        let circular =
            format!("(select descendant as {key} from {PATHS} where depth = {depth} and ancestor = descendant) as s");
        if let Some(nodes) = stage::examples(loader.warehouse, &[name], &circular)? {
            return Err(Error::invalid(format!("the hierarchy has a cycle, through {nodes}"))
                .or_discreetly("the hierarchy has a cycle"));
        } else if added == 0 {
            break;
        } else if depth > MOST_LEVELS {
            return Err(Error::invalid(format!(
                "the hierarchy has more than {MOST_LEVELS} levels, or a cycle that is as long"
            ))
            .quoting_nothing());
        }
        paths += added;
    }
    // In a list of pairs no root has a row. Where one has, a parent without one is probably a slip.
    let has_a_root = loader.warehouse.any(&format!("{STAGE} where {parent} is null or {parent} = {key}"))?;
    let warning = (has_a_root && without_a_row > 0).then(|| {
        format!("the source has no row for {}, now at the top of the hierarchy", count(without_a_row, "parent"))
    });
    stage::replace(loader.warehouse, &format!("select * from {PATHS}"))?;
    loader.changes.offered += paths - loader.staged();
    loader.staged = Some(paths);
    keyed::mirror(loader, true).map(|()| warning)
}

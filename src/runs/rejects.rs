//! What a load has turned away, decrypted if need be.

use std::fs::File;
use std::path::PathBuf;

use crate::context::{Action, Context};
use crate::files::store::operations::Stream;
use crate::files::wrapping::take_off;
use crate::model::batch_id::BatchId;
use crate::model::conversion::Wrapping;
use crate::model::error::{Error, Result};
use crate::model::rejects::RejectFiles;
use crate::model::role::Right;
use crate::secrets::keys;

/// JSON lines. Reading them is audited.
pub fn read(context: &Context, id: BatchId) -> Result<Vec<Stream>> {
    let environment = context.repository.read(|db| db.run(id))?.environment;
    context.require(Right::ReadLogs, Some(&environment))?;
    let files = RejectFiles::of(&context.folder, &environment, id);
    let found: Vec<&PathBuf> = files.all().into_iter().filter(|path| path.exists()).collect();
    if found.is_empty() {
        return Err(Error::not_found(format!(
            "run {id} has left no rejects on this machine; give the batch ID of the load itself"
        )));
    }
    let is_encrypted = found != [&files.clear];
    let name = if is_encrypted { "rejects.decrypt" } else { "rejects.read" };
    context.change(
        Action { right: Right::ReadLogs, name, object: &format!("run {id}"), environment: Some(&environment) },
        |_| Ok(()),
    )?;
    let keyring = is_encrypted.then(|| keys::all(context, &environment)).transpose()?.unwrap_or_default();
    let open = |path: &PathBuf| {
        let file = File::open(path).map_err(Error::file("read", path))?;
        take_off(Wrapping::of(&path.to_string_lossy()).0, Box::new(file), &keyring).map_err(Error::file("read", path))
    };
    found.into_iter().map(open).collect()
}

//! Gives an order the servers that its work names, and the environment's keys only if it may need them.

use crate::context::Context;
use crate::model::conversion::Wrapping;
use crate::model::definition::file_server::FileServer;
use crate::model::definition::load::Load;
use crate::model::definition::source::LoadSource;
use crate::model::definition::transfer::{OWN_KEY, Transfer};
use crate::model::error::Result;
use crate::model::file_address::{FileAddress, has_wildcard};
use crate::model::order::{FileAccess, Work};
use crate::model::secret::Secret;
use crate::secrets::keys;

#[derive(Default)]
struct Needs<'a> {
    addresses: Vec<&'a String>,
    databases: Vec<&'a String>,
    may_decrypt: bool,
    may_encrypt_to_itself: bool,
}

/// Gives an environment's connections by their names, with their templates filled in.
pub trait Connections {
    fn file_server(&mut self, name: &str) -> Result<Option<FileServer>>;

    fn database(&mut self, name: &str) -> Result<Option<Secret>>;
}

pub fn file_access(
    context: &Context,
    environment: &str,
    work: &Work,
    connections: &mut impl Connections,
) -> Result<FileAccess> {
    let mut needs = Needs::default();
    match work {
        Work::Load(load) => needs.add_load(load),
        Work::Describe(loads) => loads
            .iter()
            .filter(|(load, _)| load.from.values().any(|source| source.columns.is_empty()))
            .for_each(|(load, _)| needs.add_load(load)),
        Work::Transfer(transfer) => needs.add_transfer(transfer),
        Work::Purge(purge) => {
            needs.addresses.extend(purge.packing.iter().flat_map(|packing| &packing.to));
            needs.may_decrypt = purge.packing.iter().any(|packing| !packing.recipients.is_empty());
        }
        Work::Archive(archiving) => needs.addresses.extend(&archiving.packing.to),
        Work::Restore(restore) => (needs.addresses, needs.may_decrypt) = (vec![&restore.archive], true),
        Work::Shell { .. } | Work::Sql { .. } | Work::Ddl(_) | Work::Backout(_) | Work::Fence => {}
    }
    let mut access = FileAccess::default();
    for address in needs.addresses.into_iter().map(|text| FileAddress::parse(text)) {
        if let Some(name) = address.connection().filter(|name| !access.servers.contains_key(*name)) {
            access.servers.extend(connections.file_server(name)?.map(|server| (name.to_owned(), server)));
        }
    }
    for name in needs.databases {
        access.databases.extend(connections.database(name)?.map(|url| (name.clone(), url)));
    }
    if needs.may_decrypt || needs.may_encrypt_to_itself {
        access.recipient = Some(keys::recipient(context, environment)?);
    }
    if needs.may_decrypt {
        access.identities = keys::identities(context, environment)?;
    }
    Ok(access)
}

impl<'a> Needs<'a> {
    fn add_load(&mut self, load: &'a Load) {
        self.addresses
            .extend(load.from.values().flat_map(LoadSource::addresses).chain(load.file().map(|target| &target.file)));
        self.may_decrypt |= load.from.values().flat_map(LoadSource::addresses).any(|address| may_be_encrypted(address));
        self.databases.extend(load.from.values().filter_map(|source| source.connection.as_ref()));
        // For its rejects, if not for its file.
        self.may_encrypt_to_itself |= load.file().is_some_and(|target| target.is_encrypted())
            || load.from.values().any(|source| source.confidential);
    }

    fn add_transfer(&mut self, transfer: &'a Transfer) {
        self.addresses.extend([&transfer.from, &transfer.to].into_iter().chain(&transfer.sentinel));
        let may_be_a_folder = |text: &str| !FileAddress::parse(text).name().contains('.');
        let only_copies =
            transfer.recipients.is_empty() && transfer.decrypt != Some(true) && may_be_a_folder(&transfer.to);
        self.may_decrypt = !only_copies
            && (transfer.decrypt == Some(true) || may_be_encrypted(&transfer.from) || may_be_a_folder(&transfer.from));
        self.may_encrypt_to_itself = may_be_encrypted(&transfer.to)
            || transfer.recipients.iter().flat_map(|text| text.lines()).any(|line| line.trim() == OWN_KEY);
    }
}

fn may_be_encrypted(address: &str) -> bool {
    let address = FileAddress::parse(address);
    Wrapping::of(address.name()).0.is_encrypted || has_wildcard(address.name().rsplit('.').next().unwrap_or_default())
}

//! What an archive tells a person: `README.txt` and `bag-info.txt`.

use askama::Template;

use super::package::{About, Package};
use crate::crypto::signing::{NAMESPACE, PRINCIPAL};
use crate::model::error::{Error, Result};
use crate::model::wording::count;
use crate::warehouse::dialect::Dialect;

#[derive(Template)]
#[template(path = "archive_guide.txt", whitespace = "preserve")]
struct Guide<'a> {
    package: &'a Package,
    about: &'a About,
    is_sqlite: bool,
    /// Of the files that hold data.
    ending: &'a str,
    namespace: &'a str,
    principal: &'a str,
}

pub fn guide(package: &Package) -> Result<String> {
    let about = &package.backroom;
    let ending = if about.recipients.is_empty() { "" } else { ".age" };
    let guide = Guide {
        package,
        about,
        is_sqlite: about.warehouse == Dialect::Sqlite,
        ending,
        namespace: NAMESPACE,
        principal: PRINCIPAL,
    };
    Ok(guide.render().map_err(Error::internal)? + "\n")
}

pub fn info(package: &Package, (bytes, files): (i64, usize)) -> String {
    let (about, main) = (&package.backroom, package.main());
    let elements = [
        ("Source-Organization", about.project.clone()),
        ("External-Identifier", package.name.clone()),
        (
            "External-Description",
            format!("{} of {} in {}: {}", count(main.rows, "row"), main.table, about.environment, about.selection),
        ),
        ("Bagging-Date", package.created.naive().date().to_string()),
        ("Bag-Software-Agent", concat!("Backroom ", env!("CARGO_PKG_VERSION")).to_owned()),
        ("Backroom-Format", about.format.to_string()),
        ("Payload-Oxum", format!("{bytes}.{files}")),
    ];
    elements
        .iter()
        .map(|(label, value)| format!("{label}: {}\n", value.split_whitespace().collect::<Vec<_>>().join(" ")))
        .collect()
}

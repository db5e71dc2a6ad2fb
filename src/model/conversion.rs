//! What a file's name says is around its content, and what a transfer must take off and put on.

use super::definition::transfer::{Compression, Transfer};
use super::error::{Error, Result};
use super::file_address::FileAddress;

pub const ARMOR_ALONE: &str = "`armor` is for what is encrypted here; name its `recipients`";

/// Compression is inside, and encryption around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wrapping {
    pub compression: Option<Compression>,
    pub is_encrypted: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Conversion {
    pub take_off: Wrapping,
    pub put_on: Wrapping,
    /// Of the copy.
    pub name: String,
}

impl Wrapping {
    /// Also gives the name without these endings.
    pub fn of(name: &str) -> (Self, &str) {
        fn without<'a>(name: &'a str, ending: &str) -> Option<&'a str> {
            name.rsplit_once('.').filter(|(_, own)| own.eq_ignore_ascii_case(ending)).map(|(stem, _)| stem)
        }
        let clear = without(name, "age");
        let packed = clear.unwrap_or(name);
        let inner = [Compression::Gzip, Compression::Zstd]
            .into_iter()
            .find_map(|kind| Some((kind, without(packed, kind.ending())?)));
        (
            Self { compression: inner.map(|(kind, _)| kind), is_encrypted: clear.is_some() },
            inner.map_or(packed, |(_, stem)| stem),
        )
    }

    pub fn is_bare(self) -> bool {
        self == Self::default()
    }

    pub fn name(self, stem: &str) -> String {
        let endings = self.compression.map(Compression::ending).into_iter().chain(self.is_encrypted.then_some("age"));
        endings.fold(stem.to_owned(), |name, ending| format!("{name}.{ending}"))
    }
}

impl Conversion {
    /// `target` is the name that `to` gives, unless that is a folder.
    pub fn plan(transfer: &Transfer, source: &str, target: Option<&str>) -> Result<Self> {
        let (has, stem) = Wrapping::of(source);
        let format = |stem: &str| stem.rsplit_once('.').map(|(_, ending)| ending.to_lowercase());
        // A name such as `latest` says nothing of what is to be inside.
        let said = target
            .map(Wrapping::of)
            .filter(|(said, own)| !said.is_bare() || (format(own).is_some() && format(own) == format(stem)));
        let said = said.map(|(said, _)| said);
        let encrypts = !transfer.recipients.is_empty();
        if let Some(name) =
            target.filter(|_| has.is_encrypted && said.is_none() && transfer.decrypt.is_none() && !encrypts)
        {
            return Err(Error::invalid(format!(
                "{source} is encrypted, and the name `{name}` does not say whether its copy is; set `decrypt`"
            )));
        }
        let wanted = Wrapping {
            compression: transfer.compress.or(said.unwrap_or(has).compression.filter(|_| !transfer.decompress)),
            is_encrypted: encrypts
                || transfer.decrypt.map_or(said.unwrap_or(has).is_encrypted, |decrypts| {
                    !decrypts && (has.is_encrypted || said.is_some_and(|said| said.is_encrypted))
                }),
        };
        let contradicts = |said: &Wrapping| {
            (said.is_encrypted && !wanted.is_encrypted)
                || (said.compression.is_some() && said.compression != wanted.compression)
        };
        if said.as_ref().is_some_and(contradicts) {
            return Err(Error::invalid(format!(
                "with these settings the copy would be like {}, and its name is `{}`",
                wanted.name(stem),
                target.unwrap_or_default()
            )));
        }
        let repacks = wanted.compression != has.compression;
        let opens = has.is_encrypted && (repacks || encrypts || !wanted.is_encrypted);
        if opens && wanted.is_encrypted && !encrypts {
            return Err(Error::invalid(format!(
                "to be compressed otherwise, {source} must be encrypted anew; name its `recipients`"
            )));
        }
        if transfer.armor && !encrypts && (has.is_encrypted || !wanted.is_encrypted) {
            return Err(Error::invalid(ARMOR_ALONE));
        }
        Ok(Self {
            take_off: Wrapping { compression: has.compression.filter(|_| repacks), is_encrypted: opens },
            put_on: Wrapping {
                compression: wanted.compression.filter(|_| repacks),
                is_encrypted: wanted.is_encrypted && (opens || !has.is_encrypted),
            },
            name: target
                .map_or_else(|| if wanted == has { source.to_owned() } else { wanted.name(stem) }, str::to_owned),
        })
    }

    /// Only then can an interrupted copy go on from where it stopped.
    pub fn changes_nothing(&self) -> bool {
        self.take_off.is_bare() && self.put_on.is_bare()
    }
}

/// In lower case: `csv` for `a.CSV.gz.age`.
pub fn format_ending(address: &str) -> String {
    Wrapping::of(FileAddress::parse(address).name())
        .1
        .rsplit_once('.')
        .map(|(_, ending)| ending.to_lowercase())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_settings_decide_what_is_done() {
        for (keys, source, target, expected) in [
            ("", "a.csv.age", None, "- + a.csv.age"),
            ("", "a.csv.gz", Some("latest"), "- + latest"),
            ("", "a.csv.age", Some("latest"), "set `decrypt`"),
            ("", "a.csv", Some("b.csv.gz.age"), "- +.gz.age b.csv.gz.age"),
            ("", "a.csv.ZST.age", Some("b.csv"), "-.zst.age + b.csv"),
            ("recipients = 'r'\ncompress = true", "a.csv", None, "- +.gz.age a.csv.gz.age"),
            ("recipients = 'r'\ncompress = 'gzip'", "a.csv.gz.age", None, "-.age +.age a.csv.gz.age"),
            ("recipients = 'r'", "a.csv", Some("b.csv"), "- +.age b.csv"),
            ("decrypt = true", "a.csv.gz.age", None, "-.age + a.csv.gz"),
            ("decrypt = true\ndecompress = true", "a.csv.gz.age", None, "-.gz.age + a.csv"),
            ("decrypt = false", "a.csv.age", Some("b.csv"), "- + b.csv"),
            ("compress = 'zstd'", "a.csv.age", None, "name its `recipients`"),
            ("compress = 'zstd'", "a.csv", Some("b.gz"), "would be like a.csv.zst"),
            ("armor = true", "a.csv", None, "`armor` is"),
        ] {
            let transfer: Transfer = toml::from_str(&format!("from = ''\nto = ''\n{keys}")).expect("valid");
            let planned = Conversion::plan(&transfer, source, target).map_or_else(
                |error| error.message,
                |plan| format!("-{} +{} {}", plan.take_off.name(""), plan.put_on.name(""), plan.name),
            );
            assert!(planned.contains(expected), "{keys} {source}: {planned}");
        }
    }
}

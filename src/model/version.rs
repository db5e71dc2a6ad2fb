//! A release's number.

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::wording::excerpt;
use super::words::words;

/// As it was typed, without a leading `v`. `1.2` and `1.2.0` are the same version.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Version(String);

words! {
    pub enum ChangeType {
        Major,
        Minor,
        Patch,
    }
}

impl Version {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// After none, the first is 1.0.0.
    pub fn after(previous: Option<&Self>, change: ChangeType) -> Self {
        let [major, minor, patch, _] = previous.map(Self::numbers).unwrap_or_default();
        Self(match change {
            ChangeType::Minor if previous.is_some() => format!("{major}.{}.0", minor + 1),
            ChangeType::Patch if previous.is_some() => format!("{major}.{minor}.{}", patch + 1),
            _ => format!("{}.0.0", major + 1),
        })
    }

    fn numbers(&self) -> [u64; 4] {
        let mut parts = self.0.split('.').map(|part| part.parse().unwrap_or(0));
        std::array::from_fn(|_| parts.next().unwrap_or(0))
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let text = typed.trim().strip_prefix(['v', 'V']).unwrap_or(typed.trim());
        let is_number = |part: &str| (1..=12).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
        match text.split('.').count() <= 4 && text.split('.').all(is_number) {
            true => Ok(Self(text.to_owned())),
            false => Err(Error::invalid(format!(
                "`{}` is not a version: write one to four numbers with dots between, such as 1.2.0",
                excerpt(typed)
            ))),
        }
    }
}

impl Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.numbers().cmp(&other.numbers())
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_their_numbers() {
        let version = |text: &str| text.parse::<Version>().unwrap();
        assert!(version("1.10") > version("1.9.9") && version("v1.2") == version("1.02.0"));
        assert_eq!(Version::after(Some(&version("1.4.2")), ChangeType::Minor).as_str(), "1.5.0");
        assert!(["", "1..2", "1.2.3.4.5", "../1", "1.0-rc", "+1"].iter().all(|text| text.parse::<Version>().is_err()));
    }
}

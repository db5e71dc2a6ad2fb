//! Who may do what.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::error::{Error, Result};
use super::name::hint;
use super::words::words;

words! {
    #[derive(PartialOrd, Ord)]
    pub enum Role {
        Viewer,
        Auditor,
        Developer,
        Operator,
        #[serde(rename = "release-manager")]
        #[strum(serialize = "release-manager")]
        ReleaseManager,
        Admin,
    }

    /// A group of rights, to which a token can be limited.
    #[derive(PartialOrd, Ord)]
    pub enum TokenScope {
        Read,
        Report,
        Run,
        Edit,
        Release,
        Custody,
        Admin,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Right {
    /// Held by every role.
    #[strum(to_string = "look around")]
    View,
    /// Logs can quote rows of data, so they are not for every viewer.
    #[strum(to_string = "read logs")]
    ReadLogs,
    #[strum(to_string = "read the audit log")]
    ReadAudit,
    #[strum(to_string = "read a warehouse's rows")]
    ReadRows,
    #[strum(to_string = "report lineage or usage")]
    Report,
    #[strum(to_string = "start, stop or pause runs")]
    Run,
    #[strum(to_string = "set overrides")]
    Override,
    #[strum(to_string = "acknowledge notices")]
    Acknowledge,
    #[strum(to_string = "post announcements")]
    Announce,
    #[strum(to_string = "edit definitions")]
    Edit,
    #[strum(to_string = "create or export releases, or change their notes")]
    Release,
    #[strum(to_string = "approve releases")]
    Approve,
    #[strum(to_string = "import or promote releases, or roll them back")]
    Promote,
    #[strum(to_string = "place or lift holds")]
    Hold,
    #[strum(to_string = "approve the destruction of an archive")]
    ApproveDestruction,
    #[strum(to_string = "check or restore archives")]
    OpenArchives,
    #[strum(to_string = "change secrets")]
    SetSecrets,
    #[strum(to_string = "manage users, tokens or ledgers")]
    Administer,
    /// Held by every role, for signing in and out.
    #[strum(to_string = "use their own account")]
    OwnAccount,
}

/// A role in one environment, or in all. It is written `operator@prod`, or `operator`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Assignment {
    pub role: Role,
    pub environment: Option<String>,
}

/// What a token leaves of its owner's rights. An empty list takes nothing away.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Reach {
    pub scopes: Vec<TokenScope>,
    /// Elsewhere it sees what a viewer sees.
    pub environments: Vec<String>,
}

/// Whoever asks for an operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Actor {
    pub name: String,
    /// In every environment.
    pub role: Role,
    /// What has been granted besides, and has not expired.
    pub grants: Vec<Assignment>,
    /// None unless they have come with a token.
    pub reach: Option<Reach>,
}

impl Role {
    /// `protected` says whether the environment concerned is listed as protected.
    pub fn holds(self, right: Right, protected: bool) -> bool {
        match (self, right) {
            (_, Right::Approve) => self == Self::ReleaseManager,
            (_, Right::ApproveDestruction) => self == Self::Auditor,
            (Self::Admin, _) | (_, Right::View | Right::OwnAccount) => true,
            (_, Right::Hold | Right::ReadRows) => self == Self::Auditor,
            (Self::Auditor | Self::Operator, Right::OpenArchives) => true,
            (_, Right::Release) => matches!(self, Self::Developer | Self::ReleaseManager),
            (_, Right::Edit) => self == Self::Developer && !protected,
            (Self::Viewer, _) | (_, Right::Administer) => false,
            (_, Right::ReadLogs) => true,
            (_, Right::ReadAudit) => matches!(self, Self::Auditor | Self::ReleaseManager),
            (Self::Operator, Right::Run | Right::Override | Right::Report)
            | (Self::Operator | Self::ReleaseManager, Right::Acknowledge | Right::Announce | Right::Promote) => true,
            (Self::Developer | Self::Operator, _) => !protected,
            (Self::Auditor | Self::ReleaseManager, _) => false,
        }
    }

    pub fn named(word: &str) -> Result<Self> {
        let known = Self::VARIANTS.iter().map(Self::to_string);
        word.trim().parse().map_err(|_| Error::invalid(format!("unknown role `{word}`{}", hint(word, known))))
    }
}

impl Right {
    /// None for what every scope but `report` has.
    pub fn scope(self) -> Option<TokenScope> {
        Some(match self {
            Self::View => return None,
            Self::ReadLogs | Self::ReadAudit | Self::ReadRows => TokenScope::Read,
            Self::Report => TokenScope::Report,
            Self::Run | Self::Override | Self::Acknowledge | Self::Announce => TokenScope::Run,
            Self::Edit => TokenScope::Edit,
            Self::Release | Self::Approve | Self::Promote => TokenScope::Release,
            Self::Hold | Self::ApproveDestruction | Self::OpenArchives => TokenScope::Custody,
            Self::SetSecrets | Self::Administer | Self::OwnAccount => TokenScope::Admin,
        })
    }
}

impl Reach {
    pub fn has_the_scope_for(&self, right: Right) -> bool {
        let gives = |own: &TokenScope| right.scope().map_or(*own != TokenScope::Report, |needed| *own == needed);
        self.scopes.is_empty() || self.scopes.iter().any(gives)
    }

    pub fn extends_to(&self, right: Right, environment: Option<&str>) -> bool {
        right == Right::View
            || self.environments.is_empty()
            || self.environments.iter().any(|own| Some(own.as_str()) == environment)
    }
}

impl Actor {
    pub fn new(name: impl Into<String>, role: Role) -> Self {
        Self { name: name.into(), role, grants: Vec::new(), reach: None }
    }

    /// With no environment, those that hold in all.
    pub fn roles_in(&self, environment: Option<&str>) -> Vec<Role> {
        let applies = |grant: &&Assignment| grant.environment.is_none() || grant.environment.as_deref() == environment;
        let mut roles: Vec<Role> = self.grants.iter().filter(applies).map(|grant| grant.role).collect();
        roles.extend((roles.is_empty() || self.role != Role::Viewer).then_some(self.role));
        roles.sort();
        roles.dedup();
        roles
    }

    /// By their roles, whatever their token says.
    pub fn holds(&self, right: Right, environment: Option<&str>, protected: bool) -> bool {
        // An admin makes the accounts, so approving as well would be one person doing both.
        let is_barred = matches!(right, Right::Approve | Right::ApproveDestruction)
            && (self.role == Role::Admin || self.grants.iter().any(|grant| grant.role == Role::Admin));
        !is_barred && self.roles_in(environment).into_iter().any(|role| role.holds(right, protected))
    }
}

impl std::str::FromStr for Assignment {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (role, environment) = text.split_once('@').map_or((text, None), |(role, name)| (role, Some(name)));
        Ok(Self { role: Role::named(role)?, environment: environment.map(|name| name.trim().to_owned()) })
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.role)?;
        self.environment.iter().try_for_each(|name| write!(f, "@{name}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holders(right: Right, protected: bool) -> String {
        let roles = Role::VARIANTS.iter().filter(|role| role.holds(right, protected));
        roles.map(Role::to_string).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn protection_takes_rights_from_developers() {
        assert_eq!(holders(Right::Run, false), "developer operator admin");
        assert_eq!(holders(Right::Run, true), "operator admin");
        assert_eq!(holders(Right::Acknowledge, true), "operator release-manager admin");
        assert_eq!(holders(Right::SetSecrets, false), "developer operator admin");
        assert_eq!(holders(Right::SetSecrets, true), "admin");
        assert_eq!(holders(Right::ReadAudit, true), "auditor release-manager admin");
        assert_eq!(holders(Right::Administer, false), "admin");
    }

    #[test]
    fn a_grant_holds_in_its_environment_and_gives_no_admin_an_approval() {
        let with = |role, grant: &str| Actor { grants: vec![grant.parse().unwrap()], ..Actor::new("a", role) };
        let on_call = with(Role::Viewer, "operator@prod");
        let places = [Some("prod"), Some("dev"), None];
        assert_eq!(places.map(|place| on_call.holds(Right::Run, place, true)), [true, false, false]);
        assert!(with(Role::Developer, "release-manager").holds(Right::Approve, Some("prod"), true));
        assert!(!with(Role::Admin, "release-manager").holds(Right::Approve, Some("prod"), true));
        assert!(!with(Role::ReleaseManager, "admin@dev").holds(Right::Approve, Some("prod"), true));
    }
}

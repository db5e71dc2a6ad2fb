//! Who may do what.

use super::state::words;

words! {
    pub enum Role {
        Viewer,
        Auditor,
        Developer,
        Operator,
        ReleaseManager,
        Admin,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Right {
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
    #[strum(to_string = "create releases or change their notes")]
    Release,
    #[strum(to_string = "approve releases")]
    Approve,
    #[strum(to_string = "promote releases or roll them back")]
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
    /// Held by everyone, for signing in and out.
    #[strum(to_string = "use their own account")]
    OwnAccount,
}

impl Role {
    /// `protected` says whether the environment concerned is listed as protected.
    pub fn holds(self, right: Right, protected: bool) -> bool {
        match (self, right) {
            // An admin makes the accounts, so approving as well would be one person doing both.
            (_, Right::Approve) => self == Self::ReleaseManager,
            (_, Right::ApproveDestruction) => self == Self::Auditor,
            (Self::Admin, _) | (_, Right::OwnAccount) => true,
            (_, Right::Hold | Right::ReadRows) => self == Self::Auditor,
            (Self::Auditor | Self::Operator, Right::OpenArchives) => true,
            (_, Right::Release) => matches!(self, Self::Developer | Self::ReleaseManager),
            (Self::Viewer, _) | (_, Right::Administer) => false,
            (_, Right::ReadLogs) => true,
            (_, Right::Acknowledge) => self != Self::Auditor,
            (_, Right::ReadAudit) => matches!(self, Self::Auditor | Self::ReleaseManager),
            (Self::Operator, Right::Run | Right::Override | Right::Report)
            | (Self::Operator | Self::ReleaseManager, Right::Announce | Right::Promote) => true,
            (Self::Developer | Self::Operator, _) => !protected,
            (Self::Auditor | Self::ReleaseManager, _) => false,
        }
    }
}

/// Whoever asks for an operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Actor {
    pub name: String,
    pub role: Role,
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    fn holders(right: Right, protected: bool) -> String {
        let roles = Role::VARIANTS.iter().filter(|role| role.holds(right, protected));
        roles.map(Role::to_string).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn protection_takes_rights_from_developers() {
        assert_eq!(holders(Right::Run, false), "developer operator admin");
        assert_eq!(holders(Right::Run, true), "operator admin");
        assert_eq!(holders(Right::SetSecrets, false), "developer operator admin");
        assert_eq!(holders(Right::SetSecrets, true), "admin");
        assert_eq!(holders(Right::ReadAudit, true), "auditor release-manager admin");
        assert_eq!(holders(Right::Administer, false), "admin");
    }
}

//! Checks that every environment has a database that a definition names.

use super::findings::{Findings, at};
use crate::model::definition::environment::Environment;
use crate::model::name::{hint, quoted_list};
use crate::project::contents::Project;

pub(super) fn check_connection(findings: &mut Findings<'_>, file: &str, key: &str, connection: &str) {
    let project = findings.project;
    let lacking =
        environments(project).filter(|(_, environment)| !environment.connections.databases.contains_key(connection));
    if let names @ [_, ..] = &lacking.map(|(name, _)| name).collect::<Vec<_>>()[..] {
        let hint = hint(connection, project.environments.items[names[0]].connections.databases.keys());
        findings.error(
            at(file, key),
            format!(
                "unknown connection `{connection}`: it is no database under [connections] in {}{hint}",
                quoted_list(names)
            ),
        );
    }
}

pub(super) fn environments(project: &Project) -> impl Iterator<Item = (&String, &Environment)> {
    project.settings.environments.iter().filter_map(|name| project.environments.items.get_key_value(name))
}

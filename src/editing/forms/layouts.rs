//! Which keys the form of each kind of definition has.

use strum::VariantArray;
use toml_edit::{DocumentMut, Item};

use super::field::Input::{self, Choice, Code, Flag, Line, List, Number, Words};
use super::field::{Field, Section};
use crate::editing::keys;
use crate::editing::place::Kind;
use crate::editing::steps::Steps;
use crate::model::definition::target::Mode;
use crate::project::contents::Project;

/// The kinds of job, each with the text that a new one starts from.
pub const TASKS: [(&str, &str); 5] = [
    ("load", "\n[load.from.source]\n\n[load.into]\nmode = \"append\"\n"),
    ("sql", "\n[sql]\n"),
    ("shell", "\n[shell]\n"),
    ("transfer", "\n[transfer]\n"),
    ("purge", "\n[purge]\n"),
];

/// A key, its label, a hint and its input.
type Row = (&'static str, &'static str, &'static str, Input);

struct Layout<'a> {
    project: &'a Project,
    document: &'a DocumentMut,
    sections: Vec<Section>,
}

/// Empty for what has no form.
pub fn sections(project: &Project, kind: Kind, document: &DocumentMut) -> Vec<Section> {
    let mut layout = Layout { project, document, sections: Vec::new() };
    match kind {
        Kind::Job => layout.job(),
        Kind::Batch => layout.batch(),
        Kind::Mart => layout.mart(),
        Kind::Policy => layout.policy(),
        Kind::Calendar => layout.calendar(),
        Kind::Parameters | Kind::Mapping | Kind::Script | Kind::Copybook => {}
    }
    if has_parameters(kind) {
        let parameter =
            |name: String| Field::of(document, vec!["params".to_owned(), name.clone()], (&name, ""), Input::Parameter);
        let fields = layout.names_under(&["params"]).into_iter().filter_map(parameter).collect();
        layout.sections.push(Section { title: "Parameters".to_owned(), fields });
    }
    layout.sections
}

pub fn has_parameters(kind: Kind) -> bool {
    matches!(kind, Kind::Job | Kind::Batch | Kind::Parameters)
}

fn about() -> [Row; 2] {
    [("description", "Description", "", Line), ("owner", "Owner", "", Line)]
}

fn recovery() -> Row {
    ("recovery", "If it fails", "what the operator should do", Line)
}

fn one_of<T: ToString>(options: impl IntoIterator<Item = T>) -> Input {
    Choice(options.into_iter().map(|option| option.to_string()).collect())
}

impl Layout<'_> {
    fn add(&mut self, title: &str, under: &[&str], lines: impl IntoIterator<Item = Row>) {
        let field = |(key, label, hint, input): Row| {
            let key = under.iter().copied().chain(key.split('.')).map(str::to_owned).collect();
            Field::of(self.document, key, (label, hint), input)
        };
        let fields: Vec<Field> = lines.into_iter().filter_map(field).collect();
        self.sections.extend((!fields.is_empty()).then(|| Section { title: title.to_owned(), fields }));
    }

    fn item(&self, key: &[&str]) -> Option<&Item> {
        keys::get(self.document, &Vec::from_iter(key.iter().map(|part| (*part).to_owned())))
    }

    fn names_under(&self, key: &[&str]) -> Vec<String> {
        let table = self.item(key).and_then(Item::as_table_like);
        table.into_iter().flat_map(|table| table.iter().map(|(name, _)| name.to_owned())).collect()
    }

    fn connection(&self) -> Row {
        let first = self.project.environment(self.project.settings.first_environment());
        (
            "connection",
            "Connection",
            "by default warehouse",
            one_of(first.iter().flat_map(|own| own.connections.databases.keys())),
        )
    }

    fn job(&mut self) {
        self.add("The job", &[], about().into_iter().chain([recovery()]));
        let repeatable = ("idempotent", "It is safe to run it twice", "", Flag);
        match TASKS.into_iter().map(|(task, _)| task).find(|task| self.document.contains_key(task)) {
            Some("load") => self.load(),
            Some("sql") => {
                let file = ("file", "Or its file", "such as scripts/refresh.sql", Line);
                self.add(
                    "SQL",
                    &["sql"],
                    [("script", "Script", "a parameter is :name", Code), file, self.connection(), repeatable],
                );
            }
            Some("shell") => {
                let command = ("command", "Command", "a parameter is $name", Code);
                self.add(
                    "Shell",
                    &["shell"],
                    [command, ("secrets", "Secrets", "that it gets as variables", Words), repeatable],
                );
                self.add("Tables", &[], [("reads", "It reads", "", Words), ("writes", "It writes", "", Words)]);
            }
            Some("transfer") => {
                let ends = [("from", "From", "a path, a pattern or a URL", Line), ("to", "To", "", Line)];
                let wrapping = [
                    ("recipients", "Encrypt to", "one key on each line", List),
                    ("compress", "Compress", "", one_of(["gzip", "zstd"])),
                ];
                self.add("Transfer", &["transfer"], ends.into_iter().chain(wrapping));
            }
            Some(_) => {
                self.add("Purge", &["purge"], [("policy", "Policy", "", one_of(self.project.policies.files.keys()))])
            }
            None => {}
        }
        let limits = [
            ("retries", "Retries", "", Number),
            ("timeout", "Timeout", "such as 30m", Number),
            ("pool", "Pool", "", Line),
        ];
        self.add("Running it", &[], limits);
    }

    fn load(&mut self) {
        for name in self.names_under(&["load", "from"]) {
            let (under, has) = (["load", "from", &name], |key| self.item(&["load", "from", &name, key]).is_some());
            let origin = match (has("query"), has("command")) {
                (true, _) => ("query", "Query", "", Code),
                (_, true) => ("command", "Command", "", Code),
                _ => ("file", "File", "a path, a pattern or a URL; it may hold {{ business_date }}", Line),
            };
            self.add(
                &format!("The source {name}"),
                &under,
                [origin, ("columns", "Columns", "a name and a type on each line", List)],
            );
        }
        let query = ("query", "Query", "needed only to filter, join or compute", Code);
        self.add(
            "The rows",
            &["load"],
            [query, ("max_rejects", "Rows that may be rejected", "by default none", Number)],
        );
        if self.item(&["load", "into", "file"]).is_some() {
            self.add("The target", &["load", "into"], [("file", "File", "", Line)]);
        } else if self.item(&["load", "into"]).is_none_or(Item::is_table_like) {
            let mode = ("mode", "Mode", "", one_of(Mode::VARIANTS));
            let key = ("key", "Key", "for a merge, a dimension or a fact", Words);
            self.add("The target", &["load", "into"], [("table", "Table", "", Line), mode, key, self.connection()]);
        }
    }

    fn batch(&mut self) {
        self.add("The batch", &[], about().into_iter().chain([recovery()]));
        let steps = ("steps", "Steps", "one job or batch on each line", Input::Steps);
        self.add("Steps", &[], [steps, ("sequential", "Run them one after the other", "", Flag)]);
        for (index, name) in Steps::of(self.document).names().into_iter().enumerate() {
            let lines = [
                ("after", "After", "", Words),
                ("on_failure", "If it fails", "by default stop", one_of(["stop", "warn"])),
            ];
            self.add(&format!("The step {name}"), &["steps", &index.to_string()], lines);
        }
        self.add(
            "Schedule",
            &["schedule"],
            [
                ("cron", "Cron", "such as 30 2 * * *; empty for no schedule", Line),
                ("timezone", "Time zone", "by default the project's", Line),
                ("calendar", "Only on the working days of", "", one_of(self.project.calendars.files.keys())),
                ("catch_up", "After an outage, run", "by default the latest", one_of(["none", "latest", "all"])),
                ("business_date_offset", "Business date", "in days from the start; -1 is the day before", Number),
            ],
        );
        if self.item(&["trigger", "query"]).is_none() {
            self.add("Trigger", &["trigger"], [("file", "Start when this file appears", "a path or a pattern", Line)]);
        }
    }

    fn mart(&mut self) {
        let name = [("title", "Title", "what the arrival board calls it", Line)];
        self.add("The mart", &[], name.into_iter().chain(about()).chain([("tables", "Tables", "", Words)]));
        let times = if self.item(&["promised_by"]).is_some_and(Item::is_array) { Words } else { Line };
        self.add(
            "The promise",
            &[],
            [
                ("batch", "Loaded by", "", one_of(self.project.batches.files.keys())),
                ("promised_by", "Promised by", "a time such as 07:00, or a delay such as 4h", times),
                ("calendar", "Only on the working days of", "", one_of(self.project.calendars.files.keys())),
                ("support", "Support", "one level on each line, the first to call first", List),
            ],
        );
    }

    fn policy(&mut self) {
        let keep = ("keep", "Keep rows for", "such as 7 years, or forever", Line);
        let rule = [
            ("tables", "Tables", "", Words),
            keep,
            ("date_column", "Counted from the column", "", Line),
            ("reason", "Reason", "", Line),
        ];
        self.add("The policy", &[], rule.into_iter().chain([self.connection()]));
        self.add(
            "Archive before purging",
            &["archive"],
            [
                ("to", "Folders", "one for each copy; empty for no archive", List),
                ("keep", "Keep the archive for", "", Line),
                ("recipients", "Encrypt to", "one key on each line", List),
            ],
        );
    }

    fn calendar(&mut self) {
        self.add(
            "The calendar",
            &[],
            [
                ("description", "Description", "", Line),
                ("working_days", "Working days", "by default mon, tue, wed, thu, fri", Words),
                ("holidays", "Holidays", "one on each line, as 2025-04-18, or *-12-25 for every year", List),
                ("extra_working_days", "Days that are worked all the same", "", List),
            ],
        );
    }
}

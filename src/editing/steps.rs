//! Moves steps within and between batches. A step takes its keys and its comments along.

use schemars::JsonSchema;
use serde::Deserialize;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, RawString, Table, Value};

use super::lists::{self, Entry};
use super::saving::{self, Edit, Saved};
use super::{comments, keys, texts};
use crate::context::Context;
use crate::model::error::{Error, Result};
use crate::model::name::hint;
use crate::model::plan::Plan;
use crate::model::role::Right;
use crate::project::contents::Project;

const STEPS: &str = "steps";
const AFTER: &str = "after";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StepMoveRequest {
    /// The batch that gets it, which may be its own.
    pub to: String,
    /// The step there that it comes before. By default it comes last.
    pub before: Option<String>,
}

/// A batch's steps, each as a table with its comments, however the file writes them.
pub(super) struct Steps(Vec<Table>);

/// It is applied to the batches as they are now, so it overwrites nothing.
pub fn move_step(
    context: &Context,
    from: &str,
    step: &str,
    StepMoveRequest { to, before }: &StepMoveRequest,
) -> Result<Saved> {
    context.require(Right::Edit, None)?;
    let project = context.working()?;
    let files = &project.batches.files;
    let open = |name: &str| {
        let path = files
            .get(name)
            .ok_or_else(|| Error::not_found(format!("unknown batch `{name}`{}", hint(name, files.keys()))))?;
        let opened = texts::open(context, path)?;
        keys::parse(&opened.text).map(|document| (opened, document))
    };
    let ((source, mut left), (target, mut grown)) = (open(from)?, open(to)?);
    let mut steps = Steps::of(&left);
    let (place, mut moved) = steps.take(from, step)?;
    let edit = |opened: texts::Opened, document: &DocumentMut, gone: &[String]| Edit {
        text: Some(comments::keep(&opened.text, &document.to_string(), gone)),
        path: opened.path,
        base: opened.version,
    };
    if from == to {
        let place = if before.as_deref() == Some(step) { place } else { steps.place_before(to, before.as_deref())? };
        steps.0.insert(place, moved);
        steps.put(&mut left);
        return saving::save(context, &[edit(source, &left, &[])], Some(&format!("Move {step} within {from}")));
    }
    if steps.0.is_empty() {
        return Err(Error::invalid(format!("`{step}` is the only step of `{from}`, and a batch needs one")));
    }
    let (mut others, mut notes) = (Steps::of(&grown), steps.bridge(&moved));
    notes.extend(lost_by_tables(&project, (from, to), step));
    let (kept, lost): (Vec<String>, Vec<String>) =
        waits_of(&moved).into_iter().partition(|name| others.names().contains(name));
    if !lost.is_empty() {
        notes.push(format!("{step} no longer waits for {}.", lost.join(" and ")));
        set_waits(&mut moved, kept);
    }
    others.0.insert(others.place_before(to, before.as_deref())?, moved);
    steps.put(&mut left);
    others.put(&mut grown);
    let mut gone = comments::all_in(&grown.to_string());
    for own in comments::all_in(&target.text) {
        gone.iter().position(|comment| *comment == own).map(|place| gone.remove(place));
    }
    let message = format!("Move {step} from {from} to {to}\n\n{}", notes.join("\n"));
    saving::save(context, &[edit(target, &grown, &[]), edit(source, &left, &gone)], Some(&message))
}

/// The waits that come from tables hold only among the jobs of one run.
fn lost_by_tables(project: &Project, (from, to): (&str, &str), step: &str) -> Vec<String> {
    let has_both = |plan: Plan| [from, to].iter().all(|name| plan.nodes.iter().any(|node| node.step.run == *name));
    let stay_together = project.batches.items.keys().filter_map(|name| project.try_plan(name).ok()).any(has_both);
    let Some(plan) = project.try_plan(from).ok().filter(|_| !stay_together) else { return Vec::new() };
    let leaves = |node: usize| plan.lineage(node).any(|holder| plan.nodes[holder].path == step);
    let mut notes = Vec::new();
    for (index, reader) in plan.nodes.iter().enumerate() {
        for need in reader.needs.iter().filter(|need| leaves(need.node) != leaves(index)) {
            let (reader, writer) = (reader.name(), plan.nodes[need.node].name());
            notes.extend(
                need.table.iter().map(|table| format!("{reader} no longer waits for {writer}, which writes {table}.")),
            );
        }
    }
    notes
}

impl Steps {
    pub(super) fn of(document: &DocumentMut) -> Self {
        let of_entry = |Entry { above, value, beside }| {
            let mut table = value.as_inline_table()?.clone().into_table();
            table.decor_mut().set_prefix(heading_space(&above));
            table.decor_mut().set_suffix(beside.map(|comment| format!(" {comment}")).unwrap_or_default());
            Some(table)
        };
        Self(match document.get(STEPS) {
            Some(Item::ArrayOfTables(tables)) => {
                let mut tables: Vec<Table> = tables.iter().cloned().collect();
                if let Some(first) = tables.first_mut() {
                    let own = space_above(first)[preamble(document).len()..].to_owned();
                    first.decor_mut().set_prefix(own);
                }
                tables
            }
            other => other.and_then(Item::as_array).into_iter().flat_map(lists::unpack).filter_map(of_entry).collect(),
        })
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.0.iter().map(name_of).collect()
    }

    /// These, in this order. A name that it does not have yet is that of a job or a batch to run.
    pub(super) fn arrange(&mut self, names: &[String]) {
        for gone in self.names().iter().filter(|name| !names.contains(name)) {
            self.take("", gone).map(|(_, step)| self.bridge(&step)).ok();
        }
        let new = |name: &String| Table::from_iter([("run", name.as_str())]);
        let mut arranged = Vec::new();
        for name in names {
            arranged.push(self.take("", name).map_or_else(|_| new(name), |(_, step)| step));
        }
        self.0 = arranged;
    }

    /// In the way that the file writes them.
    pub(super) fn put(mut self, document: &mut DocumentMut) {
        if let Some(old) = document.get_mut(STEPS).and_then(Item::as_array_mut) {
            let entry = |table: Table| {
                let (mut above, beside) =
                    (comments::within(table.decor().prefix()), comments::within(table.decor().suffix()).pop());
                let values = table.iter().filter_map(|(_, item)| item.as_value());
                above.extend(values.flat_map(|value| comments::within(value.decor().suffix())));
                Entry { above, beside, value: table.into_inline_table().into() }
            };
            let decor = old.decor().clone();
            *old = lists::pack(self.0.into_iter().map(entry).collect(), Some(old));
            *old.decor_mut() = decor;
            return;
        }
        if let Some(first) = self.0.first_mut() {
            let space = format!("{}{}", preamble(document), space_above(first));
            first.decor_mut().set_prefix(space);
        }
        // Tables are written by their positions, and those with the same one in their order.
        let position = document.get(STEPS).and_then(|old| old.as_array_of_tables()?.get(0)?.position());
        let placed = |mut table: Table| {
            table.set_position(position);
            table.iter_mut().filter_map(|(_, item)| item.as_table_mut()).for_each(|inner| inner.set_position(position));
            table
        };
        document[STEPS] = Item::ArrayOfTables(ArrayOfTables::from_iter(self.0.into_iter().map(placed)));
    }

    /// A comment that a blank line sets off from it is not its own.
    fn take(&mut self, batch: &str, name: &str) -> Result<(usize, Table)> {
        let place = self.place_before(batch, Some(name))?;
        let mut step = self.0.remove(place);
        let own = comments::within(Some(&space_above(&step).rsplit("\n\n").next().unwrap_or_default().into()));
        step.decor_mut().set_prefix(heading_space(&own));
        Ok((place, step))
    }

    fn place_before(&self, batch: &str, name: Option<&str>) -> Result<usize> {
        let (Some(name), names) = (name, self.names()) else { return Ok(self.0.len()) };
        let unknown = || Error::not_found(format!("`{batch}` has no step `{name}`{}", hint(name, &names)));
        names.iter().position(|own| own == name).ok_or_else(unknown)
    }

    /// Whatever has waited for a step that has gone waits for what that one did. Says so in words.
    fn bridge(&mut self, gone: &Table) -> Vec<String> {
        let (name, mut notes) = (name_of(gone), Vec::new());
        for step in self.0.iter_mut().filter(|step| waits_of(step).contains(&name)) {
            let mut waits = waits_of(step);
            waits.retain(|other| *other != name);
            let inherited: Vec<String> = waits_of(gone).into_iter().filter(|other| !waits.contains(other)).collect();
            let instead =
                if inherited.is_empty() { String::new() } else { format!(", but for {}", inherited.join(" and ")) };
            notes.push(format!("{} no longer waits for {name}{instead}.", name_of(step)));
            set_waits(step, [waits, inherited].concat());
        }
        notes
    }
}

fn space_above(step: &Table) -> &str {
    step.decor().prefix().map_or(Some("\n"), RawString::as_str).unwrap_or_default()
}

/// The comments above the first step that a blank line sets off from it. They stay at the top.
fn preamble(document: &DocumentMut) -> &str {
    let space = document.get(STEPS).and_then(|steps| steps.as_array_of_tables()?.get(0)).map_or("", space_above);
    space.rfind("\n\n").map_or("", |end| &space[..=end])
}

fn heading_space(comments: &[String]) -> String {
    comments.iter().fold("\n".to_owned(), |space, comment| format!("{space}{comment}\n"))
}

fn name_of(step: &Table) -> String {
    step.get("name").or(step.get("run")).and_then(Item::as_str).unwrap_or_default().to_owned()
}

fn waits_of(step: &Table) -> Vec<String> {
    match step.get(AFTER).and_then(Item::as_value) {
        Some(Value::Array(names)) => names.iter().map(keys::spelled).collect(),
        one => one.map(keys::spelled).into_iter().collect(),
    }
}

fn set_waits(step: &mut Table, names: Vec<String>) {
    match step.get_mut(AFTER).and_then(Item::as_value_mut).filter(|_| !names.is_empty()) {
        Some(old) => {
            let decor = old.decor().clone();
            *old = Array::from_iter(names).into();
            *old.decor_mut() = decor;
        }
        None => drop(step.remove(AFTER)),
    }
}

//! From arguments to an exit status.

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::arguments::{Arguments, Command};
use super::invocation::{Invocation, Verdict};
use super::terminal::note;
use super::{
    accounts, archives, arrivals, audit, backout, ddl, history, import, lineage, monitor, notices, operations,
    parameters, project, purging, rejects, releases, runs, schedules, schema, serve, trace, transfers, usage,
};
use crate::context::Context;
use crate::model::error::{Error, Fault, Result};
use crate::runner;

/// Runs the command that this process's arguments name.
pub fn main() -> ExitCode {
    let Arguments { command, common } = Arguments::parse();
    let call = Invocation(common);
    let status = carry_out(command, &call).unwrap_or_else(|error| {
        if error.is_refusal() {
            note_refusal(&call, &error);
        }
        note(format!("error: {error}"));
        if matches!(error.fault, Fault::Invalid | Fault::NotFound) { Verdict::Wrong } else { Verdict::Failed }
    });
    ExitCode::from(status as u8)
}

/// By the command's name alone, since its arguments can hold anything.
fn note_refusal(call: &Invocation, error: &Error) {
    let matches = Arguments::command().get_matches();
    let names: Vec<&str> =
        std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand()).map(|(name, _)| name).collect();
    if let Ok(context) = call.open().map(|(context, _)| context).or_else(|_| Context::open(call.folder())) {
        context.note_refusal("refusal", &names.join(" "), call.0.env.as_deref(), None, error);
    }
}

fn carry_out(command: Command, call: &Invocation) -> Result<Verdict> {
    if !matches!(command, Command::Runner) {
        let is_server = matches!(command, Command::Serve(_) | Command::Demo { .. });
        let level = if is_server { tracing::Level::INFO } else { tracing::Level::WARN };
        let own = Targets::new().with_default(tracing::Level::WARN).with_target("backroom", level);
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        tracing_subscriber::registry().with(lines).with(own).init();
    }
    match command {
        Command::Demo { dir, no_serve, listen } => serve::demo(call, dir, no_serve, listen),
        Command::Init { dir } => project::init(call, dir),
        Command::Check => project::check(call),
        Command::Serve(arguments) => serve::serve(call, arguments),
        Command::Run(run) => runs::run(call, run),
        Command::Restart(restart) => runs::restart(call, restart),
        Command::Backout(arguments) => backout::backout(call, arguments),
        Command::Rejects(command) => rejects::rejects(call, command),
        Command::Cancel { id } => runs::cancel(call, id),
        Command::Backfill(backfill) => runs::backfill(call, backfill),
        Command::Arrivals { date, mart } => arrivals::arrivals(call, date, mart),
        Command::Release(command) => releases::release(call, command),
        Command::Scorecard { version, mart } => releases::scorecard(call, version, mart),
        Command::Ddl(command) => ddl::ddl(call, command),
        Command::Mart(command) => arrivals::mart(call, command),
        Command::Announcement(command) => arrivals::announcement(call, command),
        Command::CriticalPath(arguments) => monitor::critical_path(call, arguments),
        Command::Estimate(arguments) => monitor::estimate(call, arguments),
        Command::Schedule(command) => schedules::schedule(call, command),
        Command::Notice(command) => notices::notice(call, command),
        Command::Override(command) => parameters::overriding(call, command),
        Command::Job(command) => import::job(call, command),
        Command::History(command) => history::history(call, command),
        Command::Trace(arguments) => trace::trace(call, arguments),
        Command::Lineage(command) => lineage::lineage(call, command),
        Command::Usage(command) => usage::usage(call, command),
        Command::Param(command) => parameters::param(call, command),
        Command::Watermark(command) => parameters::watermark(call, command),
        Command::Secret(command) => parameters::secret(call, command),
        Command::Key(command) => transfers::key(call, command),
        Command::Transfer(command) => transfers::transfer(call, command),
        Command::Inbox(command) => transfers::inbox(call, command),
        Command::Send(arguments) => transfers::send(call, arguments),
        Command::Purge(arguments) => purging::purge(call, arguments),
        Command::Policy(command) => purging::policy(call, command),
        Command::Hold(command) => purging::hold(call, command),
        Command::Archive(command) => archives::archive(call, command),
        Command::Prune { yes } => purging::prune(call, yes),
        Command::User(command) => accounts::user(call, command),
        Command::Token(command) => accounts::token(call, command),
        Command::Grant(command) => accounts::grant(call, command),
        Command::Git(command) => project::git(call, command),
        Command::Audit(command) => audit::audit(call, command),
        Command::Ledger(command) => operations::ledger(call, command),
        Command::Backup(command) => operations::backup(call, command),
        Command::Repository(command) => operations::repository(call, command),
        Command::Doctor => operations::doctor(call),
        Command::Runner => std::process::exit(runner::obey::obey_standard_input().into()),
        Command::Schema { of } => schema::schema(of),
        Command::Completions { shell } => schema::completions(shell),
    }
}

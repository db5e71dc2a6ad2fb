//! Plans a load's query over its sources, and streams its rows with each check's answer beside them.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::DataType;
use datafusion::common::config::ConfigNonZeroUsize;
use datafusion::common::{Column, DataFusionError, TableReference};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::disk_manager::DiskManagerBuilder;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::logical_expr::{Expr, ExprSchemable, lit};
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use futures::TryStreamExt;
use sqlparser::ast::{self, ExprWithAlias};
use tokio::runtime::Runtime;

use super::arithmetic::ExactNumbers;
use super::conform::{self, unmapped_column};
use super::lines;
use super::microseconds::Microseconds;
use super::scan::Table;
use super::source::Source;
use super::spill::ScrambledSpills;
use crate::model::column::{ColumnType, as_text, column_name};
use crate::model::ddl::Columns;
use crate::model::definition::load::{CheckFailure, Load, Unmapped};
use crate::model::definition::target::TableTarget;
use crate::model::error::{Error, Result};
use crate::model::name::hint;
use crate::model::param::Params;
use crate::runner::attempt::Attempt;
use crate::sql::query::{bind, parse_condition, parse_query};
use crate::warehouse::load::stage::DELETED;

const DEFAULT_MEMORY_MB: u32 = 256;
const SPILL_FILES_IN_A_MERGE: usize = 8;
/// The engine recurses once for each term of an expression. Only the part that is used takes memory.
const STACK_BYTES: usize = 256 << 20;

/// What a table's own query calls the load's rows.
pub const ROWS: &str = "rows";

/// Makes the queries of one load.
pub struct Planner<'a> {
    pub load: &'a Load,
    pub sources: &'a [Source],
    pub attempt: &'a Attempt,
    pub params: &'a Params,
    pub is_confidential: bool,
}

pub struct Query {
    /// Its own columns. In each batch they are followed by those whose names start with `backroom_`.
    pub columns: Columns,
    pub has_lines: bool,
    pub is_row_by_row: bool,
    frame: DataFrame,
    stream: Option<SendableRecordBatchStream>,
    runtime: Runtime,
}

struct Engine<'a> {
    planner: &'a Planner<'a>,
    session: SessionContext,
    runtime: Runtime,
}

/// The column that has a check's answer.
pub fn check_column(index: usize) -> String {
    format!("backroom_check_{index}")
}

pub fn with_large_stack<T: Send, E: Send + From<Error>>(work: impl FnOnce() -> Result<T, E> + Send) -> Result<T, E> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.map_err(Error::internal)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

impl Planner<'_> {
    /// The load's rows with the answers of its checks, for a target that takes them as they are.
    pub fn checked(&self, target: Option<&TableTarget>) -> Result<Query> {
        let engine = self.engine()?;
        let (frame, names) = engine.rows()?;
        engine.finish(frame, names, target)
    }

    /// What one of several tables takes from the rows that have passed the checks.
    pub fn part(&self, target: &TableTarget) -> Result<Query> {
        let (engine, load) = (self.engine()?, self.load);
        let (frame, names) = engine.rows()?;
        let passed = load
            .checks
            .iter()
            .enumerate()
            .filter(|(_, check)| check.on_failure != CheckFailure::Warn)
            .map(|(index, _)| column(&check_column(index)));
        let mapped = load.conform.iter().enumerate().filter(|(_, conform)| conform.missing == Unmapped::Reject);
        let accepted =
            passed.chain(mapped.map(|(index, _)| column(&unmapped_column(index)).is_null())).fold(lit(true), Expr::and);
        let rows = frame.filter(accepted)?.select(names.iter().map(|name| column(name)))?;
        let Some(text) = &target.query else { return engine.finish(rows, names, Some(target)) };
        engine.session.deregister_table(ROWS)?;
        engine.session.register_table(ROWS, rows.into_view())?;
        let (frame, names) = named(engine.select(text)?)?;
        engine.finish(frame, names, Some(target))
    }

    /// The one value that a query over the sources gives.
    pub fn value(&self, text: &str) -> Result<Option<String>> {
        let engine = self.engine()?;
        let batches = engine.runtime.block_on(engine.select(text)?.limit(0, Some(2))?.collect())?;
        match &batches.iter().filter(|batch| batch.num_rows() > 0).collect::<Vec<_>>()[..] {
            [one] if (one.num_rows(), one.num_columns()) == (1, 1) => {
                Ok(as_text(one.column(0))?.as_string::<i32>().iter().flatten().next().map(str::to_owned))
            }
            _ => Err(Error::invalid("the query must give one row with one value").quoting_nothing()),
        }
    }

    fn engine(&self) -> Result<Engine<'_>> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()
            .map_err(Error::internal)?;
        Ok(Engine {
            planner: self,
            session: session(self.load, self.sources, self.attempt, self.is_confidential)?,
            runtime,
        })
    }
}

impl Engine<'_> {
    fn select(&self, text: &str) -> Result<DataFrame> {
        let (mut query, state) = (parse_query(text)?, self.session.state());
        bind(&mut query, self.planner.params)?;
        let plan = self
            .runtime
            .block_on(state.statement_to_plan(Statement::Statement(ast::Statement::Query(query).into())))?;
        Ok(DataFrame::new(state, plan))
    }

    /// Conformed, and with each check's answer.
    fn rows(&self) -> Result<(DataFrame, Vec<String>)> {
        let Planner { load, sources, .. } = self.planner;
        let (mut frame, names) = named(match (&load.query, sources) {
            (Some(text), _) => self.select(text)?,
            (None, [only]) => self.runtime.block_on(self.session.table(table_name(only)))?,
            (None, _) => return Err(Error::invalid("a load needs one source, or a `query`")),
        })?;
        for (index, rule) in load.conform.iter().enumerate() {
            let name = &*rule.column;
            if names.iter().all(|own| own != name) {
                return Err(Error::invalid(format!(
                    "`conform` names the column `{name}`, which the load does not have{}",
                    hint(name, &names)
                )));
            }
            let [conformed, unmapped] = conform::expressions(index, rule, &column(name));
            frame = frame.with_column(&unmapped_column(index), unmapped)?.with_column(name, conformed)?;
        }
        let rules = load.checks.iter().enumerate().map(|(index, check)| {
            let rule = self
                .condition(&frame, &check.rule)
                .map_err(|error| error.within(format!("the check `{}`", check.name)))?;
            Ok(rule.alias(check_column(index)))
        });
        let all = frame
            .schema()
            .columns()
            .into_iter()
            .map(|own| Ok(Expr::Column(own)))
            .chain(rules)
            .collect::<Result<Vec<_>>>()?;
        Ok((frame.select(all)?, names))
    }

    fn condition(&self, rows: &DataFrame, text: &str) -> Result<Expr> {
        let mut expr = parse_condition(text)?;
        bind(&mut expr, self.planner.params)?;
        let rule = self
            .session
            .state()
            .create_logical_expr_from_sql_expr(ExprWithAlias { expr, alias: None }, rows.schema())?;
        match rule.get_type(rows.schema())? {
            DataType::Boolean => Ok(rule),
            _ => Err(Error::invalid("its rule must be a condition, which is true or false")),
        }
    }

    fn finish(self, mut frame: DataFrame, names: Vec<String>, target: Option<&TableTarget>) -> Result<Query> {
        if let Some(text) = target.and_then(|target| target.deleted_when.as_ref()) {
            let rule = self.condition(&frame, text).map_err(|error| error.within("`deleted_when`"))?;
            frame = frame.with_column(DELETED, rule.is_true())?;
        }
        let (state, plan) = frame.into_parts();
        let (is_row_by_row, (plan, has_lines)) =
            (lines::is_row_by_row(&plan), lines::numbered(plan, self.planner.sources)?);
        let frame = DataFrame::new(state, plan);

        // Types are final only once the engine has made the operands agree.
        let analysed = frame.clone().into_optimized_plan()?;
        let typed = names.into_iter().zip(analysed.schema().fields()).map(|(name, field)| {
            match ColumnType::of_arrow(field.data_type()) {
                Some(kind) => Ok((name, kind)),
                None => Err(Error::invalid(format!(
                    "the query's column `{name}` is of the type {}, which no table keeps; cast it",
                    field.data_type()
                ))),
            }
        });
        Ok(Query {
            columns: typed.collect::<Result<_>>()?,
            has_lines,
            is_row_by_row,
            frame,
            stream: None,
            runtime: self.runtime,
        })
    }
}

fn column(name: &str) -> Expr {
    Expr::Column(Column::new_unqualified(name))
}

/// With the names that a table gives its columns.
fn named(frame: DataFrame) -> Result<(DataFrame, Vec<String>)> {
    let names = column_names(&frame)?;
    let aliased: Vec<Expr> = frame
        .schema()
        .columns()
        .into_iter()
        .zip(&names)
        .map(|(column, name)| Expr::Column(column).alias(name))
        .collect();
    Ok((frame.select(aliased)?, names))
}

impl Query {
    /// None at the end, when the sources have been let go.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.runtime.block_on(async {
            let mut stream = match self.stream.take() {
                Some(stream) => stream,
                None => self.frame.clone().execute_stream().await?,
            };
            let batch = stream.try_next().await?;
            self.stream = batch.is_some().then_some(stream);
            Ok(batch)
        })
    }
}

pub fn memory_of(load: &Load) -> usize {
    (load.memory_mb.unwrap_or(DEFAULT_MEMORY_MB) as usize) << 20
}

fn session(load: &Load, sources: &[Source], attempt: &Attempt, is_confidential: bool) -> Result<SessionContext> {
    let memory = memory_of(load);
    // Two partitions are the fewest with which the engine will merge-join. Without round robin, rows keep their order.
    let mut config = SessionConfig::new().with_target_partitions(2).with_round_robin_repartition(false);
    let options = config.options_mut();
    options.execution.batch_size = ConfigNonZeroUsize::try_new(rows_in_a_batch(sources, memory))?;
    options.execution.time_zone = Some(attempt.order.timezone.parse()?);
    options.sql_parser.parse_float_as_decimal = true;
    options.execution.sort_spill_reservation_bytes = memory / 32;
    // A hash join is quicker but cannot spill, so it is only for sources that surely fit.
    options.optimizer.prefer_hash_join =
        sources.iter().map(Source::content_bytes).sum::<Option<u64>>().is_some_and(|bytes| bytes < memory as u64 / 32);
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(FairSpillPool::new(memory)))
        .with_temp_file_path(&attempt.workspace.folder);
    let runtime = match is_confidential {
        true => runtime.with_disk_manager_builder(
            DiskManagerBuilder::default()
                .with_temp_file_factory(Arc::new(ScrambledSpills(attempt.workspace.folder.clone()))),
        ),
        false => runtime,
    };
    // Unbounded, one merge of spill files takes all the memory, and starves a sort that starts after it.
    let runtime = runtime.with_max_spill_merge_fan_in(SPILL_FILES_IN_A_MERGE);
    let session = SessionContext::new_with_config_rt(config, runtime.build_arc()?);
    session.add_analyzer_rule(Arc::new(Microseconds));
    session.add_analyzer_rule(Arc::new(ExactNumbers));
    for source in sources {
        let table = Table { source: source.clone(), has_lines: false };
        session.register_table(table_name(source), Arc::new(table))?;
    }
    Ok(session)
}

/// Each operator needs room for a few batches before it can spill, so wide rows come in smaller ones.
fn rows_in_a_batch(sources: &[Source], memory: usize) -> usize {
    let joined_width: usize = sources.iter().map(Source::row_bytes).sum();
    (memory / 256 / joined_width.max(1)).clamp(1, 8192)
}

fn table_name(source: &Source) -> TableReference {
    TableReference::bare(source.name().to_lowercase())
}

fn column_names(frame: &DataFrame) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for (index, field) in frame.schema().fields().iter().enumerate() {
        let name = column_name(field.name());
        if field.name().contains(['(', '.']) || name.is_empty() {
            return Err(Error::invalid(format!(
                "column {} of the query needs a name; give it one with `as`",
                index + 1
            )));
        }
        if name.starts_with("backroom_") {
            return Err(Error::invalid(format!(
                "the load adds a column `{name}` of its own; give the query's another name with `as`"
            )));
        }
        if names.contains(&name) {
            return Err(Error::invalid(format!(
                "the query gives two columns called `{name}`; leave one out, or rename it with `as`"
            )));
        }
        names.push(name);
    }
    Ok(names)
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        if let Some(own) = causes.find_map(|cause| cause.downcast_ref::<Self>()) {
            return own.clone();
        }
        match error.find_root() {
            DataFusionError::ResourcesExhausted(_) => {
                Self::unavailable("the query needs more memory than the load's `memory_mb` allows; raise it")
            }
            root => Self::invalid(root.message().split_whitespace().collect::<Vec<_>>().join(" "))
                .or_discreetly("the message may quote its encrypted data")
                .within("in the query"),
        }
    }
}

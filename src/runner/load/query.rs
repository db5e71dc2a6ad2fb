//! Plans a load's query over its sources, and streams its rows with each check's answer beside them.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::config::ConfigNonZeroUsize;
use datafusion::common::{Column, DataFusionError, TableReference};
use datafusion::execution::disk_manager::DiskManagerBuilder;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::{Expr, ExprSchemable};
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use futures::TryStreamExt;
use sqlparser::ast::{self, ExprWithAlias};
use tokio::runtime::Runtime;

use super::arithmetic::ExactNumbers;
use super::microseconds::Microseconds;
use super::source::Source;
use super::spill::ScrambledSpills;
use crate::model::column::{ColumnType, column_name};
use crate::model::definition::load::{Check, Load};
use crate::model::error::{Error, Result};
use crate::model::param::Params;
use crate::runner::attempt::Attempt;
use crate::sql::query::{bind, parse_condition, parse_query};

const DEFAULT_MEMORY_MB: u32 = 256;
/// The engine recurses once for each term of an expression. Only the part that is used takes memory.
const STACK_BYTES: usize = 256 << 20;

pub struct Query {
    /// The query's own columns. In each batch they are followed by one boolean for each check.
    pub columns: Vec<(String, ColumnType)>,
    frame: DataFrame,
    stream: Option<SendableRecordBatchStream>,
    runtime: Runtime,
}

pub fn with_large_stack<T: Send, E: Send + From<Error>>(work: impl FnOnce() -> Result<T, E> + Send) -> Result<T, E> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.map_err(Error::internal)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

impl Query {
    pub fn plan(
        load: &Load,
        sources: &[Source],
        attempt: &Attempt,
        params: &Params,
        is_confidential: bool,
    ) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()
            .map_err(Error::internal)?;
        let session = session(load, sources, attempt, is_confidential)?;
        let frame = match (&load.query, sources) {
            (Some(text), _) => {
                let mut query = parse_query(text)?;
                bind(&mut query, params)?;
                let state = session.state();
                let plan = runtime
                    .block_on(state.statement_to_plan(Statement::Statement(ast::Statement::Query(query).into())))?;
                DataFrame::new(state, plan)
            }
            (None, [only]) => runtime.block_on(session.table(table_name(only)))?,
            (None, _) => return Err(Error::invalid("a load needs one source, or a `query`")),
        };

        let names = column_names(&frame)?;
        let named =
            frame.schema().columns().into_iter().zip(&names).map(|(column, name)| Expr::Column(column).alias(name));
        let frame = frame.clone().select(named.collect::<Vec<_>>())?;
        let rules = load.checks.iter().enumerate().map(|(index, check)| {
            let rule = rule(&session.state(), &frame, check, params)
                .map_err(|error| error.within(format!("the check `{}`", check.name)))?;
            Ok(rule.alias(format!("backroom_check_{index}")))
        });
        let own = names.iter().map(|name| Ok(Expr::Column(Column::new_unqualified(name))));
        let frame = frame.clone().select(own.chain(rules).collect::<Result<Vec<_>>>()?)?;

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
        Ok(Self { columns: typed.collect::<Result<_>>()?, frame, stream: None, runtime })
    }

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

fn session(load: &Load, sources: &[Source], attempt: &Attempt, is_confidential: bool) -> Result<SessionContext> {
    let memory = (load.memory_mb.unwrap_or(DEFAULT_MEMORY_MB) as usize) << 20;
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
    let session = SessionContext::new_with_config_rt(config, runtime.build_arc()?);
    session.add_analyzer_rule(Arc::new(Microseconds));
    session.add_analyzer_rule(Arc::new(ExactNumbers));
    for source in sources {
        let table = StreamingTable::try_new(source.schema().clone(), vec![Arc::new(source.clone())])?;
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
        if names.contains(&name) {
            return Err(Error::invalid(format!(
                "the query gives two columns called `{name}`; leave one out, or rename it with `as`"
            )));
        }
        names.push(name);
    }
    Ok(names)
}

fn rule(state: &SessionState, rows: &DataFrame, check: &Check, params: &Params) -> Result<Expr> {
    let mut expr = parse_condition(&check.rule)?;
    bind(&mut expr, params)?;
    let rule = state.create_logical_expr_from_sql_expr(ExprWithAlias { expr, alias: None }, rows.schema())?;
    match rule.get_type(rows.schema())? {
        DataType::Boolean => Ok(rule),
        _ => Err(Error::invalid("its rule must be a condition, which is true or false")),
    }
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

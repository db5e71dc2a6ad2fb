//! A source as a table of the query. Each scan tells the reader which columns it uses.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};

use super::source::Source;

#[derive(Debug)]
pub struct Table {
    pub source: Source,
    /// Whether it has a last column that says where each row is.
    pub has_lines: bool,
}

#[derive(Debug)]
struct Scan {
    source: Source,
    used: Vec<usize>,
    schema: SchemaRef,
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        self.source.schema(self.has_lines)
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let used = projection.map_or_else(|| (0..self.schema().fields().len()).collect(), <[usize]>::to_vec);
        let schema = Arc::new(self.schema().project(&used)?);
        let scan = Scan { source: self.source.clone(), used, schema: Arc::clone(&schema) };
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![Arc::new(scan)], None, [], false, limit)?))
    }
}

impl PartitionStream for Scan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = futures::stream::unfold(self.source.start_scan(self.used.clone()), |mut receiver| async move {
            Some((receiver.recv().await?.map_err(|error| DataFusionError::External(error.into())), receiver))
        });
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}

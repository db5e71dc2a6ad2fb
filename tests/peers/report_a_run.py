"""Reports one run with OpenLineage's own client, which takes its settings from the environment."""

from datetime import UTC, datetime

from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import column_lineage_dataset as columns
from openlineage.client.uuid import generate_new_uuid


def main() -> None:
    client, run = OpenLineageClient(), Run(runId=str(generate_new_uuid()))
    amount = columns.InputField(namespace="db", name="orders", field="amount")
    facet = columns.ColumnLineageDatasetFacet(fields={"total": columns.Fields(inputFields=[amount])})
    for state in (RunState.START, RunState.COMPLETE):
        event = RunEvent(
            eventType=state,
            eventTime=datetime.now(UTC).isoformat(),
            run=run,
            job=Job(namespace="python", name="sum_up"),
            inputs=[InputDataset(namespace="db", name="orders")],
            outputs=[OutputDataset(namespace="db", name="totals", facets={"columnLineage": facet})],
        )
        client.emit(event)


main()

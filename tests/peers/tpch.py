"""Prints TPC-H's tables and queries, as DuckDB carries them, with what sqlglot finds of each query."""

import json

import duckdb
import sqlglot
from sqlglot import exp
from sqlglot.lineage import lineage
from sqlglot.optimizer.qualify import qualify

Schema = dict[str, dict[str, str]]


def origins(query: exp.Query, column: str, schema: Schema) -> list[str]:
    nodes = lineage(column, query, schema=schema, dialect="postgres").walk()
    leaves = [node for node in nodes if isinstance(node.source, exp.Table)]
    return sorted({f"{leaf.source.name}.{exp.to_column(leaf.name).name}" for leaf in leaves})


def findings(text: str, schema: Schema) -> dict[str, object]:
    query = qualify(sqlglot.parse_one(text, "postgres"), schema=schema, dialect="postgres", quote_identifiers=False)
    return {
        "sql": text,
        "tables": sorted({table.name for table in query.find_all(exp.Table)} & schema.keys()),
        "columns": [origins(query, column, schema) for column in query.named_selects],
    }


def main() -> None:
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.sql("call dbgen(sf = 0)")
    schema: Schema = {}
    for table, column in database.sql("select table_name, column_name from information_schema.columns").fetchall():
        schema.setdefault(table, {})[column] = "text"
    tables = [sql for (sql,) in database.sql("select sql from duckdb_tables()").fetchall()]
    queries = database.sql("select query from tpch_queries() order by query_nr").fetchall()
    print(json.dumps({"tables": tables, "queries": [findings(text, schema) for (text,) in queries]}))


main()

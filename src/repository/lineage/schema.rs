//! The tables of lineage.

use crate::repository::schema::runs;

diesel::table! {
    lineage_events (id) {
        id -> BigInt,
        environment -> Text,
        hash -> BigInt,
        received_at -> Timestamp,
        sender -> Text,
        content -> Text,
    }
}

diesel::table! {
    lineage_nodes (id) {
        id -> BigInt,
        environment -> Text,
        kind -> Text,
        namespace -> Text,
        name -> Text,
        short_name -> Text,
        is_file -> Bool,
        searched -> Text,
        wiring_id -> Nullable<BigInt>,
        content -> Text,
    }
}

diesel::table! {
    lineage_wirings (id) {
        id -> BigInt,
        environment -> Text,
        content -> Text,
    }
}

diesel::table! {
    lineage_runs (id) {
        id -> BigInt,
        environment -> Text,
        job_id -> BigInt,
        heard_at -> Timestamp,
        is_settled -> Bool,
        wiring_id -> Nullable<BigInt>,
        content -> Text,
    }
}

diesel::table! {
    lineage_ties (id) {
        id -> BigInt,
        dataset_id -> BigInt,
        is_output -> Bool,
        job_id -> BigInt,
        first_at -> Timestamp,
        last_at -> Timestamp,
        wiring_id -> BigInt,
    }
}

diesel::table! {
    lineage_uses (run_id, dataset_id, is_output) {
        run_id -> BigInt,
        dataset_id -> BigInt,
        is_output -> Bool,
        at -> Timestamp,
        counts_at -> Timestamp,
        is_replaced -> Bool,
        rows_written -> Nullable<BigInt>,
    }
}

diesel::table! {
    lineage_progress (event_id) {
        event_id -> BigInt,
    }
}

diesel::allow_tables_to_appear_in_same_query!(lineage_nodes, lineage_wirings);
diesel::allow_tables_to_appear_in_same_query!(lineage_uses, runs);

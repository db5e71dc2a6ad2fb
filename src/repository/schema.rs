//! The tables, in types that both databases have.

diesel::table! {
    identity (id) {
        id -> Text,
        standstill -> Nullable<Text>,
    }
}

diesel::table! {
    blobs (sha256) {
        sha256 -> Text,
        content -> Binary,
    }
}

diesel::table! {
    snapshots (id) {
        id -> Text,
        manifest -> Text,
        created_at -> Timestamp,
    }
}

diesel::table! {
    runs (id) {
        id -> BigInt,
        root_id -> BigInt,
        parent_id -> Nullable<BigInt>,
        path -> Text,
        position -> Integer,
        name -> Text,
        definition -> Text,
        kind -> Text,
        environment -> Text,
        business_date -> Date,
        state -> Text,
        snapshot_id -> Text,
        started_by -> Text,
        nonce -> Text,
        params -> Text,
        outputs -> Text,
        note -> Nullable<Text>,
        error -> Nullable<Text>,
        waived -> Bool,
        cancelled_by -> Nullable<Text>,
        attempts -> Integer,
        failures -> Integer,
        not_before -> Nullable<Timestamp>,
        rows_read -> BigInt,
        rows_written -> BigInt,
        rows_rejected -> BigInt,
        queued_at -> Timestamp,
        started_at -> Nullable<Timestamp>,
        finished_at -> Nullable<Timestamp>,
        overrides -> Text,
        wait -> Text,
        fate -> Text,
    }
}

diesel::table! {
    leases (run_id) {
        run_id -> BigInt,
        request -> Text,
        holder -> Nullable<Text>,
        epoch -> BigInt,
        held_until -> Nullable<Timestamp>,
        has_turn -> Bool,
        is_backfill -> Bool,
    }
}

diesel::table! {
    attempts (run_id, number) {
        run_id -> BigInt,
        number -> Integer,
        root_id -> BigInt,
        state -> Text,
        environment -> Text,
        pool -> Text,
        sole_writer_of -> Nullable<Text>,
        executor -> Text,
        snapshot_id -> Text,
        host -> Nullable<Text>,
        pid -> Nullable<BigInt>,
        started_at -> Timestamp,
        finished_at -> Nullable<Timestamp>,
        rows_read -> BigInt,
        rows_written -> BigInt,
        rows_rejected -> BigInt,
        bytes_read -> BigInt,
        cpu_ms -> BigInt,
        peak_memory_bytes -> BigInt,
        bytes_to_read -> BigInt,
        io_read_bytes -> BigInt,
        io_written_bytes -> BigInt,
        lock_wait_ms -> BigInt,
        reading_ms -> BigInt,
        slot_wait_ms -> BigInt,
        error -> Nullable<Text>,
        last_report -> BigInt,
    }
}

diesel::table! {
    logs (id) {
        id -> BigInt,
        run_id -> BigInt,
        root_id -> BigInt,
        attempt -> Integer,
        at -> Timestamp,
        stream -> Text,
        text -> Text,
    }
}

diesel::table! {
    sources (run_id, position) {
        run_id -> BigInt,
        position -> Integer,
        source -> Text,
        name -> Text,
        sha256 -> Text,
        stored_sha256 -> Nullable<Text>,
        bytes -> BigInt,
        rows_read -> BigInt,
        rows_rejected -> BigInt,
    }
}

diesel::table! {
    table_uses (run_id, table_name, written) {
        run_id -> BigInt,
        table_name -> Text,
        written -> Bool,
        connection -> Nullable<Text>,
        changes -> Text,
    }
}

diesel::table! {
    ledger_marks (location) {
        location -> Text,
        last_commit -> Nullable<BigInt>,
        accepted_through -> BigInt,
    }
}

diesel::table! {
    overrides (environment, kind, name) {
        environment -> Text,
        kind -> Text,
        name -> Text,
        value -> Text,
        reason -> Nullable<Text>,
        set_by -> Text,
        set_at -> Timestamp,
        expires_at -> Nullable<Timestamp>,
    }
}

diesel::table! {
    adoptions (environment) {
        environment -> Text,
        snapshot_id -> Nullable<Text>,
        problem -> Nullable<Text>,
        version -> Nullable<Text>,
    }
}

diesel::table! {
    servers (id) {
        id -> Text,
        started_at -> Timestamp,
        good_until -> Timestamp,
        content -> Text,
    }
}

diesel::table! {
    schedules (environment, name) {
        environment -> Text,
        name -> Text,
        rule -> Text,
        rule_since -> Timestamp,
        through -> Timestamp,
        pause -> Text,
        resumed_at -> Nullable<Timestamp>,
        watched_at -> Nullable<Timestamp>,
        problem -> Nullable<Text>,
    }
}

diesel::table! {
    slots (id) {
        id -> BigInt,
        environment -> Text,
        name -> Text,
        at -> Timestamp,
        last_at -> Timestamp,
        count -> BigInt,
        business_date -> Date,
        run_id -> Nullable<BigInt>,
        skipped -> Nullable<Text>,
    }
}

diesel::table! {
    signals (environment, consumer, identity) {
        environment -> Text,
        consumer -> Text,
        identity -> Text,
        run_id -> BigInt,
        at -> Timestamp,
    }
}

diesel::table! {
    notices (id) {
        id -> BigInt,
        environment -> Text,
        root_id -> Nullable<BigInt>,
        promise -> Nullable<Text>,
        subject -> Text,
        content -> Text,
        acknowledged_by -> Nullable<Text>,
        acknowledged_at -> Nullable<Timestamp>,
    }
}

diesel::table! {
    deliveries (id) {
        id -> BigInt,
        notice_id -> BigInt,
        environment -> Text,
        route -> Text,
        purpose -> Text,
        level -> Nullable<Text>,
        escalation -> Bool,
        state -> Text,
        due_at -> Timestamp,
        tries -> Integer,
        reached -> Text,
        remark -> Nullable<Text>,
    }
}

diesel::table! {
    cursors (consumer) {
        consumer -> Text,
        event_id -> BigInt,
    }
}

diesel::table! {
    secrets (environment, name) {
        environment -> Text,
        name -> Text,
        ciphertext -> Text,
        set_by -> Text,
        set_at -> Timestamp,
    }
}

diesel::table! {
    users (name) {
        name -> Text,
        role -> Text,
        email -> Nullable<Text>,
        password_hash -> Nullable<Text>,
        created_by -> Text,
        created_at -> Timestamp,
        git_emails -> Text,
        subject -> Nullable<Text>,
        is_disabled -> Bool,
    }
}

diesel::table! {
    grants (id) {
        id -> BigInt,
        user_name -> Text,
        role -> Text,
        environment -> Nullable<Text>,
        reason -> Nullable<Text>,
        granted_by -> Text,
        granted_at -> Timestamp,
        expires_at -> Nullable<Timestamp>,
    }
}

diesel::table! {
    sign_in_tries (id) {
        id -> BigInt,
        account -> Text,
        network -> Text,
        at -> Timestamp,
    }
}

diesel::table! {
    credentials (hash) {
        hash -> Text,
        kind -> Text,
        user_name -> Nullable<Text>,
        created_at -> Timestamp,
        expires_at -> Nullable<Timestamp>,
        scope -> Nullable<Text>,
    }
}

diesel::table! {
    events (id) {
        id -> BigInt,
        at -> Timestamp,
        kind -> Text,
        payload -> Text,
    }
}

diesel::table! {
    audit (id) {
        id -> BigInt,
        at -> Timestamp,
        actor -> Text,
        action -> Text,
        object -> Text,
        environment -> Nullable<Text>,
        detail -> Text,
        previous_hash -> Text,
        hash -> Text,
    }
}

diesel::table! {
    loads (run_id, table_name) {
        run_id -> BigInt,
        table_name -> Text,
        environment -> Text,
        business_date -> Date,
        asked_at -> Timestamp,
        at -> Timestamp,
        is_first -> Bool,
    }
}

diesel::table! {
    freshness (environment, table_name) {
        environment -> Text,
        table_name -> Text,
        business_date -> Date,
        asked_at -> Timestamp,
        at -> Timestamp,
    }
}

diesel::table! {
    promises (environment, mart, business_date, part) {
        environment -> Text,
        mart -> Text,
        business_date -> Date,
        part -> BigInt,
        listed_at -> Timestamp,
        promised_at -> Nullable<Timestamp>,
        arrived_at -> Nullable<Timestamp>,
        kept -> Nullable<Bool>,
        told -> Text,
        forecasts -> Text,
    }
}

diesel::table! {
    announcements (id) {
        id -> BigInt,
        environment -> Text,
        mart -> Nullable<Text>,
        text -> Text,
        posted_by -> Text,
        posted_at -> Timestamp,
        expires_at -> Timestamp,
    }
}

diesel::table! {
    subscriptions (environment, mart, user_name) {
        environment -> Text,
        mart -> Text,
        user_name -> Text,
        only_delays -> Bool,
    }
}

diesel::table! {
    alarms (subject) {
        subject -> Text,
        text -> Text,
    }
}

diesel::allow_tables_to_appear_in_same_query!(attempts, leases);
diesel::allow_columns_to_appear_in_same_group_by_clause!(promises::mart, promises::kept);
diesel::allow_tables_to_appear_in_same_query!(logs, runs);
diesel::allow_columns_to_appear_in_same_group_by_clause!(runs::business_date, runs::definition, runs::state);
diesel::allow_tables_to_appear_in_same_query!(leases, runs);

diesel::table! {
    releases (version) {
        version -> Text,
        tag -> Text,
        commit_id -> Text,
        snapshot_id -> Text,
        change_type -> Text,
        change_requests -> Text,
        commits -> Text,
        parents -> Text,
        notes -> Text,
        created_by -> Text,
        created_at -> Timestamp,
        modified_at -> Timestamp,
        loads -> Text,
        origin -> Nullable<Text>,
    }
}

diesel::table! {
    approvals (id) {
        id -> BigInt,
        version -> Text,
        environment -> Text,
        binding -> Text,
        approver -> Text,
        issued_by -> Text,
        git_emails -> Text,
        at -> Timestamp,
    }
}

diesel::table! {
    rehearsals (version, environment) {
        version -> Text,
        environment -> Text,
        content -> Text,
    }
}

diesel::table! {
    moves (id) {
        id -> BigInt,
        environment -> Text,
        kind -> Text,
        state -> Text,
        version -> Nullable<Text>,
        previous -> Nullable<Text>,
        actor -> Text,
        started_at -> Timestamp,
        finished_at -> Nullable<Timestamp>,
        alive_until -> Timestamp,
        details -> Text,
        document -> Nullable<Text>,
        markdown -> Nullable<Text>,
        warehouses -> Nullable<Text>,
    }
}

diesel::table! {
    transfers (id) {
        id -> BigInt,
        environment -> Text,
        run_id -> Nullable<BigInt>,
        position -> Integer,
        inbox -> Nullable<Text>,
        carrier -> Text,
        state -> Text,
        to_name -> Text,
        to_sha256 -> Nullable<Text>,
        from_sha256 -> Nullable<Text>,
        searched -> Text,
        started_at -> Timestamp,
        heard_at -> Timestamp,
        content -> Text,
    }
}

diesel::table! {
    assays (run_id) {
        run_id -> BigInt,
        assay -> Text,
        reversal -> Text,
    }
}

diesel::table! {
    corrections (id) {
        id -> BigInt,
        environment -> Text,
        job -> Text,
        business_date -> Date,
        run_id -> BigInt,
        file -> Text, line -> BigInt,
        sealed -> Text,
        made_by -> Text,
        made_at -> Timestamp,
        withdrawn_by -> Nullable<Text>,
    }
}

diesel::table! {
    receipts (run_id) {
        run_id -> BigInt,
        environment -> Text,
        policy -> Nullable<Text>,
        at -> Timestamp,
        content -> Text,
    }
}

diesel::table! {
    archives (id) {
        id -> BigInt,
        environment -> Text,
        run_id -> BigInt,
        table_name -> Text,
        first_date -> Nullable<Date>,
        last_date -> Nullable<Date>,
        sha256 -> Text,
        searched -> Text,
        created_at -> Timestamp,
        content -> Text,
        successor -> Nullable<BigInt>,
        approved_by -> Nullable<Text>,
        destroyed_at -> Nullable<Timestamp>,
    }
}

diesel::table! {
    archive_batches (batch_id, archive_id) {
        batch_id -> BigInt,
        archive_id -> BigInt,
    }
}

diesel::table! {
    archive_copies (id) {
        id -> BigInt,
        archive_id -> BigInt,
        path -> Text,
        checked_at -> Timestamp,
        problem -> Nullable<Text>,
    }
}

diesel::table! {
    archive_events (id) {
        id -> BigInt,
        archive_id -> BigInt,
        at -> Timestamp,
        actor -> Text,
        kind -> Text,
        detail -> Text,
    }
}

diesel::table! {
    holds (id) {
        id -> BigInt,
        environment -> Text,
        name -> Text,
        connection -> Text,
        table_name -> Text,
        row_condition -> Nullable<Text>,
        reason -> Text,
        placed_by -> Text,
        placed_at -> Timestamp,
        lifted_by -> Nullable<Text>,
        lifted_at -> Nullable<Timestamp>,
    }
}

diesel::allow_tables_to_appear_in_same_query!(archives, archive_batches, archive_copies);
diesel::allow_tables_to_appear_in_same_query!(runs, table_uses);
diesel::allow_tables_to_appear_in_same_query!(runs, sources);
diesel::allow_tables_to_appear_in_same_query!(moves, releases);
diesel::allow_tables_to_appear_in_same_query!(deliveries, notices);

diesel::table! {
    audit_head (id) {
        id -> BigInt,
        hash -> Text,
    }
}

//! The tables of usage.

diesel::table! {
    usage_warehouses (environment, connection) {
        environment -> Text,
        connection -> Text,
        content -> Text,
    }
}

diesel::table! {
    usage_statements (slot, hash) {
        slot -> BigInt,
        hash -> BigInt,
        times -> BigInt,
        import -> BigInt,
        tally -> BigInt,
    }
}

diesel::table! {
    usage_days (id) {
        id -> BigInt,
        warehouse -> BigInt,
        measure -> Text,
        name -> Text,
        day -> Date,
        amount -> BigInt,
        first_at -> Timestamp,
        last_at -> Timestamp,
        hours -> Text,
    }
}

diesel::table! {
    usage_readers (id) {
        id -> BigInt,
        warehouse -> BigInt,
        name -> Text,
        reader -> Text,
        amount -> BigInt,
        first_at -> Timestamp,
        last_at -> Timestamp,
        #[sql_name = "columns"]
        columns_read -> Text,
    }
}

diesel::table! {
    usage_unparsed (id) {
        id -> BigInt,
        warehouse -> BigInt,
        statement -> Text,
        amount -> BigInt,
        first_at -> Timestamp,
        last_at -> Timestamp,
    }
}

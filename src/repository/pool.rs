//! Opens the repository, and lends out connections for reading and for writing.

use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use diesel::connection::{AnsiTransactionManager, SimpleConnection, TransactionManager};
use diesel::r2d2::{ManageConnection, NopErrorHandler, Pool, PooledConnection, R2D2Connection};

use super::backend::{AnyConnection, connect, on_either};
use super::db::Db;
use crate::crypto::digest::nonce;
use crate::files::impersonation::regain;
use crate::model::connection::Address;
use crate::model::error::{Error, Result};

/// Any number will do, as long as every writer uses it.
const WRITERS_LOCK: i64 = 0x6261_636b_726f_6f6d;
/// One for each of a server's handlers, and some for its own work: those that wait for one are not served in turn.
const MOST_CONNECTIONS: u32 = 20;
/// A connection that has answered this lately is lent without a ping, which would double the round trips of a page.
const TRUSTED_FOR: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Repository {
    pool: Pool<Connector>,
    /// SQLite makes waiting writers sleep and try again, so this process's own writers queue here instead.
    turn: Arc<Mutex<()>>,
    pub address: Address,
}

struct Connector {
    address: Address,
    /// Made up front, so that a repository that cannot be reached is reported at once.
    first: Mutex<Option<AnyConnection>>,
}

struct Pooled {
    connection: AnyConnection,
    answered_at: Option<Instant>,
}

impl Repository {
    pub fn open(address: &Address) -> Result<Self> {
        let connector = Connector { address: address.clone(), first: Mutex::new(Some(connect(address)?)) };
        let pool = Pool::builder()
            .max_size(MOST_CONNECTIONS)
            .min_idle(Some(0))
            .connection_timeout(Duration::from_secs(15))
            .error_handler(Box::new(NopErrorHandler))
            .build_unchecked(connector);
        let repository = Self { pool, turn: Arc::default(), address: address.clone() };
        if !repository.read(|db| db.is_current())? {
            repository.write(|db| db.migrate(&nonce()))?;
        }
        Ok(repository)
    }

    pub fn read<T>(&self, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        let (_own_rights, mut lent) = (regain(), self.lend()?);
        let answer = work(&mut Db { connection: &mut lent.connection, now: None })?;
        lent.answered_at = Some(Instant::now());
        Ok(answer)
    }

    /// One transaction, in the writers' turn. It is on disk when this returns.
    pub fn write<T>(&self, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        let _own_rights = regain();
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        in_turn(&mut self.lend()?.connection, work)
    }

    /// Sees nothing that commits meanwhile, and holds up no writer.
    pub fn read_at_one_moment<T>(&self, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        let (_own_rights, connection) = (regain(), &mut self.lend()?.connection);
        let begin = match connection {
            AnyConnection::Sqlite(_) => "BEGIN",
            AnyConnection::Postgres(_) => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        };
        on_either!(connection, |inner| AnsiTransactionManager::begin_transaction_sql(inner, begin))?;
        to_the_commit(connection, work)
    }

    /// A write in which references are not checked row by row, so that whole tables can go and come in any order.
    pub fn rewrite<T>(&self, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        let (_own_rights, mut connection) = (regain(), connect(&self.address)?);
        if let AnyConnection::Sqlite(sqlite) = &mut connection {
            sqlite.batch_execute("PRAGMA foreign_keys = OFF; PRAGMA cache_size = -200000")?;
        }
        in_turn(&mut connection, work)
    }

    /// Writes a sign of life now and then while the work goes on. A repository that is away is the work's to report.
    pub fn keeping_alive<T>(
        &self,
        every: Duration,
        sign: impl Fn(&mut Db<'_>) -> Result<()> + Send,
        work: impl FnOnce() -> T,
    ) -> T {
        let (busy, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(every) == Err(mpsc::RecvTimeoutError::Timeout) {
                    let _ = self.write(&sign);
                }
            });
            let _until_the_end = busy;
            work()
        })
    }

    fn lend(&self) -> Result<PooledConnection<Connector>> {
        self.pool.get().map_err(|error| Error::unavailable(format!("the repository does not answer: {error}")))
    }
}

fn in_turn<T>(connection: &mut AnyConnection, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
    match connection {
        AnyConnection::Sqlite(sqlite) => AnsiTransactionManager::begin_transaction_sql(sqlite, "BEGIN IMMEDIATE")?,
        AnyConnection::Postgres(postgres) => {
            AnsiTransactionManager::begin_transaction(postgres)?;
            postgres.batch_execute(&format!("SELECT pg_advisory_xact_lock({WRITERS_LOCK})"))?;
        }
    }
    to_the_commit(connection, work)
}

fn to_the_commit<T>(connection: &mut AnyConnection, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
    let outcome = work(&mut Db { connection, now: None });
    match outcome {
        Ok(_) => on_either!(connection, |inner| AnsiTransactionManager::commit_transaction(inner))?,
        // If this fails too, the pool drops the connection, which rolls back.
        Err(_) => drop(on_either!(connection, |inner| AnsiTransactionManager::rollback_transaction(inner))),
    }
    outcome
}

impl ManageConnection for Connector {
    type Connection = Pooled;
    type Error = Error;

    fn connect(&self) -> Result<Pooled> {
        let first = self.first.lock().unwrap_or_else(PoisonError::into_inner).take();
        Ok(Pooled { connection: first.map_or_else(|| connect(&self.address), Ok)?, answered_at: None })
    }

    fn is_valid(&self, Pooled { connection, answered_at }: &mut Pooled) -> Result<()> {
        if answered_at.take().is_some_and(|at| at.elapsed() < TRUSTED_FOR) {
            return Ok(());
        }
        Ok(on_either!(connection, |inner| inner.ping())?)
    }

    fn has_broken(&self, Pooled { connection, .. }: &mut Pooled) -> bool {
        std::thread::panicking() || on_either!(connection, |inner| inner.is_broken())
    }
}

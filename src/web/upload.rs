//! Hands a request's body to its handler as it arrives, so that no more than a few pieces of it are ever held.

use std::io::{self, Read};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use actix_web::rt::time::timeout;
use actix_web::web;
use bytes::{Buf, Bytes};
use futures::StreamExt;
use tokio::sync::mpsc;

use crate::files::store::operations::Stream;
use crate::model::error::{Error, Result};

const PIECES_AHEAD: usize = 16;
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// A client that is still sending would otherwise see a broken connection, and not the refusal.
const LINGER: Duration = Duration::from_secs(10);

/// It can be taken once.
#[derive(Clone, Default)]
pub struct Incoming(Arc<Mutex<Option<Stream>>>);

/// Only a piece that is None is the body's end.
struct Pieces {
    receiver: mpsc::Receiver<Option<Bytes>>,
    current: Option<Bytes>,
}

impl Incoming {
    pub fn of(mut payload: web::Payload) -> Self {
        let (sender, receiver) = mpsc::channel(PIECES_AHEAD);
        actix_web::rt::spawn(async move {
            while let Ok(Ok(piece)) = timeout(LONGEST_SILENCE, payload.next()).await.map(Option::transpose) {
                let is_last = piece.is_none();
                if sender.send(piece).await.is_err() && !is_last {
                    let _ = timeout(LINGER, async { while let Some(Ok(_)) = payload.next().await {} }).await;
                    return;
                }
                if is_last {
                    return;
                }
            }
        });
        Self(Arc::new(Mutex::new(Some(Box::new(Pieces { receiver, current: Some(Bytes::new()) })))))
    }

    pub fn take(&self) -> Result<Stream> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
            .ok_or_else(|| Error::internal("this route gets no stream"))
    }
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.as_ref().is_some_and(Bytes::is_empty) {
            self.current = self
                .receiver
                .blocking_recv()
                .ok_or_else(|| io::Error::other(Error::invalid("the upload broke off before its end")))?;
        }
        self.current.as_mut().map_or(Ok(0), |piece| piece.reader().read(buffer))
    }
}

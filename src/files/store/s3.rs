//! S3. A large file goes up in parts, and a small object beside it holds the upload's ID, so that it can go on later.

use std::io::{self, Write};
use std::sync::Arc;

use chrono::{DateTime, SubsecRound, Utc};
use rusty_s3::actions::{CreateMultipartUpload, ListObjectsV2, ListParts};

use super::operations::{Entry, Sink, Store, Stream, join};
use super::s3_client::{Client, element};
use super::server::Server;
use super::web_client::{entry_of, stream_of, text_of};
use crate::model::error::{Error, Result};
use crate::model::secret::url_encoded_path;

const FIRST_PART_BYTES: usize = 8 << 20;
/// An object has at most 10,000 parts, so they double in size this often.
const PARTS_OF_ONE_SIZE: usize = 1000;
/// One request copies at most 5 GiB.
const COPIED_PART_BYTES: u64 = 1 << 30;
const BOOKMARK: &str = ".upload.part";

pub struct S3(Arc<Client>);

struct Multipart {
    client: Arc<Client>,
    key: String,
    id: Option<String>,
    /// Of the parts that have been sent.
    tags: Vec<String>,
    pending: Vec<u8>,
}

impl S3 {
    pub fn new(server: &Server) -> Result<Self> {
        Client::new(server).map(Self)
    }

    fn upload_to(&self, key: &str) -> Result<Multipart> {
        Ok(Multipart {
            client: Arc::clone(&self.0),
            key: checked(key)?.to_owned(),
            id: None,
            tags: Vec::new(),
            pending: Vec::new(),
        })
    }

    fn bookmarked(&self, key: &str) -> Result<Option<String>> {
        let Client { bucket, credentials, .. } = &*self.0;
        self.0
            .find(bucket.get_object(credentials.as_ref(), &format!("{key}{BOOKMARK}")), &[], None)?
            .map(text_of)
            .transpose()
    }

    /// The upload as far as it has come without a gap, and its size.
    fn interrupted(&self, key: &str) -> Result<(Multipart, u64)> {
        let Client { bucket, credentials, .. } = &*self.0;
        let (mut upload, mut bytes) = (Multipart { id: self.bookmarked(key)?, ..self.upload_to(key)? }, 0);
        while let Some(id) = &upload.id {
            let mut listing = bucket.list_parts(credentials.as_ref(), key, id);
            listing.set_part_number_marker(upload.tags.len() as u16);
            let Some(answer) = self.0.find(listing, &[], None)? else { break };
            let before = upload.tags.len();
            for part in ListParts::parse_response(&text_of(answer)?).map_err(unreadable)?.parts {
                if usize::from(part.number) == upload.tags.len() + 1 && part.size == upload.part_bytes() as u64 {
                    bytes += part.size;
                    upload.tags.push(part.etag.replace('"', ""));
                }
            }
            if upload.tags.len() == before {
                break;
            }
        }
        Ok((upload, bytes))
    }
}

impl Store for S3 {
    fn list(&mut self, folder: &str, pattern: &str) -> Result<Vec<(String, Entry)>> {
        let (folder, mut entries, mut next) = (join(folder, ""), Vec::new(), None);
        let prefix = format!("{folder}{}", pattern.split(['*', '?']).next().unwrap_or_default());
        loop {
            let mut listing = self.0.bucket.list_objects_v2(self.0.credentials.as_ref());
            listing.with_prefix(&prefix);
            listing.with_delimiter("/");
            next.into_iter().for_each(|token: String| listing.with_continuation_token(token));
            let page = ListObjectsV2::parse_response(&self.0.send(listing, &[], None)?.0).map_err(unreadable)?;
            let files = page.contents.into_iter().map(|object| {
                // To the second, which is all that a HEAD gives.
                let modified = object
                    .last_modified
                    .and_then(|time| time.parse::<DateTime<Utc>>().ok())
                    .map(|time| time.trunc_subsecs(0).into());
                (
                    object.key,
                    Entry {
                        is_folder: false,
                        bytes: object.size,
                        modified,
                        tag: object.etag.map(|tag| tag.replace('"', "")),
                    },
                )
            });
            let folders = page
                .common_prefixes
                .into_iter()
                .map(|common| (common.prefix.trim_end_matches('/').to_owned(), Entry::folder()));
            entries.extend(
                files.chain(folders).filter_map(|(key, entry)| Some((key.strip_prefix(&folder)?.to_owned(), entry))),
            );
            next = page.next_continuation_token;
            if next.is_none() {
                return Ok(entries);
            }
        }
    }

    fn entry(&mut self, path: &str) -> Result<Option<Entry>> {
        Ok(self
            .0
            .find(self.0.bucket.head_object(self.0.credentials.as_ref(), checked(path)?), &[], None)?
            .as_ref()
            .map(entry_of))
    }

    fn open(&mut self, path: &str, offset: u64) -> Result<Stream> {
        let range = Vec::from_iter((offset > 0).then(|| ("range", format!("bytes={offset}-"))));
        let answer =
            self.0.find(self.0.bucket.get_object(self.0.credentials.as_ref(), checked(path)?), &range, None)?;
        stream_of(answer.ok_or_else(|| Error::unavailable("it does not exist"))?, offset)
    }

    fn create(&mut self, path: &str, offset: u64) -> Result<Box<dyn Sink>> {
        match self.interrupted(path)? {
            (upload, bytes) if offset > 0 && offset == bytes => Ok(Box::new(upload)),
            _ if offset > 0 => Err(Error::conflict("another run is writing it")),
            (earlier, _) => earlier.abandon().and_then(|()| Ok(Box::new(self.upload_to(path)?) as _)),
        }
    }

    fn written(&mut self, path: &str) -> Result<u64> {
        Ok(self.interrupted(path)?.1)
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        let bytes =
            self.entry(from)?.and_then(|entry| entry.bytes).ok_or_else(|| Error::unavailable("it does not exist"))?;
        let Client { bucket, credentials, .. } = &*self.0;
        let original = ("x-amz-copy-source", url_encoded_path(&format!("/{}/{from}", bucket.name())));
        if bytes <= FIRST_PART_BYTES as u64 {
            self.0.send(bucket.put_object(credentials.as_ref(), checked(to)?), &[original], Some(&[]))?;
        } else {
            let mut copy = self.upload_to(to)?;
            let copied = (0..bytes).step_by(COPIED_PART_BYTES as usize).try_for_each(|start| {
                let range = format!("bytes={start}-{}", bytes.min(start + COPIED_PART_BYTES) - 1);
                copy.send_part(&[original.clone(), ("x-amz-copy-source-range", range)])
            });
            copied.and_then(|()| copy.complete()).inspect_err(|_| drop(copy.abandon()))?;
        }
        self.remove(from)
    }

    fn remove(&mut self, path: &str) -> Result<()> {
        let key = path.strip_suffix(BOOKMARK).unwrap_or(path);
        if key.ends_with(".part") {
            Multipart { id: self.bookmarked(key)?, ..self.upload_to(key)? }.abandon()?;
        }
        delete(&self.0, checked(path)?)
    }
}

impl Multipart {
    fn part_bytes(&self) -> usize {
        FIRST_PART_BYTES << (self.tags.len() / PARTS_OF_ONE_SIZE)
    }

    fn send_part(&mut self, headers: &[(&'static str, String)]) -> Result<()> {
        let client @ Client { bucket, credentials, .. } = &*self.client;
        let id = match &mut self.id {
            Some(id) => id,
            none => {
                let (said, _) =
                    client.send(bucket.create_multipart_upload(credentials.as_ref(), &self.key), &[], Some(&[]))?;
                let id = none
                    .insert(CreateMultipartUpload::parse_response(&said).map_err(unreadable)?.upload_id().to_owned());
                if headers.is_empty() {
                    client.send(
                        bucket.put_object(credentials.as_ref(), &format!("{}{BOOKMARK}", self.key)),
                        &[],
                        Some(id.as_bytes()),
                    )?;
                }
                id
            }
        };
        let part = bucket.upload_part(credentials.as_ref(), &self.key, self.tags.len() as u16 + 1, id);
        let (said, tag) = client.send(part, headers, Some(&self.pending))?;
        let of_copy = element(&said, "ETag").map(|tag| tag.replace('"', ""));
        self.tags.push(of_copy.or(tag).ok_or_else(|| unreadable("a part has no ETag"))?);
        self.pending.clear();
        Ok(())
    }

    fn complete(&mut self) -> Result<()> {
        if self.id.is_some() && !self.pending.is_empty() {
            self.send_part(&[])?;
        }
        let client @ Client { bucket, credentials, .. } = &*self.client;
        let Some(id) = &self.id else {
            return client.send(bucket.put_object(credentials.as_ref(), &self.key), &[], Some(&self.pending)).map(drop);
        };
        let action = || {
            bucket.complete_multipart_upload(credentials.as_ref(), &self.key, id, self.tags.iter().map(String::as_str))
        };
        client.send(action(), &[], Some(action().body().as_bytes())).map(drop)
    }

    /// Parts that are left cost money, and no listing shows them.
    fn abandon(&self) -> Result<()> {
        let client @ Client { bucket, credentials, .. } = &*self.client;
        let Some(id) = &self.id else { return Ok(()) };
        client.find(bucket.abort_multipart_upload(credentials.as_ref(), &self.key, id), &[], None)?;
        delete(client, &format!("{}{BOOKMARK}", self.key))
    }
}

impl Write for Multipart {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(self.part_bytes() - self.pending.len());
        self.pending.extend_from_slice(&bytes[..taken]);
        if self.pending.len() == self.part_bytes() {
            self.send_part(&[]).map_err(io::Error::other)?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for Multipart {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.complete()
            .and_then(|()| self.id.iter().try_for_each(|_| delete(&self.client, &format!("{}{BOOKMARK}", self.key))))
            .map_err(io::Error::other)
    }
}

fn delete(client: &Client, key: &str) -> Result<()> {
    client.find(client.bucket.delete_object(client.credentials.as_ref(), key), &[], None).map(drop)
}

/// In a URL, such a key would name another, or the bucket itself.
fn checked(key: &str) -> Result<&str> {
    match key.is_empty() || key.split('/').any(|part| matches!(part, "." | "..")) {
        true => Err(Error::invalid("an S3 key cannot be empty, or hold `.` or `..` as a folder")),
        false => Ok(key),
    }
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("the answer is not S3's: {error}"))
}

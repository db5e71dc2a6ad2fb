//! Reads an age file as a stream. It gives only bytes that are authentic, and an error in place of a false end.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use age::armor::{ArmoredReadError, ArmoredReader};

use super::keyring::Keyring;
use super::payload::{CHUNK_BYTES, NONCE_BYTES, PayloadKey, TAG_BYTES};
use crate::model::error::{Error, Result};
use crate::model::wording::number;

const BINARY_START: &[u8] = b"age-encryption.org/";
const ARMOR_START: &[u8] = b"-----BEGIN AGE ENCRYPTED FILE-----";
const MAX_HEADER_BYTES: u64 = 256 << 10;
/// Enough to tell an age file, also behind the blank lines of one that was pasted.
pub const TELLING_BYTES: u64 = 128;

pub struct Decrypting<'a> {
    input: Box<dyn BufRead + Send + 'a>,
    key: PayloadKey,
    index: u64,
    sealed: Vec<u8>,
    clear: Cursor<Vec<u8>>,
    /// Once it has ended or failed, it says the same again.
    end: Option<Result<()>>,
}

pub fn is_age(start: &[u8]) -> bool {
    start.starts_with(BINARY_START) || unpadded(start).starts_with(ARMOR_START)
}

pub fn decrypt(file: &[u8], keyring: &Keyring) -> Result<Vec<u8>> {
    let mut clear = Vec::new();
    Decrypting::open(file, keyring)?.read_to_end(&mut clear).map_err(Error::unavailable)?;
    Ok(clear)
}

impl<'a> Decrypting<'a> {
    /// Reads the header, armoured or binary.
    pub fn open(mut input: impl Read + Send + 'a, keyring: &Keyring) -> Result<Self> {
        let mut start = Vec::new();
        input.by_ref().take(TELLING_BYTES).read_to_end(&mut start).map_err(explain)?;
        if !is_age(&start) {
            let is_cut = [BINARY_START, ARMOR_START].iter().any(|whole| whole.starts_with(&start));
            return Err(if is_cut {
                truncated()
            } else {
                Error::unavailable("the file's name ends in .age, but it is not encrypted with age")
            });
        }
        let mut input: Box<dyn BufRead + Send> = match start.starts_with(BINARY_START) {
            true => Box::new(BufReader::new(Cursor::new(start).chain(input))),
            false => Box::new(BufReader::new(ArmoredReader::new(Cursor::new(unpadded(&start).to_vec()).chain(input)))),
        };
        let key = keyring.unlock(&read_opening(&mut input)?)?;
        Ok(Self { input, key, index: 0, sealed: vec![0; CHUNK_BYTES + TAG_BYTES], clear: Cursor::default(), end: None })
    }

    /// Also says whether it was the last.
    fn next_chunk(&mut self) -> Result<(Vec<u8>, bool)> {
        let mut length = 0;
        while length < self.sealed.len() {
            match self.input.read(&mut self.sealed[length..]).map_err(explain)? {
                0 => break,
                more => length += more,
            }
        }
        let is_last = length < self.sealed.len() || self.input.fill_buf().map_err(explain)?.is_empty();
        let (chunk, index) = (&self.sealed[..length], self.index);
        self.index += 1;
        // Only an empty file has an empty chunk.
        if let Some(clear) = self.key.open(index, is_last, chunk).filter(|clear| !clear.is_empty() || index == 0) {
            return Ok((clear, is_last));
        }
        let is_misplaced = self.key.open(index, !is_last, chunk).is_some();
        Err(match (is_last, is_misplaced) {
            (true, _) if is_misplaced || length < TAG_BYTES => truncated(),
            (true, _) => Error::unavailable(format!(
                "the file is truncated, or has been altered in its last {} bytes",
                number(length as i64)
            )),
            (false, true) => Error::unavailable("the file has been altered: something was added after its end"),
            (false, false) => Error::unavailable(format!(
                "the file has been altered, within 64 KiB after byte {} of its content",
                number((index * CHUNK_BYTES as u64) as i64)
            )),
        })
    }
}

impl Read for Decrypting<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.clear.fill_buf()?.is_empty() {
            if let Some(end) = &self.end {
                return end.clone().map(|()| 0).map_err(io::Error::other);
            }
            match self.next_chunk() {
                Ok((clear, is_last)) => (self.clear, self.end) = (Cursor::new(clear), is_last.then_some(Ok(()))),
                Err(error) => self.end = Some(Err(error)),
            }
        }
        self.clear.read(buffer)
    }
}

fn read_opening(input: &mut dyn BufRead) -> Result<Vec<u8>> {
    let (mut opening, mut line) = (Vec::new(), 0);
    let mut header = input.take(MAX_HEADER_BYTES);
    while !opening[line..].starts_with(b"---") {
        line = opening.len();
        if header.read_until(b'\n', &mut opening).map_err(explain)? == 0 {
            let is_text = opening.is_ascii() && header.limit() > 0;
            return Err(if is_text {
                truncated()
            } else {
                Error::unavailable("the file has been altered: its age header has no end")
            });
        }
    }
    match input.take(NONCE_BYTES as u64).read_to_end(&mut opening).map_err(explain)? {
        NONCE_BYTES => Ok(opening),
        _ => Err(truncated()),
    }
}

fn unpadded(start: &[u8]) -> &[u8] {
    start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start).trim_ascii_start()
}

fn truncated() -> Error {
    Error::unavailable("the file is truncated: its end is missing")
}

fn explain(error: io::Error) -> Error {
    match error.get_ref() {
        Some(cause) if let Some(own) = cause.downcast_ref::<Error>() => own.clone(),
        Some(cause) if cause.is::<ArmoredReadError>() => {
            Error::unavailable(format!("the file is truncated, or its armour has been altered ({cause})"))
        }
        _ if error.kind() == io::ErrorKind::UnexpectedEof => truncated(),
        _ => Error::unavailable(error),
    }
}

#[cfg(test)]
mod tests {
    #![expect(deprecated, reason = "these are the keys that Backroom makes")]

    use age::secrecy::ExposeSecret;
    use age::x25519::Identity;

    use super::*;
    use crate::crypto::encrypting::encrypt;
    use crate::crypto::recipients::Recipients;

    fn pair() -> (Identity, Recipients, Keyring) {
        let key = Identity::generate();
        let ring = Keyring::parse(&[key.to_string().expose_secret().into()]).expect("a key");
        (key.clone(), Recipients(vec![key.to_public().to_string()]), ring)
    }

    #[test]
    fn files_pass_both_ways_with_the_crates_own_stream_at_every_edge_of_a_chunk() {
        let (key, recipients, ring) = pair();
        for length in [0, 1, CHUNK_BYTES - 1, CHUNK_BYTES, CHUNK_BYTES + 1, 2 * CHUNK_BYTES] {
            let clear: Vec<u8> = (0..length).map(|at| (at % 251) as u8).collect();
            for armor in [false, true] {
                let ours = encrypt(&clear, &recipients, armor).expect("it encrypts");
                assert!(
                    age::decrypt(&key, &ours).expect("the crate decrypts") == clear
                        && decrypt(&ours, &ring) == Ok(clear.clone())
                );
            }
            assert!(decrypt(&age::encrypt(&key.to_public(), &clear).expect("the crate encrypts"), &ring) == Ok(clear));
        }
    }

    #[test]
    fn no_cut_and_no_changed_byte_goes_unnoticed() {
        let (_, recipients, ring) = pair();
        let why = |file: &[u8]| decrypt(file, &ring).expect_err("it is refused").message;
        for armor in [false, true] {
            let file = encrypt(&vec![7; 2 * CHUNK_BYTES], &recipients, armor).expect("it encrypts");
            let second_chunk = file.len() - CHUNK_BYTES - TAG_BYTES;
            for length in (0..300).step_by(7).chain([
                second_chunk - 1,
                second_chunk,
                second_chunk + 1,
                file.len() - 40,
                file.len() - 2,
            ]) {
                assert!(why(&file[..length]).contains("truncated"), "{armor} {length}: {}", why(&file[..length]));
                let mut changed = file.clone();
                changed[length] ^= 4;
                why(&changed);
            }
            assert!(why(&[&file[..], b"x"].concat()).contains("altered"));
        }
        let mut file = encrypt(&vec![7; 2 * CHUNK_BYTES], &recipients, false).expect("it encrypts");
        assert_eq!(why(&file[..file.len() - CHUNK_BYTES - TAG_BYTES]), truncated().message);
        file[CHUNK_BYTES / 2] ^= 1;
        assert!(why(&file).starts_with("the file has been altered"));
        assert!(decrypt(&file, &pair().2).expect_err("another key").message.starts_with("wrong key"));
    }
}

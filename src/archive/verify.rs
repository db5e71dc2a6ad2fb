//! Judges any bag by RFC 8493, and the signature of one that has it.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader};

use openssl::hash::{Hasher, MessageDigest};
use schemars::JsonSchema;
use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

use super::bag::{Bag, DECLARATION, INFO, PAYLOAD, SIGNATURE, TAG_MANIFEST};
use super::tags::{Declaration, Findings, Listed};
use crate::crypto::digest::sha256;
use crate::crypto::signing;
use crate::files::wrapping::BUFFER_BYTES;
use crate::model::error::{Error, Result};
use crate::model::wording::{count, distinct, excerpt};

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Verification {
    pub path: String,
    pub valid: bool,
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
    /// Of the payload.
    pub files: i64,
    pub bytes: i64,
    /// Of its SHA-256 tag manifest.
    pub sha256: Option<String>,
    /// The public key that has signed that.
    pub signer: Option<String>,
}

struct Manifest {
    name: String,
    algorithm: MessageDigest,
    is_of_tags: bool,
    checksums: BTreeMap<String, String>,
}

struct Examination<'a> {
    bag: &'a Bag,
    declaration: Declaration,
    /// The files by their names in Unicode's composed form, since some file systems change that.
    composed: HashMap<String, &'a str>,
    findings: Findings,
}

/// With `signers`, one of them must have signed it.
pub fn verify(bag: &Bag, signers: &[String]) -> Verification {
    let (mut findings, mut verification) =
        (Findings::default(), Verification { path: bag.root.to_string(), ..Verification::default() });
    for (_, size) in bag.files().filter(|(path, _)| path.starts_with(PAYLOAD)) {
        (verification.files, verification.bytes) = (verification.files + 1, verification.bytes + size as i64);
    }
    match bag.read(DECLARATION) {
        Err(_) if bag.entries.is_empty() => findings.problems.push("it is not a folder, or is empty".into()),
        Err(_) if !bag.has(DECLARATION) => {
            findings.problems.push(format!("{DECLARATION} is missing, so this is not a bag, or not a finished one"))
        }
        Err(error) => findings.problems.push(error.message),
        Ok(content) => {
            let composed = bag.files().map(|(path, _)| (path.nfc().collect(), path)).collect();
            let mut examination =
                Examination { bag, declaration: Declaration::read(&content, &mut findings), composed, findings };
            let outcome = examination.run(&mut verification, signers);
            findings = examination.findings;
            findings.problems.extend(outcome.err().map(|error| error.message));
        }
    }
    Verification {
        valid: findings.problems.is_empty(),
        problems: distinct(findings.problems.into_iter()),
        warnings: distinct(findings.warnings.into_iter()),
        ..verification
    }
}

impl Verification {
    /// Its first problem, and how many others it has.
    pub fn flaw(&self) -> Option<String> {
        let (first, others) = self.problems.split_first()?;
        Some(if others.is_empty() {
            first.clone()
        } else {
            format!("{first} (and {})", count(others.len() as i64, "other problem"))
        })
    }

    pub fn ensure_valid(self) -> Result<Self> {
        match self.flaw() {
            Some(flaw) => Err(Error::unavailable(format!("the archive {} is not valid: {flaw}", self.path))),
            None => Ok(self),
        }
    }
}

impl Examination<'_> {
    fn run(&mut self, verification: &mut Verification, signers: &[String]) -> Result<()> {
        let bag = self.bag;
        for (path, _) in bag.entries.iter().filter(|(_, entry)| !entry.is_folder && entry.bytes.is_none()) {
            self.problem(format!(
                "{} is a link or a special file, which may lead outside the bag and is not followed",
                excerpt(path)
            ));
        }
        if !bag.entries.get("data").is_some_and(|entry| entry.is_folder) {
            self.problem("the payload folder data/ is missing".into());
        }
        let manifests = self.manifests()?;
        let fetched =
            self.text("fetch.txt")?.map(|text| self.declaration.fetched(&text, &mut self.findings)).unwrap_or_default();
        self.check_completeness(&manifests, &fetched);
        for (path, _) in bag.files() {
            if let Err(error) = self.check_checksums(path, &manifests) {
                self.problem(error.message);
            }
        }
        self.check_info(verification)?;
        self.check_signature(verification, signers)
    }

    fn problem(&mut self, problem: String) {
        self.findings.problems.push(problem);
    }

    fn text(&mut self, name: &str) -> Result<Option<String>> {
        self.bag
            .has(name)
            .then(|| Ok(self.declaration.decode(name, &self.bag.read(name)?, &mut self.findings)))
            .transpose()
    }

    fn manifests(&mut self) -> Result<Vec<Manifest>> {
        let mut manifests = Vec::new();
        for (name, _) in self.bag.files().filter(|(path, _)| !path.contains('/')) {
            let Some((kind @ ("manifest" | "tagmanifest"), algorithm)) =
                name.strip_suffix(".txt").and_then(|stem| stem.split_once('-'))
            else {
                continue;
            };
            let Some(algorithm) = digest_called(algorithm) else {
                self.problem(format!("{} is of an unknown algorithm, so it cannot be checked", excerpt(name)));
                continue;
            };
            let text = self.text(name)?.unwrap_or_default();
            let mut manifest = Manifest {
                name: name.to_owned(),
                algorithm,
                is_of_tags: kind == "tagmanifest",
                checksums: BTreeMap::new(),
            };
            for listed in self.declaration.manifest(name, &text, &mut self.findings) {
                self.add(&mut manifest, listed);
            }
            manifests.push(manifest);
        }
        if manifests.iter().all(|manifest| manifest.is_of_tags) {
            self.problem("there is no payload manifest of a known algorithm".into());
        }
        Ok(manifests)
    }

    fn add(&mut self, manifest: &mut Manifest, Listed { checksum, path, literal }: Listed) {
        let (name, is_strict) = (&manifest.name, self.declaration.is_strict);
        let other = || {
            self.bag
                .has(&literal)
                .then_some(literal.as_str())
                .or(self.composed.get(&path.nfc().collect::<String>()).copied())
        };
        let respelled = if self.bag.has(&path) { None } else { other().map(str::to_owned) };
        let (is_respelled, shown) = (respelled.is_some(), excerpt(&path));
        self.findings
            .warnings
            .extend(is_respelled.then(|| format!("{name} spells {shown} in another way than the folder does")));
        match (manifest.is_of_tags, path.starts_with(PAYLOAD)) {
            (false, false) => self.problem(format!("{name} lists {shown}, which is outside the payload folder data/")),
            (true, false) if is_strict && path.starts_with("tagmanifest-") && path.ends_with(".txt") => {
                self.problem(format!("{name} lists the tag manifest {shown}"))
            }
            (true, true) if is_strict => self.problem(format!("{name} lists the payload file {shown}")),
            _ => {}
        }
        match manifest.checksums.insert(respelled.unwrap_or(path), checksum.clone()) {
            Some(earlier) if earlier != checksum => {
                self.problem(format!("{name} lists {shown} twice, with different checksums"))
            }
            Some(_) if is_strict && !is_respelled => self.problem(format!("{name} lists {shown} twice")),
            Some(_) => self.findings.warnings.push(format!("{name} lists {shown} twice")),
            None => {}
        }
    }

    fn check_completeness(&mut self, manifests: &[Manifest], fetched: &[String]) {
        let (bag, is_strict) = (self.bag, self.declaration.is_strict);
        let (of_tags, of_payload): (Vec<&Manifest>, Vec<&Manifest>) =
            manifests.iter().partition(|manifest| manifest.is_of_tags);
        for manifest in manifests {
            for path in manifest.checksums.keys().filter(|path| !bag.has(path)) {
                let state = if fetched.contains(path) {
                    "has not been fetched, so the bag is incomplete"
                } else {
                    "is missing"
                };
                self.problem(format!("{}, which {} lists, {state}", excerpt(path), manifest.name));
            }
        }
        for path in bag
            .files()
            .map(|(path, _)| path)
            .filter(|path| path.starts_with(PAYLOAD))
            .chain(fetched.iter().map(String::as_str))
        {
            let lacking: Vec<&str> = of_payload
                .iter()
                .filter(|manifest| !manifest.checksums.contains_key(path))
                .map(|manifest| manifest.name.as_str())
                .collect();
            // The drafts asked only that some manifest lists it.
            if !lacking.is_empty() && (is_strict || lacking.len() == of_payload.len()) {
                self.problem(format!("{} is in the bag, but is not listed in {}", excerpt(path), lacking.join(" or ")));
            }
        }
        for (tags, payload) in of_tags.iter().flat_map(|tags| of_payload.iter().map(move |payload| (tags, payload))) {
            if is_strict && !tags.checksums.contains_key(&payload.name) {
                self.problem(format!("{} does not list {}", tags.name, payload.name));
            }
        }
    }

    /// Reads the file once, however many manifests list it.
    fn check_checksums(&mut self, path: &str, manifests: &[Manifest]) -> Result<()> {
        let listing: Vec<&Manifest> =
            manifests.iter().filter(|manifest| manifest.checksums.contains_key(path)).collect();
        if listing.is_empty() {
            return Ok(());
        }
        let mut hashers = listing
            .iter()
            .map(|manifest| Hasher::new(manifest.algorithm))
            .collect::<Result<Vec<_>, _>>()
            .map_err(Error::internal)?;
        let mut stream = BufReader::with_capacity(BUFFER_BYTES, self.bag.open(path)?);
        while let block @ [_, ..] = stream.fill_buf().map_err(self.bag.root.below(path).failure("read"))? {
            hashers.iter_mut().try_for_each(|hasher| hasher.update(block)).map_err(Error::internal)?;
            let length = block.len();
            stream.consume(length);
        }
        for (manifest, mut hasher) in listing.into_iter().zip(hashers) {
            if manifest.checksums[path] != hex::encode(hasher.finish().map_err(Error::internal)?) {
                self.problem(format!("{} does not match its checksum in {}", excerpt(path), manifest.name));
            }
        }
        Ok(())
    }

    fn check_info(&mut self, Verification { bytes, files, .. }: &Verification) -> Result<()> {
        let text = self.text(INFO)?.unwrap_or_default();
        let mut elements = self.declaration.info(INFO, &text, &mut self.findings);
        elements.retain(|(label, _)| label.eq_ignore_ascii_case("Payload-Oxum"));
        if elements.len() > 1 && self.declaration.is_strict {
            self.problem(format!("{INFO} has Payload-Oxum more than once"));
        }
        for (_, value) in elements {
            let claimed = value.split_once('.').and_then(|(bytes, files)| bytes.parse().ok().zip(files.parse().ok()));
            if claimed != Some((*bytes, *files)) {
                self.problem(format!(
                    "the Payload-Oxum in {INFO} is {}, but the payload has {} in {}",
                    excerpt(value),
                    count(*bytes, "byte"),
                    count(*files, "file")
                ));
            }
        }
        Ok(())
    }

    fn check_signature(&mut self, verification: &mut Verification, signers: &[String]) -> Result<()> {
        let signed = self.bag.has(TAG_MANIFEST).then(|| self.bag.read(TAG_MANIFEST)).transpose()?;
        verification.sha256 = signed.as_ref().map(sha256);
        if !self.bag.has(SIGNATURE) {
            self.findings
                .problems
                .extend((!signers.is_empty()).then(|| format!("it is not signed: {SIGNATURE} is missing")));
            return Ok(());
        }
        verification.signer =
            signing::signer(signing::NAMESPACE, &self.bag.read(SIGNATURE)?, &signed.unwrap_or_default());
        match &verification.signer {
            None if signers.is_empty() && !self.bag.read(SIGNATURE)?.starts_with(b"-----BEGIN SSH") => {
                self.findings.warnings.push(format!("{SIGNATURE} is not an SSH signature, and was not checked"))
            }
            None => self.problem(format!("the signature does not match {TAG_MANIFEST}")),
            Some(signer) if !signers.is_empty() && !signers.contains(signer) => {
                self.problem(format!("it is signed by a key that is not trusted: {signer}"))
            }
            Some(_) => {}
        }
        Ok(())
    }
}

fn digest_called(name: &str) -> Option<MessageDigest> {
    Some(match name.replace(['-', '_'], "").as_str() {
        "md5" => MessageDigest::md5(),
        "sha1" => MessageDigest::sha1(),
        "sha224" => MessageDigest::sha224(),
        "sha256" => MessageDigest::sha256(),
        "sha384" => MessageDigest::sha384(),
        "sha512" => MessageDigest::sha512(),
        "sha3256" => MessageDigest::sha3_256(),
        "sha3512" => MessageDigest::sha3_512(),
        _ => return None,
    })
}

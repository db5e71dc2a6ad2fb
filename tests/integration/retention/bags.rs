//! `archive verify` on other people's bags.

use std::path::Path;

use crate::support::assert_has;
use crate::support::project::Project;

/// The Library of Congress's conformance suite.
#[test]
#[cfg_attr(not(has_public_data), ignore = "needs ../shared/data")]
fn each_public_case_gets_its_verdict_and_its_reason() {
    let reasons = [
        ("baginfo-missing-encoding", "lacks `Tag-File-Character-Encoding`"),
        ("corrupt-data-file", "does not match its checksum"),
        ("invalid-version-number", "version number"),
        ("missing-baginfo", "bag-info.txt, which tagmanifest-md5.txt lists, is missing"),
        ("missing-bagit.txt", "bagit.txt is missing"),
        ("same-filename-listed-twice-with-different-hashes", "twice, with different checksums"),
        ("bagit-with-invalid-whitespace", "whitespace"),
    ];
    let (project, suite) = (Project::empty(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data/bagit"));
    let bags: Vec<_> = walkdir::WalkDir::new(suite)
        .min_depth(3)
        .max_depth(3)
        .into_iter()
        .map(|bag| bag.unwrap().into_path())
        .collect();
    assert!(bags.len() >= 17);
    for bag in bags {
        let ended = project.call_with("archive verify", "", |call| call.arg(&bag));
        match bag.parent().unwrap().ends_with("invalid") {
            true => ended.refused(1, reasons.iter().find(|(name, _)| bag.ends_with(name)).unwrap().1),
            false => drop(ended.exited(0)),
        }
    }
}

#[test]
fn each_rule_of_the_rfc_is_held() {
    let list = |path: &str| format!("echo \"$(md5sum < data/a | cut -c-32)  {path}\" >> manifest-md5.txt");
    let cases: &[(&str, &str)] = &[
        ("true", ""),
        ("rm data/a; : > manifest-md5.txt", ""),
        ("tr '\\n' '\\r' < manifest-md5.txt > m; mv m manifest-md5.txt", ""),
        ("sed -i 's/^[^ ]*/\\U&/' manifest-md5.txt", ""),
        (&format!("cp data/a 'data/5%\nx'; {}", list("data/5%25%0Ax")), ""),
        (&format!("cp data/a data/e\u{301}; {}", list("data/é")), ""),
        ("sed -i s/UTF-8/UTF-16/ bagit.txt; iconv -t UTF-16 manifest-md5.txt > m; mv m manifest-md5.txt", ""),
        ("printf 'Note: one\\n  two\\nPayload-Oxum: 2.1\\n' > bag-info.txt", ""),
        ("echo 'Payload-Oxum: 3.1' > bag-info.txt", "Payload-Oxum"),
        ("printf 'Payload-Oxum: 2.1\\npayload-oxum: 2.1\\n' > bag-info.txt", "more than once"),
        ("echo >> bagit.txt", "more than two lines"),
        ("touch manifest-crc.txt", "unknown algorithm"),
        ("sed -i s/1.0/2.0/ bagit.txt", "has the version 2.0"),
        ("md5sum manifest-md5.txt data/a > tagmanifest-md5.txt", "lists the payload file"),
        ("echo 'Note : x' > bag-info.txt", "whitespace around its label"),
        ("sed -i '1s/^/\u{feff}/' bagit.txt", "byte-order mark"),
        ("touch data/.extra", "data/.extra is in the bag, but is not listed"),
        ("touch manifest-sha1.txt", "not listed in manifest-sha1.txt"),
        ("rm manifest-md5.txt", "no payload manifest"),
        ("rm -r data; : > manifest-md5.txt", "data/ is missing"),
        (&list("data/a"), "twice"),
        (&format!("cp data/a ../a; {}", list("data/../../a")), "leads outside the bag"),
        (&list("/dev/zero"), "leads outside the bag"),
        (&list("~/a"), "leads outside the bag"),
        (&list("bagit.txt"), "outside the payload folder"),
        (&format!("cp data/a ..; ln -s ../.. data/up; {}", list("data/up/a")), "is not followed"),
        (&format!("mkfifo data/pipe; {}", list("data/pipe")), "is not followed"),
        ("echo 'http://127.0.0.1:1/a - ../a' > fetch.txt", "leads outside the bag"),
        ("echo 'http://127.0.0.1:1/a - data/a' > fetch.txt; rm data/a", "has not been fetched"),
        ("md5sum bagit.txt > tagmanifest-md5.txt", "does not list manifest-md5.txt"),
    ];
    for (change, reason) in cases {
        let project = Project::empty();
        project
            .write("bag/bagit.txt", "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n")
            .write("bag/data/a", "a\n");
        project.sh(&format!("cd bag; md5sum data/a > manifest-md5.txt; {change}"));
        let ended = project.call("archive verify bag/");
        assert_eq!(ended.status, Some(i32::from(!reason.is_empty())), "{change}: {}", ended.stderr);
        assert_has(&ended.stderr, reason);
    }
}

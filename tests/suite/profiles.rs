//! The profile file, as tools write it and as people type it.

use laneops::{ErrorKind, Profile};

use crate::semantics::refused;

#[test]
fn a_version_1_file_reads_whole() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/profile-v1.toml");
    let profile = Profile::load(path).unwrap();
    assert_eq!(
        (profile.parallel_copy_bytes, profile.streaming_fill_bytes),
        (1 << 20, Profile::NEVER)
    );
    assert_eq!(
        profile.to_string().lines().collect::<Vec<_>>(),
        std::fs::read_to_string(path).unwrap().lines().collect::<Vec<_>>()
    );
}

#[test]
fn a_typed_file_reads_like_a_clean_one() {
    let profile: Profile =
        "\u{feff}# mine\r\nversion = 1\r\n\r\nparallel_fill_bytes=1_000 # small\r\n"
            .parse()
            .unwrap();
    assert_eq!(profile.parallel_fill_bytes, 1000);
    assert_eq!(profile.parallel_copy_bytes, Profile::default().parallel_copy_bytes);
}

#[test]
fn mistakes_are_named() {
    for (text, words) in [
        ("", "no version"),
        ("version = 2", "found version 2"),
        ("version = 1\nthreads = 4", "unknown key `threads`"),
        ("version = 1\nparallel_copy_bytes = -1", "not -1"),
        ("version = 1\nparallel_copy_bytes = \"4 MiB\"", "not \"4 MiB\""),
        ("version = 1\nparallel_copy_bytes: 1", "line 2"),
    ] {
        refused(text.parse::<Profile>(), ErrorKind::Profile, words);
    }
    refused(Profile::load("missing.toml"), ErrorKind::Profile, "missing.toml");
}

//! `include/laneops.h` is `types.h.in` followed by the exported functions, as cbindgen declares
//! them.

use std::path::Path;

#[test]
fn the_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    config.header = Some(std::fs::read_to_string(root.join("types.h.in")).unwrap());
    let mut header = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(root.join("src/lib.rs"))
        .generate()
        .unwrap()
        .write(&mut header);
    let path = root.join("include/laneops.h");
    if std::env::var_os("LANEOPS_UPDATE").is_some() {
        std::fs::write(&path, &header).unwrap();
    }
    assert!(
        std::fs::read(path).unwrap() == header,
        "run `LANEOPS_UPDATE=1 cargo test -p laneops-c`"
    );
}

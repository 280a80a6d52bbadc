//! The committed header is the one that cbindgen makes.
#![cfg(test)]

use std::path::Path;

#[test]
fn the_header_is_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let mut generated = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(folder.join("src/lib.rs"))
        .generate()
        .unwrap()
        .write(&mut generated);
    let header = folder.join("include/kandev.h");
    if std::env::var_os("KANDEV_UPDATE").is_some() {
        std::fs::write(&header, &generated).unwrap();
    }
    assert!(
        std::fs::read(header).unwrap() == generated,
        "kandev.h is out of date: run this test with KANDEV_UPDATE=1"
    );
}

//! Any bytes can be checked and shown, and a valid document is still valid once written back.
#![no_main]

use kandev_lint::Checker;
use kandev_lint::render::{self, Style};
use kandev_rules::Document;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let reading = Document::read_bytes(bytes);
    for finding in Checker::default().check(&reading).iter().take(8) {
        render::text(finding, "file", reading.text(), Style::Plain);
    }
    if let Ok(document) = reading.into_valid() {
        let again: Document = document.to_yaml().unwrap().parse().unwrap();
        assert_eq!(serde_json::json!(again), serde_json::json!(document));
    }
});

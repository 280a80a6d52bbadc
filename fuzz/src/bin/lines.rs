//! Whatever an agent writes, the line reader passes on only what the ACP crate can read, and that whole.
#![no_main]

use agent_client_protocol::TransportFrame;

#[path = "../../../kandev-host/src/acp/repair.rs"]
mod repair;

libfuzzer_sys::fuzz_target!(|line: &[u8]| {
    let Some(message) = repair::message(line) else { return };
    assert!(matches!(TransportFrame::parse_json(&message), TransportFrame::Single(_)), "{message}");
    let titled = format!("\x1b]0;{{title}}\x07{message}\r\n");
    assert_eq!(repair::message(titled.as_bytes()), Some(message));
});

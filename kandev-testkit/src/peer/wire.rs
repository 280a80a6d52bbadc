//! Reads and writes the simulated agent's JSON-RPC lines, with the flaws that real agents' output has.

use std::io::{self, BufRead, Write};

use serde_json::{Value, json};

use crate::{Habit, SimulatedAgent};

pub(super) struct Wire<'a, R, W> {
    pub(super) agent: &'a SimulatedAgent,
    pub(super) input: io::Lines<R>,
    pub(super) output: W,
}

impl<R: BufRead, W: Write> Wire<'_, R, W> {
    /// The next message. `None` at the end of the input.
    pub(super) fn receive(&mut self) -> io::Result<Option<Value>> {
        let Some(line) = self.input.next() else { return Ok(None) };
        Ok(Some(serde_json::from_str(&line?)?))
    }

    pub(super) fn send(&mut self, mut message: Value) -> io::Result<()> {
        message["jsonrpc"] = json!("2.0");
        if self.agent.has(&Habit::WritesNullError) && message.get("result").is_some() {
            message["error"] = Value::Null;
        }
        let mut line = format!("{message}\n");
        if self.agent.has(&Habit::WritesLoneSurrogate) && message["result"].is_object() {
            // Spliced in as text, since a Rust string can't hold a lone surrogate.
            let comma = if message["result"] == json!({}) { "" } else { "," };
            line = line.replacen(
                r#""result":{"#,
                &format!(r#""result":{{"_meta":{{"title":"\ud83d"}}{comma}"#),
                1,
            );
        }
        if self.agent.has(&Habit::WritesBinaryLine) {
            self.output.write_all(b"caf\xe9 \xff\n")?;
        }
        if self.agent.has(&Habit::WritesTitle) {
            self.output.write_all(b"\x1b]0;agent {busy}\x07")?;
        }
        self.output.write_all(line.as_bytes())?;
        self.output.flush()
    }

    pub(super) fn notify(&mut self, session: &Value, update: Value) -> io::Result<()> {
        self.send(
            json!({"method": "session/update", "params": {"sessionId": session, "update": update}}),
        )
    }

    /// Ends only when the client stops reading.
    pub(super) fn write_endless_line(&mut self) -> io::Result<u64> {
        io::copy(&mut io::repeat(b'x'), &mut self.output)
    }
}

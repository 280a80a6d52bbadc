//! One end of an ACP connection, played by a test.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use serde_json::{Value, json};

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(180);

pub struct Peer {
    output: Option<Box<dyn Write + Send>>,
    lines: Receiver<Vec<u8>>,
}

impl Peer {
    pub fn new(input: impl Read + Send + 'static, output: impl Write + Send + 'static) -> Self {
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            let (mut input, mut line) = (BufReader::new(input), Vec::new());
            while let Ok(1..) = input.read_until(b'\n', &mut line) {
                let _ = sender.send(std::mem::take(&mut line));
            }
        });
        Self { output: Some(Box::new(output)), lines }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.output.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.write(format!("{message}\n").as_bytes());
    }

    /// The next line with its end; `None` once the other side has closed.
    pub fn line(&self) -> Option<Vec<u8>> {
        let line = self.lines.recv_timeout(PATIENCE);
        assert_ne!(line, Err(RecvTimeoutError::Timeout));
        line.ok()
    }

    pub fn receive(&self) -> Value {
        serde_json::from_slice(&self.line().unwrap()).unwrap()
    }

    /// The next reply, and the messages before it.
    pub fn reply(&self) -> (Value, Vec<Value>) {
        let mut earlier = Vec::new();
        loop {
            let message = self.receive();
            if message["method"].is_null() {
                return (message, earlier);
            }
            earlier.push(message);
        }
    }

    pub fn call(&mut self, method: &str, params: Value) -> (Value, Vec<Value>) {
        self.send(json!({"id": method, "method": method, "params": params}));
        self.reply()
    }

    /// Greets an agent, and gives the id of a new session.
    pub fn open_session(&mut self, folder: &std::path::Path) -> Value {
        self.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}}));
        let (reply, _) = self.call("session/new", json!({"cwd": folder, "mcpServers": []}));
        assert!(reply["result"]["sessionId"].is_string(), "{reply}");
        reply["result"]["sessionId"].clone()
    }

    pub fn close(&mut self) {
        self.output = None;
    }
}

pub fn prompt(id: u32, session: &Value, text: &str) -> Value {
    let params = json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]});
    json!({"jsonrpc": "2.0", "id": id, "method": "session/prompt", "params": params})
}

pub fn cancel(session: &Value) -> Value {
    json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session}})
}

//! From a burst of 50 keystrokes to the answer of the hover after it, against `check`'s own reading and analysis.

use std::error::Error;
use std::io::{self, BufReader};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use kandev_benches::{Table, medians, task, workflow};
use kandev_lint::Checker;
use kandev_lsp::lsp_server::{Message, Notification, Request};
use kandev_lsp::{FileSetup, LanguageServer, serve_on};
use kandev_rules::Document;
use serde_json::{Value, json};

const STEPS: usize = 2_000;
const KEYSTROKES: usize = 50;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let text = workflow(STEPS, 0).to_string().parse::<Document>()?.to_yaml()?;
    let ((input, mut keys), (answers, output)) = (io::pipe()?, io::pipe()?);
    std::thread::spawn(|| {
        serve_on(LanguageServer::new(|_| FileSetup::default()), BufReader::new(input), output)
            .is_ok()
    });
    let tell = |method: &str, params: Value| {
        Message::from(Notification::new(format!("textDocument/{method}"), params))
    };
    let (document, mut answers) =
        (json!({"uri": "file:///board.yml", "version": 1}), BufReader::new(answers));
    // Gives the time until the reply, and then waits for the diagnostics too.
    let mut exchange = |messages: &[Message]| -> io::Result<Duration> {
        let (start, mut waited, mut is_diagnosed) = (Instant::now(), None, false);
        messages.iter().try_for_each(|message| message.write(&mut keys))?;
        loop {
            match Message::read(&mut answers)?.ok_or(io::ErrorKind::UnexpectedEof)? {
                Message::Response(_) => waited = Some(start.elapsed()),
                _ => is_diagnosed = true,
            }
            if let Some(waited) = waited.filter(|_| is_diagnosed) {
                return Ok(waited);
            }
        }
    };
    let opened = tell(
        "didOpen",
        json!({"textDocument": {"uri": document["uri"], "languageId": "yaml", "version": 1, "text": text}}),
    );
    exchange(&[Request::new(0.into(), "initialize".to_owned(), json!({})).into(), opened])?;

    let end = text.find('\n').unwrap_or(0);
    let key = |number: usize| {
        let range = json!({"start": {"line": 0, "character": end}, "end": {"line": 0, "character": end + number % 2}});
        tell(
            "didChange",
            json!({"textDocument": document, "contentChanges": [{"range": range, "text": &" "[number % 2..]}]}),
        )
    };
    let middle = json!({"textDocument": document, "position": {"line": text.lines().count() / 2, "character": 99}});
    let hover = Request::new(1.into(), "textDocument/hover".to_owned(), middle).into();
    let burst = Vec::from_iter((0..KEYSTROKES).map(key).chain([hover]));
    let checker = Checker::default();
    let times = medians([
        task(|| drop(checker.check(&Document::read(&text)))),
        Box::new(|| exchange(&burst).unwrap_or(Duration::MAX)),
    ]);
    println!("{STEPS} steps: check = {:.2} ms", times[0] * 1e3);
    let mut table = Table::default();
    table.ratio("50 keystrokes and a hover / check", times[1] / times[0], Some(3.0));
    Ok(table.finish())
}

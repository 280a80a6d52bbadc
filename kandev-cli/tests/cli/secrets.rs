//! No command prints the secret in an address, however that is mistyped or misplaced.

use std::sync::Arc;

use tiny_http::{Header, Response, Server};

use crate::support::{Folder, finish};

/// `HOST` is a port of the test's, and `SOCKETS` its folder, which has no socket.
const ADDRESSES: [&str; 22] = [
    "http://HOST",
    "http://me:hunter2@HOST",
    "http://me:hunter2#hunter2@HOST",
    "http://me:hunter2?hunter2@HOST",
    "http://HOST/?token=hunter2",
    "http://HOST/#hunter2",
    "http://HOST/&token=hunter2",
    "http:/me:hunter2@HOST",
    "htp://HOST/?key=a,hunter2",
    "HOST?token=hunter2",
    "me:a/hunter2@HOST/kandev",
    "postgres:/me:hunter2@HOST/kandev",
    "postgres//me:hunter2@HOST/kandev",
    "mysql://me:hunter2@HOST/kandev",
    "postgres://me:hunter2#hunter2@/kandev?host=SOCKETS",
    "postgres://me:hunter2@/kandev?host=SOCKETS&port=x",
    "postgres:///kandev?host=SOCKETS&token=hunter2",
    "postgres:///kandev#token=hunter2?host=SOCKETS",
    "host=SOCKETS password=hunter2",
    "host = SOCKETS password = hunter2",
    "Server=HOST;Pwd=hunter2",
    "file:missing/kandev.db?key=hunter2",
];

const COMMANDS: [&str; 27] = [
    "check ADDRESS --format json",
    "check a.yml --config ADDRESS",
    "check a.yml --capabilities=ADDRESS",
    "check a.yml --allow ADDRESS",
    "check a.yml --format=ADDRESS",
    "check a.yml --url=ADDRESS",
    "explain ADDRESS",
    "explain a.yml --workflow ADDRESS",
    "graph ADDRESS",
    "diff a.yml ADDRESS",
    "diff ADDRESS a.yml",
    "init ADDRESS",
    "fix ADDRESS --yes",
    "set ADDRESS --step A --family codex --keep --yes",
    "replace ADDRESS --family codex --model a --with b --yes",
    "migrate ADDRESS --yes",
    "undo ADDRESS change --yes",
    "undo change ADDRESS --yes",
    "probe ADDRESS",
    "audit --db ADDRESS",
    "audit ADDRESS",
    "session --db ADDRESS",
    "session ADDRESS",
    "run ADDRESS",
    "run a.yml --family codex --task t --db ADDRESS",
    "schema ADDRESS",
    "ADDRESS",
];

#[test]
fn no_command_prints_a_secret_or_names_a_file_after_it() {
    let change = r#"{"type": "kandev_workflow_change", "boards": []}"#;
    let folder = Folder::with(&[("a.yml", "[{name: A}]"), ("change", change)]);
    let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
    let (host, sockets) = (server.server_addr().to_string(), folder.path("").display().to_string());
    let redirect = format!("Location: http://me:hunter2@{host}/login;hunter2?hunter2#hunter2");
    let redirecting = Arc::clone(&server);
    std::thread::spawn(move || {
        for request in redirecting.incoming_requests() {
            let _ = request
                .respond(Response::empty(302).with_header(redirect.parse::<Header>().unwrap()));
        }
    });
    for address in ADDRESSES {
        let address = address.replace("HOST", &host).replace("SOCKETS", &sockets);
        for line in COMMANDS {
            let mut command = folder.command("");
            command.args(line.split(' ').map(|word| word.replace("ADDRESS", &address)));
            let finished = finish(command, "");
            let printed = finished.stdout + &finished.stderr;
            let is_safe = finished.code == 2 && !printed.contains("hunter2");
            assert!(is_safe, "{line}, with {address}: {printed}");
        }
    }
    server.unblock();
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 2);
}

#[cfg(unix)]
#[test]
fn a_file_that_looks_like_an_address_is_read_and_a_missing_file_is_named() {
    let folder = Folder::with(&[("12:30@home.yml", "[{name: A}]")]);
    assert_eq!(folder.run("check 12:30@home.yml").code, 0);
    assert!(folder.run("check boards/a@2.yml").stderr.contains("cannot read boards/a@2.yml"));
}

//! A database with a write-ahead log, read by a process that can't write beside it.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;

use kandev_acp_model::Field;
use kandev_host::SqliteStore;
use kandev_session::TaskStore;

use crate::common::setting;
use crate::{block_on, rerun};

/// Holds the database's path in the reading process.
const READER: &str = "KANDEV_TEST_READER";
const NAME: &str = "odd ?#%41.db";

/// Prints the stored model for each line of input, all from one store.
fn answer(path: &Path) {
    assert!(fs::write(path.with_file_name("proof"), "").is_err());
    let store = block_on(SqliteStore::open_read_only(path)).unwrap();
    for _ in std::io::stdin().lines() {
        let sessions = block_on(store.load("task")).unwrap();
        println!("model {}", sessions[0].effective().model.unwrap());
    }
}

fn write(folder: &Path, model: &str) -> SqliteStore {
    let store = block_on(SqliteStore::open(folder.join(NAME))).unwrap();
    block_on(store.create_session("task", "session", "codex-acp")).unwrap();
    block_on(store.save("session", &setting(Field::Model, model))).unwrap();
    store
}

fn allow(folder: &Path, mode: u32) {
    fs::set_permissions(folder, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn each_read_sees_the_latest_write() {
    if let Some(path) = std::env::var_os(READER) {
        return answer(path.as_ref());
    }
    let (temporary, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (folder, elsewhere) = (temporary.path(), elsewhere.path());
    drop(write(folder, "closed"));
    allow(folder, 0o555);

    // Root ignores permissions, and another user may not reach the program by its path.
    let is_root = fs::metadata(folder).unwrap().uid() == 0;
    let mut command = rerun(std::env::current_exe().unwrap());
    if is_root {
        command = rerun("/proc/self/exe");
        command.uid(65534).gid(65534);
    }
    command.env(READER, folder.join(NAME)).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut reader = command.spawn().unwrap();
    let mut input = reader.stdin.take().unwrap();
    let mut lines = BufReader::new(reader.stdout.take().unwrap()).lines();
    let mut model = || {
        allow(folder, 0o555);
        writeln!(input).unwrap();
        let model = lines.find_map(|line| Some(line.ok()?.strip_prefix("model ")?.to_owned()));
        allow(folder, 0o755);
        model.unwrap()
    };
    assert_eq!(model(), "closed");

    drop(write(folder, "closed again"));
    assert_eq!(model(), "closed again");

    // A copy of a database in use, without its `-shm` file.
    let in_use = write(elsewhere, "only in the log");
    for name in [NAME.to_owned(), format!("{NAME}-wal")] {
        fs::copy(elsewhere.join(&name), folder.join(&name)).unwrap();
    }
    drop(in_use);
    assert_eq!(model(), "only in the log");

    let writer = write(folder, "open");
    assert_eq!(model(), "open");
    block_on(writer.save("session", &setting(Field::Model, "still open"))).unwrap();
    assert_eq!(model(), "still open");

    drop(input);
    assert!(reader.wait().unwrap().success());
}

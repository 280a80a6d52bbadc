//! `kandev-workflow lsp`.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use kandev_lsp::{Server, Setting, serve};

use crate::args::Checks;
use crate::error::{Error, Exit};
use crate::policies::Policies;

pub fn execute(checks: &Checks) -> Result<Exit, Error> {
    let (mut policies, hasher) = (Policies::new(checks), RandomState::new());
    serve(Server::new(move |path| {
        let (path, mut setting) = (path.unwrap_or(Path::new("-")), Setting::default());
        match policies.of(path) {
            Ok(loaded) => {
                (setting.checker, setting.revision) = (loaded.checker(path), loaded.revision)
            }
            Err(error) => {
                let trouble = format!("this file is checked without its policy: {error}");
                (setting.revision, setting.trouble) = (hasher.hash_one(&trouble), Some(trouble));
            }
        }
        setting
    }))?;
    Ok(Exit::Success)
}

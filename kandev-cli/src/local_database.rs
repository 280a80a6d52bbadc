//! Finds the database of this machine's Kandev, as Kandev does: by its variables, then by its `config.yaml`.

use std::path::PathBuf;

use serde::Deserialize;

use crate::error::Error;
use crate::{input, live};

#[derive(Default, Deserialize)]
struct Configuration {
    database: Option<Database>,
}

#[derive(Default, Deserialize)]
struct Database {
    driver: Option<String>,
    path: Option<String>,
}

/// An old file may lie at the usual place, so that is taken only if nothing names another.
pub fn find() -> Result<PathBuf, Error> {
    let home = live::home().unwrap_or_default();
    let (file, mut configured) = (home.join("config.yaml"), Database::default());
    if file.exists() {
        let read = serde_saphyr::from_str::<Option<Configuration>>(&input::text(&file)?);
        // The parser's message would quote the file, which may hold a password.
        let read = read.map_err(|_| Error::UnreadableConfiguration(file.display().to_string()))?;
        configured = read.unwrap_or_default().database.unwrap_or_default();
    }
    let setting = |variable: &str, configured: Option<String>| {
        std::env::var(variable).into_iter().chain(configured).find(|value| !value.trim().is_empty())
    };
    let driver = setting("KANDEV_DATABASE_DRIVER", configured.driver);
    if let Some(driver) = driver.filter(|driver| !driver.trim().eq_ignore_ascii_case("sqlite")) {
        return Err(Error::OtherDriver(driver));
    }
    let path = match setting("KANDEV_DATABASE_PATH", configured.path) {
        None => home.join("data/kandev.db"),
        Some(path) => match path.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, user_home)) => user_home.join(rest),
            None => path.into(),
        },
    };
    if path.is_file() { Ok(path) } else { Err(Error::NoDatabase(path.display().to_string())) }
}

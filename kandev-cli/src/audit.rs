//! `kandev-workflow audit`.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use kandev_live::AuditOptions;

use crate::args::{Audit, AuditFormat, Checks};
use crate::database::Database;
use crate::error::{Error, Exit};
use crate::live;
use crate::output::Output;
use crate::policies::Policies;

pub async fn execute(arguments: &Audit, output: &mut Output) -> Result<Exit, Error> {
    let checks = Checks {
        config: arguments.config.clone(),
        no_config: arguments.no_config,
        ..Checks::default()
    };
    let address = arguments.db.clone().map_or_else(local_database, Ok)?;
    let checker = Policies::new(&checks).kandev_checker(&live::Address::Database(&address))?;
    let mut options = AuditOptions::default();
    options.since =
        arguments.since.as_deref().map(|text| since(text).ok_or(Error::Since)).transpose()?;
    options.workflow.clone_from(&arguments.workflow);
    let database = Database::named(&address)?;
    let audit = database.read(async |own| own.audit(&checker, &options).await).await?;
    live::tell_notes(&audit.notes);
    match arguments.format {
        AuditFormat::Text => write!(output, "{audit}")?,
        AuditFormat::Json => output.json(&audit)?,
        AuditFormat::Csv => audit.write_csv(&mut *output)?,
    }
    Ok(if audit.has_broken_policy() { Exit::Findings } else { Exit::Success })
}

fn since(text: &str) -> Option<SystemTime> {
    let age = |(unit, hours): (char, u64)| {
        let seconds = text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(hours * 3_600)?;
        SystemTime::now().checked_sub(Duration::from_secs(seconds))
    };
    let time = || {
        text.parse::<Timestamp>()
            .or_else(|_| format!("{text}T00:00Z").parse())
            .ok()?
            .try_into()
            .ok()
    };
    [('h', 1), ('d', 24), ('w', 168)].into_iter().find_map(age).or_else(time)
}

/// Where Kandev's own variables put it.
fn local_database() -> Result<String, Error> {
    let variable =
        |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let home = live::home().unwrap_or_default();
    let path = variable("KANDEV_DATABASE_PATH").unwrap_or_else(|| home.join("data/kandev.db"));
    // A file from before a move to PostgreSQL would be out of date.
    let is_used = path.is_file()
        && variable("KANDEV_DATABASE_DRIVER").is_none_or(|driver| driver == *"sqlite");
    if is_used {
        Ok(path.display().to_string())
    } else {
        Err(Error::NoDatabase(path.display().to_string()))
    }
}

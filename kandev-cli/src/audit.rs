//! `kandev-workflow audit`.

use std::io::Write;
use std::time::{Duration, SystemTime};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use kandev_live::{AuditOptions, GroupBy};

use crate::args::{Audit, AuditFormat, By, Checks};
use crate::database::Database;
use crate::error::{Error, Exit};
use crate::output::Output;
use crate::policies::Policies;
use crate::{live, local_database};

pub async fn execute(arguments: &Audit, output: &mut Output) -> Result<Exit, Error> {
    let checks = Checks {
        config: arguments.config.clone(),
        no_config: arguments.no_config,
        ..Checks::default()
    };
    let address = match &arguments.db {
        Some(address) => address.clone(),
        None => local_database::find()?.display().to_string(),
    };
    let mut policies = Policies::new(&checks);
    let checker = policies.kandev_checker(&live::Address::Database(&address))?;

    let mut options = AuditOptions::default();
    if let Some(since) = &arguments.since {
        options.since = Some(moment(since, 0).ok_or(Error::Time("--since"))?);
    }
    if let Some(until) = &arguments.until {
        // `--until` includes its day.
        options.until = Some(moment(until, 1).ok_or(Error::Time("--until"))?);
    }
    if options.until.is_some() && options.until <= options.since {
        return Err(Error::EmptyPeriod);
    }
    options.workflow.clone_from(&arguments.workflow);
    options.policy_name = policies.all().next().map(|(path, _)| path.display().to_string());
    options.by = match arguments.by {
        By::Step => GroupBy::Step,
        By::Day => GroupBy::Day,
        By::Task => GroupBy::Task,
        By::Workflow => GroupBy::Workflow,
        By::Model => GroupBy::Model,
    };
    let audit = Database::named(&address)?
        .read(async |database| database.audit(&checker, &options).await)
        .await?;
    live::tell_notes(&audit.notes);
    match arguments.format {
        AuditFormat::Text => write!(output, "{audit}")?,
        AuditFormat::Json => output.json(&audit)?,
        AuditFormat::Csv => audit.write_csv(&mut *output)?,
        AuditFormat::Html => audit.write_html(&mut *output)?,
    }
    Ok(if audit.passes() { Exit::Success } else { Exit::Findings })
}

/// An age, a time in RFC 3339, or the start of the local day that is `days_later` than a date.
fn moment(text: &str, days_later: i32) -> Option<SystemTime> {
    for (unit, hours) in [('h', 1), ('d', 24), ('w', 168)] {
        if let Some(count) = text.strip_suffix(unit) {
            let seconds = count.parse::<u64>().ok()?.checked_mul(hours * 3_600)?;
            return SystemTime::now().checked_sub(Duration::from_secs(seconds));
        }
    }
    let time = text.parse::<Timestamp>().or_else(|_| {
        let day = Date::strptime("%Y-%m-%d", text)?.checked_add(days_later.days())?;
        day.to_zoned_datetime(TimeZone::system()).map(|start| start.timestamp())
    });
    time.ok()?.try_into().ok()
}

//! Times as Go's driver keeps them in SQLite.

use std::time::SystemTime;

use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

/// A time without an offset is in UTC, and year 1 is Go's zero time.
pub(super) fn parse(text: &str) -> Result<Option<Timestamp>, jiff::Error> {
    let pieces = Pieces::parse(text)?;
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let time = pieces.to_numeric_offset().unwrap_or(Offset::UTC).to_timestamp(civil)?;
    Ok((civil.year() > 1).then_some(time))
}

pub(super) fn parse_system(text: &str) -> Result<Option<SystemTime>, jiff::Error> {
    parse(text)?.map(TryInto::try_into).transpose()
}

pub(super) fn format(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S%.f+00:00").to_string()
}

pub(super) fn now() -> String {
    format(Timestamp::now())
}

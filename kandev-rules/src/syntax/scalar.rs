//! What a scalar means to Go's yaml.v3, which Kandev reads workflows with.

use super::{Kind, Node};

/// The words that a flag takes besides `true` and `false`, quoted or not.
pub(crate) const TRUE_WORDS: [&str; 8] = ["y", "Y", "yes", "Yes", "YES", "on", "On", "ON"];
pub(crate) const FALSE_WORDS: [&str; 8] = ["n", "N", "no", "No", "NO", "off", "Off", "OFF"];

#[derive(Debug, Clone, Copy)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

/// The kind of an unquoted scalar.
pub(super) fn plain_kind(text: &str) -> Kind {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Kind::Null,
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Kind::Bool,
        _ if !starts_like_a_number(text) => Kind::Text,
        _ if parse_number(text).is_some() => Kind::Number,
        _ if is_date(text) => Kind::Date,
        _ => Kind::Text,
    }
}

fn starts_like_a_number(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9' | b'+' | b'-' | b'.', ..])
}

fn parse_number(text: &str) -> Option<Number> {
    if !starts_like_a_number(text) {
        return None;
    }
    // Most numbers are plain decimals. A leading zero would mean octal.
    if matches!(text.as_bytes(), [b'1'..=b'9', ..] | b"0")
        && let Ok(decimal) = text.parse::<u64>()
    {
        return Some(Number::Integer(decimal.into()));
    }
    let (sign, unsigned) = match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    };
    match unsigned {
        ".inf" | ".Inf" | ".INF" => return Some(Number::Float(f64::from(sign) * f64::INFINITY)),
        ".nan" | ".NaN" | ".NAN" => return Some(Number::Float(f64::NAN)),
        _ if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') => return None,
        _ => {}
    }
    let stripped;
    let digits = if unsigned.contains('_') {
        stripped = unsigned.replace('_', "");
        &stripped
    } else {
        unsigned
    };
    let (radix, body) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
        [b'0', b'o' | b'O', ..] => (8, &digits[2..]),
        [b'0', b'b' | b'B', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    if let Ok(magnitude) = u64::from_str_radix(body, radix) {
        return Some(Number::Integer(i128::from(sign) * i128::from(magnitude)));
    }
    let float = digits.parse::<f64>().ok().filter(|float| float.is_finite());
    float.map(|float| Number::Float(f64::from(sign) * float))
}

/// Whether the text is a date such as `2026-01-02`, alone or before a time of day.
fn is_date(text: &str) -> bool {
    let (date, time) = text.split_once(['T', 't', ' ']).unwrap_or((text, "0:0:0"));
    let within = |part: &str, most: u8| {
        part.len() <= 2 && part.parse::<u8>().is_ok_and(|number| (1..=most).contains(&number))
    };
    let mut parts = date.splitn(3, '-');
    parts.next().is_some_and(|year| year.len() == 4 && year.bytes().all(|b| b.is_ascii_digit()))
        && parts.next().is_some_and(|month| within(month, 12))
        && parts.next().is_some_and(|day| within(day, 31))
        && time.matches(':').count() >= 2
        && time.bytes().all(|b| b.is_ascii_digit() || b":.+-Z".contains(&b))
}

impl Node {
    pub(crate) fn as_number(&self) -> Option<Number> {
        match self {
            Self::Scalar(_, Kind::Number, text) => parse_number(text),
            _ => None,
        }
    }

    /// A number that fits 64 bits, without its fraction.
    pub(crate) fn as_integer(&self) -> Option<i64> {
        match self.as_number()? {
            Number::Integer(number) => number.try_into().ok(),
            Number::Float(number) => (number.abs() < i64::MAX as f64).then_some(number as i64),
        }
    }

    pub(crate) fn as_flag(&self) -> Option<bool> {
        match self {
            Self::Scalar(_, Kind::Bool, text) => Some(text.starts_with(['t', 'T'])),
            Self::Scalar(_, Kind::Text, text) if TRUE_WORDS.contains(&text.as_str()) => Some(true),
            Self::Scalar(_, Kind::Text, text) if FALSE_WORDS.contains(&text.as_str()) => {
                Some(false)
            }
            _ => None,
        }
    }
}

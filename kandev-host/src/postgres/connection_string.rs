//! libpq's two forms of connection string. The driver's own parser refuses much of what they may say.
//!
//! No error quotes a value, since a slip in the syntax can put a password anywhere.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use crate::address_syntax::{AddressError, after_postgres_scheme, is_keyword};

/// Keywords and their values, none of which is empty.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct ConnectionString(pub(super) BTreeMap<String, String>);

pub(super) fn invalid(fault: impl Into<String>) -> AddressError {
    AddressError::ConnectionString(fault.into())
}

impl FromStr for ConnectionString {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let mut parsed = Self::default();
        match after_postgres_scheme(text) {
            Some(url) => parsed.read_url(url)?,
            None => parsed.read_pairs(text)?,
        }
        Ok(parsed)
    }
}

impl ConnectionString {
    pub(super) fn get(&self, keyword: &str) -> Option<&str> {
        self.0.get(keyword).map(String::as_str)
    }

    fn set(&mut self, keyword: &str, value: String) -> Result<(), AddressError> {
        if !is_keyword(keyword) {
            let may_be_secret = self.0.keys().any(|key| key.ends_with("password"));
            return Err(invalid(if may_be_secret || !is_word(keyword) {
                "it has an unknown keyword".to_owned()
            } else {
                format!("`{keyword}` is not a keyword")
            }));
        }
        if keyword != "password" && value.to_ascii_lowercase().contains("password=") {
            return Err(invalid(format!("the value of `{keyword}` runs into the password")));
        }
        if value.is_empty() {
            self.0.remove(keyword);
        } else {
            self.0.insert(keyword.to_owned(), value);
        }
        Ok(())
    }

    fn read_pairs(&mut self, mut text: &str) -> Result<(), AddressError> {
        while !text.trim().is_empty() {
            let pair = text.split_once('=').map(|(keyword, rest)| (keyword.trim(), rest));
            let (keyword, rest) = pair
                .filter(|(keyword, _)| !keyword.contains(char::is_whitespace))
                .ok_or_else(|| invalid("a word has no `=`; put a value with spaces in 'quotes'"))?;
            let value;
            (value, text) = take_value(rest.trim_start())?;
            self.set(keyword, value)?;
        }
        Ok(())
    }

    fn read_url(&mut self, url: &str) -> Result<(), AddressError> {
        // People leave `?`, `/` and `@` in a password unescaped.
        let is_query = |rest: &str| rest.split_once('=').is_some_and(|(key, _)| is_word(key));
        let query_at = url.match_indices('?').find(|&(at, _)| is_query(&url[at + 1..]));
        let head = &url[..query_at.map_or(url.len(), |(at, _)| at)];
        let authority = head.split('/').next().unwrap_or_default();
        let (login, rest) = match authority.rfind('@').or_else(|| head.rfind('@')) {
            Some(at) => (&url[..at], &url[at + 1..]),
            None => ("", url),
        };
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, dbname) = rest.split_once('/').unwrap_or((rest, ""));
        if rest.contains('=') {
            return Err(invalid("its parameters must follow a `?`"));
        }
        let servers = servers.split(',').map(host_and_port).collect::<Result<Vec<_>, _>>()?;
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.into_iter().unzip();

        let parts = [("user", user), ("password", password), ("dbname", dbname)];
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        let lists = [("host", hosts.as_str()), ("port", ports.as_str())];
        let lists = lists.into_iter().filter(|(_, list)| list.contains(|c| c != ','));
        for (keyword, value) in parts.into_iter().chain(lists) {
            self.set(keyword, decode(value)?)?;
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=').ok_or_else(|| invalid("a parameter has no `=`"))? {
                ("ssl", "true") => self.set("sslmode", "require".to_owned())?,
                // The `@` may end a password that has a `?`, so that the keyword is a part of it.
                (keyword, _) if query.contains('@') && !is_keyword(&decode(keyword)?) => {
                    return Err(invalid("it has an unknown keyword"));
                }
                (keyword, value) => self.set(&decode(keyword)?, decode(value)?)?,
            }
        }
        Ok(())
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
}

/// The value at the start of the text, and what follows it.
fn take_value(text: &str) -> Result<(String, &str), AddressError> {
    let quoted = text.strip_prefix('\'');
    let (mut value, mut rest) = (String::new(), quoted.unwrap_or(text).chars());
    loop {
        match (rest.next(), quoted.is_some()) {
            (Some('\\'), _) => value.extend(rest.next()),
            (None, true) => return Err(invalid("a quote is not closed")),
            (None, false) | (Some('\''), true) => break,
            (Some(c), false) if c.is_whitespace() => break,
            (Some(c), _) => value.push(c),
        }
    }
    Ok((value, rest.as_str()))
}

fn host_and_port(server: &str) -> Result<(&str, &str), AddressError> {
    let Some(ipv6) = server.strip_prefix('[') else {
        return Ok(server.split_once(':').unwrap_or((server, "")));
    };
    let parts = ipv6.split_once("]:").or_else(|| Some((ipv6.strip_suffix(']')?, "")));
    parts.ok_or_else(|| invalid("an IPv6 address must end in `]` or `]:PORT`"))
}

fn decode(text: &str) -> Result<String, AddressError> {
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| invalid("a `%` escape is not UTF-8"))
}

impl Display for ConnectionString {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut shown = Vec::new();
        for keyword in ["host", "hostaddr", "port", "dbname", "user"] {
            let Some(value) = self.get(keyword) else { continue };
            if may_hold_more(keyword, value) {
                return f.write_str("PostgreSQL");
            }
            shown.push(format!("{keyword}={value}"));
        }
        if shown.is_empty() {
            return f.write_str("PostgreSQL");
        }
        write!(f, "PostgreSQL ({})", shown.join(" "))
    }
}

/// Whether a value has a URL's punctuation, so that a slip may have put a password or a token into it.
fn may_hold_more(keyword: &str, value: &str) -> bool {
    let usual = match keyword {
        "host" | "hostaddr" => ":",
        "user" => "@",
        _ => "",
    };
    value.contains(|mark| "@:?#&;=".contains(mark) && !usual.contains(mark))
}

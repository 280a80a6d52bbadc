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
            let (value, after_value) = take_value(rest.trim_start())?;
            self.set(keyword, value)?;
            text = after_value;
        }
        Ok(())
    }

    fn read_url(&mut self, url: &str) -> Result<(), AddressError> {
        let (login, rest) = split_login(url);
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, dbname) = rest.split_once('/').unwrap_or((rest, ""));
        if rest.contains('=') {
            return Err(invalid("its parameters must follow a `?`"));
        }
        let servers = servers.split(',').map(host_and_port).collect::<Result<Vec<_>, _>>()?;
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.into_iter().unzip();

        for (keyword, value) in [("user", user), ("password", password), ("dbname", dbname)] {
            self.set(keyword, decode(value)?)?;
        }
        for (keyword, list) in [("host", hosts), ("port", ports)] {
            if list.iter().any(|item| !item.is_empty()) {
                self.set(keyword, decode(&list.join(","))?)?;
            }
        }
        self.read_query(query)
    }

    fn read_query(&mut self, query: &str) -> Result<(), AddressError> {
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

/// Splits a URL that has no scheme into its `user:password`, which may be empty, and what follows the `@`.
///
/// People leave `?`, `/` and `@` in a password unescaped, so only a `?` before `word=` starts the query.
fn split_login(url: &str) -> (&str, &str) {
    let is_query = |rest: &str| rest.split_once('=').is_some_and(|(key, _)| is_word(key));
    let before_query = match url.match_indices('?').find(|&(mark, _)| is_query(&url[mark + 1..])) {
        Some((mark, _)) => &url[..mark],
        None => url,
    };
    let authority = before_query.split('/').next().unwrap_or_default();
    match authority.rfind('@').or_else(|| before_query.rfind('@')) {
        Some(login_end) => (&url[..login_end], &url[login_end + 1..]),
        None => ("", url),
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
}

/// The value at the start of the text, and what follows it.
fn take_value(text: &str) -> Result<(String, &str), AddressError> {
    let quoted = text.strip_prefix('\'');
    let is_quoted = quoted.is_some();
    let mut rest = quoted.unwrap_or(text).chars();
    let mut value = String::new();
    loop {
        match rest.next() {
            Some('\\') => {
                if let Some(escaped) = rest.next() {
                    value.push(escaped);
                }
            }
            Some('\'') if is_quoted => break,
            Some(c) if !is_quoted && c.is_whitespace() => break,
            Some(c) => value.push(c),
            None if is_quoted => return Err(invalid("a quote is not closed")),
            None => break,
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

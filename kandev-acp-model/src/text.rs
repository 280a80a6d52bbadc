//! Showing users' text in messages.

use std::fmt::{self, Display, Formatter, Write};

/// Displays text with control characters escaped, so that it cannot steer a terminal or a log.
#[derive(Debug, Clone, Copy)]
pub struct Printable<'a>(pub &'a str);

impl Printable<'_> {
    /// Whether a character breaks a line, starts an escape sequence or reorders what follows.
    pub fn is_control(character: char) -> bool {
        character.is_control()
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    }
}

impl Display for Printable<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for character in self.0.chars() {
            if Self::is_control(character) {
                character.escape_default().fmt(f)?;
            } else {
                f.write_char(character)?;
            }
        }
        Ok(())
    }
}

/// Displays [`Printable`] text in backticks, cut after 100 characters.
#[derive(Debug, Clone, Copy)]
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(100) {
            Some((end, _)) => write!(f, "`{}…`", Printable(&self.0[..end])),
            None => write!(f, "`{}`", Printable(self.0)),
        }
    }
}

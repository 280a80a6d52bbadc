//! Tells an address from a file's name, however it is mistyped.

const SCHEMES: [&str; 4] = ["http", "https", "postgres", "postgresql"];
const SECRET_KEYS: [&str; 5] = ["password", "pwd", "secret", "token", "_key"];

/// Whether a person's text is a URL or a connection string, or a slip for one, and so may hold a secret. Show such a text
/// only as it has been parsed, and never take it for a file to create.
///
/// ```
/// use kandev_host::looks_like_address;
///
/// assert!(looks_like_address("postgres:/me:secret@db/kandev"));
/// assert!(looks_like_address("localhost:38429?token=secret"));
/// assert!(looks_like_address("db:5432:kandev:me:secret"));
/// assert!(!looks_like_address("boards/ship.yml"));
/// ```
pub fn looks_like_address(text: &str) -> bool {
    is_url(text) || (!is_plainly_a_path(text) && has_secret_key(text))
}

/// Whether the text is a URL, even one that has lost its scheme, a colon or a slash, such as `me:secret@db/kandev`.
pub(crate) fn is_url(text: &str) -> bool {
    let text = text.trim_start().to_ascii_lowercase();
    if text.contains("://") {
        return true;
    }
    if is_plainly_a_path(&text) {
        return false;
    }
    let has_scheme = SCHEMES
        .iter()
        .filter_map(|scheme| text.strip_prefix(scheme))
        .any(|rest| rest.starts_with([':', ';']) || rest.starts_with("//"));
    let has_login = text.contains(':') && text.contains('@');
    let has_query = text.split_once(['?', '#']).is_some_and(|(_, query)| query.contains('='));
    // As in a `.pgpass` file: HOST:PORT:DATABASE:USER:PASSWORD.
    let has_five_parts = text.matches(':').count() >= 4;
    has_scheme || has_login || has_query || has_five_parts
}

/// Whether the text begins at the root, at a drive, or with `./` or `../`.
fn is_plainly_a_path(text: &str) -> bool {
    let has_drive =
        matches!(text.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic());
    let rest = text.trim_start_matches('.');
    has_drive || (rest.starts_with(['/', '\\']) && !rest.starts_with("//"))
}

fn has_secret_key(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    text.match_indices('=').any(|(equals_sign, _)| {
        let before = text[..equals_sign].trim_end();
        SECRET_KEYS.iter().any(|key| before.ends_with(key))
    })
}

//! A change as a patch that `git apply` and `patch -p1` take.

use std::path::{Path, PathBuf};
use std::time::Duration;

use similar::TextDiff;

use crate::error::tell;
use crate::input;

/// Past this, a patch is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn unified(path: &Path, old: &str, new: &str) -> String {
    let name = if input::is_standard(path) { "<stdin>".to_owned() } else { relative(path) };
    // Git ends a line only at a line feed.
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    TextDiff::configure()
        .timeout(PATIENCE)
        .newline_terminated(true)
        .diff_slices(&old, &new)
        .unified_diff()
        .header(&quoted(&format!("a/{name}")), &quoted(&format!("b/{name}")))
        .to_string()
}

/// Git takes no path that is absolute, leads upwards or passes a link.
fn relative(path: &Path) -> String {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let here = Path::new(".").canonicalize().ok().filter(|here| path.starts_with(here));
    let repository = path.ancestors().find(|folder| folder.join(".git").exists());
    let base: PathBuf = here.unwrap_or_else(|| {
        let base = repository.or(path.parent()).unwrap_or(&path);
        tell(&format!("note: apply the patch for {} in {}", path.display(), base.display()));
        base.to_owned()
    });
    let parts = path.strip_prefix(base).unwrap_or(&path).iter();
    parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

/// As Git writes a name that could be misread.
fn quoted(name: &str) -> String {
    let is_plain = |byte: u8| !byte.is_ascii_control() && !b"\"\\".contains(&byte);
    if name.bytes().all(is_plain) {
        return if name.contains(' ') { format!("{name}\t") } else { name.to_owned() };
    }
    let escaped = name.bytes().map(|byte| match byte {
        _ if byte.is_ascii() && is_plain(byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

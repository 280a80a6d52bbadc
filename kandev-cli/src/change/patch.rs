//! A change as a patch that `git apply` and `patch -p1` take.

use std::path::{Path, PathBuf};
use std::time::Duration;

use similar::TextDiff;

use crate::error::tell;
use crate::input;

/// Past this, a patch is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn unified(path: &Path, base: &Path, old: &str, new: &str) -> String {
    let name = if input::is_standard(path) { "<stdin>".to_owned() } else { relative(path, base) };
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

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The folder in which one patch of all these files applies: the current one, else their repository,
/// else the nearest above them. Git takes no path that is absolute, leads upwards or passes a link.
pub fn base<'a>(paths: impl Iterator<Item = &'a Path>) -> PathBuf {
    let here = real(Path::new("."));
    let paths = Vec::from_iter(paths.map(real));
    let holds_all = |folder: &&Path| paths.iter().all(|path| path.starts_with(folder));
    if holds_all(&here.as_path()) {
        return here;
    }
    let Some(first) = paths.first() else { return here };
    let mut folders = first.ancestors().skip(1).filter(holds_all);
    let base = folders
        .clone()
        .find(|folder| folder.join(".git").exists())
        .or_else(|| folders.next())
        .unwrap_or(first);
    tell(&format!("note: apply the patch in {}", base.display()));
    base.to_owned()
}

fn relative(path: &Path, base: &Path) -> String {
    let path = real(path);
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

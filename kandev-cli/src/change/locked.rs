//! Replaces a file's text without losing another edit, its owner or its links.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use tempfile::NamedTempFile;

/// A file that no other `kandev-workflow` changes while this lives.
pub struct Locked {
    path: PathBuf,
    handle: Handle,
}

impl Locked {
    pub fn open(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize()?;
        loop {
            let handle = Handle::from_file(File::open(&path)?)?;
            handle.as_file().lock()?;
            // Whoever held the lock may have put a new file in this one's place.
            if handle == Handle::from_path(&path)? {
                return Ok(Self { path, handle });
            }
        }
    }

    pub fn file(&self) -> &File {
        self.handle.as_file()
    }

    pub fn ensure_writable(&self) -> io::Result<()> {
        if self.file().metadata()?.permissions().readonly() {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
        }
        OpenOptions::new().write(true).open(&self.path).map(drop)
    }

    /// In one step where a new file can stand in for the old, and otherwise in place.
    pub fn replace(self, text: &str) -> io::Result<()> {
        self.ensure_writable()?;
        let mut copy = NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
        copy.write_all(text.as_bytes())?;
        let metadata = self.file().metadata()?;
        let can_stand_in = take_identity(copy.as_file(), &metadata);
        copy.as_file().set_permissions(metadata.permissions())?;
        copy.as_file().sync_all()?;
        if can_stand_in {
            return copy.persist(&self.path).map(drop).map_err(|error| error.error);
        }
        // The copy outlives a crash that leaves the file half written.
        let (_, copy) = copy.keep().map_err(|error| error.error)?;
        let mut file = OpenOptions::new().write(true).open(&self.path)?;
        file.write_all(text.as_bytes())?;
        file.set_len(text.len() as u64)?;
        file.sync_all()?;
        fs::remove_file(copy)
    }
}

/// Whether the new file has the old one's owner, and the old one has no other name.
#[cfg(unix)]
fn take_identity(new: &File, old: &Metadata) -> bool {
    use std::os::unix::fs::{MetadataExt, fchown};
    old.nlink() == 1 && fchown(new, Some(old.uid()), Some(old.gid())).is_ok()
}

#[cfg(not(unix))]
fn take_identity(_: &File, _: &Metadata) -> bool {
    true
}

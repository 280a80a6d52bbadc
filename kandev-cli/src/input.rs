//! Files, folders and standard input.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use ignore::WalkBuilder;
use kandev_acp_model::{Capabilities, Catalogue};
use kandev_rules::limits;

use crate::error::Error;

pub struct Input {
    pub name: String,
    pub bytes: Vec<u8>,
}

pub fn read(path: &Path) -> Result<Input, Error> {
    if is_standard(path) {
        return read_from("<stdin>".to_owned(), Ok(io::stdin()));
    }
    read_from(path.display().to_string(), File::open(path))
}

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// Whether the path says nothing of where a workflow belongs: standard input, or a pipe such as `/dev/stdin` or `<(…)`.
pub fn is_nameless(path: &Path) -> bool {
    is_standard(path) || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Reads one byte more than a document may have, so that a larger one is refused without waiting.
pub fn read_from(name: String, source: io::Result<impl Read>) -> Result<Input, Error> {
    let mut bytes = Vec::new();
    match source
        .and_then(|source| source.take(limits::DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes))
    {
        Ok(_) => Ok(Input { name, bytes }),
        Err(cause) => Err(Error::Read { file: name, cause }),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Named,
    /// In a folder, where it may be any other YAML.
    Found,
}

/// The named files, and those under the named folders.
pub fn files(paths: &[PathBuf]) -> impl Iterator<Item = Result<(PathBuf, Origin), Error>> {
    paths.iter().flat_map(|path| -> Box<dyn Iterator<Item = _>> {
        if !path.is_dir() {
            return Box::new(std::iter::once(Ok((path.clone(), Origin::Named))));
        }
        Box::new(walk(path).filter_map(|entry| match entry {
            Ok(file) => may_be_workflow(&file).then_some(Ok((file, Origin::Found))),
            Err(error) => Some(Err(error)),
        }))
    })
}

/// All under a folder, by name. Hidden folders count; what git ignores doesn't.
pub fn walk(folder: &Path) -> impl Iterator<Item = Result<PathBuf, Error>> + use<> {
    WalkBuilder::new(folder)
        .hidden(false)
        .filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != "node_modules")
        .sort_by_file_name(Ord::cmp)
        .build()
        .map(|entry| Ok(entry?.into_path()))
}

pub fn may_be_workflow(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yml", "yaml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        && path.is_file()
}

pub fn text(path: &Path) -> Result<String, Error> {
    Ok(encoding_rs::UTF_8.decode(&read(path)?.bytes).0.into_owned())
}

/// Absolute, in its real folder. The file itself may be a link, or not exist yet.
pub fn placed(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    if let (Some(folder), Some(name)) = (path.parent(), path.file_name())
        && let Ok(real_folder) = folder.canonicalize()
    {
        return real_folder.join(name);
    }
    path
}

/// Each absolute path that a file has through the links in this one, [`placed`] first.
pub fn aliases(path: &Path) -> Vec<PathBuf> {
    let mut aliases = vec![placed(path)];
    let (Ok(absolute), Ok(real)) = (std::path::absolute(path), path.canonicalize()) else {
        return aliases;
    };
    if is_standard(path) || real == absolute {
        return aliases;
    }
    aliases.push(real);
    for folder in absolute.ancestors().skip(1) {
        if let (Ok(real_folder), Ok(rest)) = (folder.canonicalize(), absolute.strip_prefix(folder))
            && !rest.components().any(|part| part == Component::ParentDir)
        {
            aliases.push(real_folder.join(rest));
        }
    }
    aliases.dedup();
    aliases
}

/// Relative, if it is under the current folder.
pub fn shortened(path: &Path) -> PathBuf {
    let here = Path::new(".").canonicalize().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).to_owned()
}

pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// The name by which the current repository knows a file, or else its own; outside any, the shortest.
pub fn in_repository(path: &Path) -> String {
    let path = placed(path);
    let top_of = |file: &Path| {
        file.ancestors().skip(1).find(|folder| folder.join(".git").exists()).map(Path::to_owned)
    };
    let current = top_of(&placed(Path::new("-"))).filter(|top| path.starts_with(top));
    let top = current.or_else(|| top_of(&path));
    with_slashes(
        &top.and_then(|top| path.strip_prefix(top).ok())
            .map_or_else(|| shortened(&path), Path::to_owned),
    )
}

/// Reads `{family: [ACP configOptions]}`, with each name resolved to its family's id.
pub fn capabilities(path: &Path) -> Result<BTreeMap<String, Capabilities>, Error> {
    let (name, text) = (path.display().to_string(), text(path)?);
    let lists: BTreeMap<String, Capabilities> = match serde_json::from_str(&text) {
        Ok(lists) => lists,
        Err(cause) => return Err(Error::Capabilities { file: name, cause }),
    };
    if lists.is_empty() {
        return Err(Error::NoCapabilities(name));
    }
    let mut by_family = BTreeMap::new();
    for (agent_name, list) in lists {
        let family = family_id(&agent_name).to_owned();
        if by_family.insert(family.clone(), list).is_some() {
            return Err(Error::RepeatedFamily { file: name, family });
        }
    }
    Ok(by_family)
}

pub fn offered_by<'a>(
    offered: &'a BTreeMap<String, Capabilities>,
    family: &str,
) -> Result<&'a Capabilities, Error> {
    let unknown = || {
        Error::unknown(
            "family in the capabilities file named",
            family,
            offered.keys().map(String::as_str),
        )
    };
    offered.get(family_id(family)).ok_or_else(unknown)
}

pub fn family_id(name: &str) -> &str {
    Catalogue::builtin().family_id(name)
}

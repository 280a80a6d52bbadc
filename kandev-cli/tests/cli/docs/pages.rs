//! Finds the code that the README and `docs/` show.

use std::fs;
use std::path::Path;

const TOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// A file's text, by its path from the top of the repository.
pub fn read(path: &str) -> String {
    fs::read_to_string(Path::new(TOP).join(path)).unwrap()
}

/// A fenced block of code.
pub struct Block {
    pub page: String,
    /// What follows the opening fence, such as `rust,ignore`.
    pub label: String,
    pub code: String,
}

/// The blocks of this language, on every page.
pub fn blocks(language: &str) -> Vec<Block> {
    let mut pages = vec!["README.md".to_owned()];
    for entry in fs::read_dir(Path::new(TOP).join("docs")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.ends_with(".md") {
            pages.push(format!("docs/{name}"));
        }
    }
    let mut blocks = Vec::new();
    for page in pages {
        // Every second part is inside a fence.
        for fenced in read(&page).split("\n```").skip(1).step_by(2) {
            let (label, code) = fenced.split_once('\n').unwrap();
            if label.split(',').next() == Some(language) {
                blocks.push(Block { page: page.clone(), label: label.into(), code: code.into() });
            }
        }
    }
    assert!(!blocks.is_empty(), "no page has a block of {language}");
    blocks
}

/// The first code in a page's prose that begins like this, without its backticks.
pub fn inline(page: &str, beginning: &str) -> String {
    let text = read(page);
    let Some((_, rest)) = text.split_once(&format!("`{beginning}")) else {
        panic!("{page} shows no `{beginning}…`");
    };
    format!("{beginning}{}", rest.split_once('`').unwrap().0)
}

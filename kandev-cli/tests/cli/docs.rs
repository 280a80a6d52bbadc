//! What the manual quotes is what the code holds.

use kandev_lint::Lint;

use crate::support::run;

fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn quoted_code_is_current() {
    let quotes = [
        ("README.md", "kandev-workflow/examples/quick_start.rs"),
        ("docs/go.md", "kandev-host/src/sqlite/patch.sql"),
        ("docs/go.md", "kandev-host/src/sqlite/snapshot.sql"),
        ("docs/go.md", "kandev-host/src/postgres/patch.sql"),
        ("docs/go.md", "kandev-host/src/postgres/merge.sql"),
        ("docs/go.md", "bindings/go/example/patch.sql"),
        ("docs/go.md", "bindings/go/example/snapshot.sql"),
    ];
    for (page, source) in quotes {
        let code: String =
            read(source).split_inclusive('\n').skip_while(|line| line.starts_with("//!")).collect();
        assert!(read(page).contains(code.trim()), "{page} has another version of {source}");
    }
}

#[test]
fn the_readme_shows_what_run_prints() {
    let printed =
        run(&["run", "examples/plan-implement-review.yml", "--family", "codex"], "").stdout;
    assert!(read("README.md").contains(&format!("--family codex\n{printed}```")));
}

#[test]
fn every_lint_has_an_entry() {
    let page = read("docs/findings.md");
    assert_eq!(Lint::ALL.iter().find(|lint| !page.contains(&format!("`{}`", lint.code()))), None);
}

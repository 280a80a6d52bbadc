//! The README's example. Run it from the top of the repository.

use kandev_lint::Checker;
use kandev_rules::Document;

fn main() -> std::io::Result<()> {
    let text = std::fs::read_to_string("examples/forgotten-restore.yml")?;
    for finding in Checker::default().check(&Document::read(&text)) {
        println!("{}: {}", finding.code, finding.message);
    }
    Ok(())
}

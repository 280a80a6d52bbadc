//! Every policy that the manual shows can be read.

use kandev_lint::Policy;

use super::pages::blocks;

/// The TOML that configures other programs: Cargo and Helix.
const OTHER_TABLES: [&str; 3] = ["[dependencies]", "[language-server.", "[editor."];

#[test]
fn every_policy_parses() {
    let mut policies = blocks("toml");
    policies.retain(|block| !OTHER_TABLES.iter().any(|table| block.code.starts_with(table)));
    assert!(!policies.is_empty());
    for block in policies {
        if let Err(error) = block.code.parse::<Policy>() {
            panic!("{}: {error}\n{}", block.page, block.code);
        }
    }
}

//! Every Rust block of the manual compiles. Those that are only fragments are completed here.

use std::error::Error;

use kandev_acp_model::SelectOption;
use kandev_testkit::{MemoryStore, SimulatedAgent, conformance};
use kandev_workflow::host::*;

use super::pages::{blocks, read};

#[expect(
    dead_code,
    unused_variables,
    reason = "this is only compiled, as it names a server that isn't there"
)]
async fn opening_stores(
    your_pool: deadpool_postgres::Pool,
    text: &str,
) -> Result<(), Box<dyn Error>> {
    let store = SqliteStore::open("kandev.db").await?;
    let store = PostgresStore::connect("postgres://kandev@db/kandev").await?;
    let store = PostgresStore::from_pool(your_pool).await?;

    let address: Address = text.parse()?; // either kind; it prints without its password
    let store = AnyStore::open(&address).await?.with_history().await?;
    let tasks = AnyStore::open_read_only(&address).await?.tasks().await?;
    Ok(())
}

#[test]
fn the_conformance_suites_run_as_shown() {
    let your_fixture = MemoryStore::new().with_history();
    let models = SelectOption::new("model", "sol", ["sol", "luna"]);
    let your_transport = SimulatedAgent::new([models].into_iter().collect());
    pollster::block_on(async {
        conformance::check_task_store(&your_fixture).unwrap();
        conformance::check_agent(&your_transport).await.unwrap();
    });
}

fn without_spaces(code: &str) -> String {
    code.split_whitespace().collect()
}

#[test]
fn every_rust_block_is_compiled() {
    let compiled = without_spaces(
        &(read("kandev-workflow/examples/quick_start.rs") + include_str!("rust.rs")),
    );
    let crate_root = read("kandev-workflow/src/lib.rs");
    for block in blocks("rust") {
        let is_doctest = !block.label.contains("ignore")
            && crate_root.contains(&format!("#[doc = include_str!(\"../../{}\")]", block.page));
        assert!(
            is_doctest || compiled.contains(&without_spaces(&block.code)),
            "nothing compiles this block of {}; copy it into {}:\n{}",
            block.page,
            file!(),
            block.code
        );
    }
}

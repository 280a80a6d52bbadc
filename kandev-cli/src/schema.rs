//! `kandev-workflow schema`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use kandev_acp_model::{Catalogue, Resolution};
use kandev_lint::Policy;
use kandev_rules::schema;

use crate::args::SchemaKind;
use crate::error::{Error, Exit};
use crate::input;
use crate::output::Output;

pub fn execute(
    kind: SchemaKind,
    capabilities: &[PathBuf],
    output: &mut Output,
) -> Result<Exit, Error> {
    let mut schema = match kind {
        SchemaKind::Export => schema::export(),
        SchemaKind::Action => schema::action(),
        SchemaKind::Snapshot => schema::snapshot(),
        SchemaKind::Policy => Policy::schema(),
    };
    let mut offered = BTreeMap::new();
    for file in capabilities {
        offered.extend(input::capabilities(file)?);
    }
    for (id, list) in &offered {
        let mut names = BTreeSet::from([id.clone()]);
        if let Resolution::Known(family) = Catalogue::builtin().resolve(id) {
            names.extend([
                family.display_name.clone(),
                family.display_name.to_lowercase(),
                family.long_name.clone(),
            ]);
        }
        schema = schema::offering(schema, &Vec::from_iter(names.iter().map(String::as_str)), list);
    }
    output.json(&schema)?;
    Ok(Exit::Success)
}

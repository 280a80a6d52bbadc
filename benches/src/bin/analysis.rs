//! Reading and analysis, against parsing the same JSON into `serde_json::Value`.

#[path = "../../../kandev-pathflow/tests/plain_search/mod.rs"]
mod plain_search;

use std::error::Error;
use std::process::ExitCode;

use kandev_acp_model::{Catalogue, Field};
use kandev_benches::{FAMILIES, SIZES, Table, medians, task, workflow};
use kandev_pathflow::Analysis;
use kandev_rules::{Document, Workflow};
use plain_search::PlainSearch;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut inputs = Vec::new();
    for size in SIZES {
        let json = workflow(size).to_string();
        let document: Document = json.parse()?;
        inputs.push((json, document.to_yaml()?, document));
    }
    let times = medians(inputs.iter().flat_map(|(json, yaml, document)| {
        let workflow = &document.workflows()[0];
        [
            task(move || serde_json::from_str::<serde_json::Value>(json)),
            task(move || Document::read(json)),
            task(move || Analysis::new(workflow, Catalogue::builtin()).carries().count()),
            task(move || Document::read(yaml)),
        ]
    }));

    let mut table = Table::default();
    let mut smaller: Option<(f64, f64)> = None;
    for ((size, times), (_, _, document)) in SIZES.into_iter().zip(times.as_chunks().0).zip(&inputs)
    {
        let &[parse, read, analyse, yaml] = times;
        let plain = task(|| search_plainly(&document.workflows()[0]))().as_secs_f64();
        println!("{size} steps: P = {:.3} ms", parse * 1e3);
        table.ratio("read and validate JSON / P", read / parse, Some(1.5));
        table.ratio("graph and analysis / P", analyse / parse, (size >= 100).then_some(0.25));
        table.ratio("read and validate YAML / P", yaml / parse, None);
        table.ratio("plain search (one run) / P", plain / parse, None);
        if let Some((smaller_read, smaller_analyse)) = smaller.replace((read, analyse)) {
            table.ratio("reading / that of a tenth of the steps", read / smaller_read, Some(12.0));
            table.ratio(
                "analysis / that of a tenth of the steps",
                analyse / smaller_analyse,
                Some(12.0),
            );
        }
    }
    Ok(table.finish())
}

fn search_plainly(workflow: &Workflow) -> usize {
    let search = PlainSearch::new(workflow.steps(), Catalogue::builtin(), false);
    let fields = [Field::Model, Field::option("effort")];
    let pairs = (0..workflow.steps().len()).flat_map(|step| FAMILIES.map(|family| (step, family)));
    let undecided = pairs.filter(|&(step, family)| search.operation(step, family).is_none());
    undecided
        .filter(|&(step, family)| {
            fields.iter().any(|field| !search.sources(step, family, field).is_empty())
        })
        .count()
}

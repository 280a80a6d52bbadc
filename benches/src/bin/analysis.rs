//! Reading and analysis, against parsing the same JSON into `serde_json::Value`.

// A link to the tests' own search; `cargo package` follows a link, but not a path out of the crate.
#[path = "../plain_search.rs"]
mod plain_search;

use std::error::Error;
use std::process::ExitCode;

use kandev_acp_model::{Catalogue, Field};
use kandev_benches::{FAMILIES, SIZES, Table, Task, medians, task, workflow};
use kandev_pathflow::Analysis;
use kandev_rules::{Document, Workflow};
use plain_search::PlainSearch;

/// Growth is measured on this many steps at each size, in as many different workflows as that takes.
/// One small workflow, repeated, is served from the CPU's cache and branch predictor, and a large one
/// isn't; that ratio is printed too.
const VOLUME: usize = 10_000;
const GROWTH_RUNS: usize = 3;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut table = Table::default();
    let mut inputs = Vec::new();
    for size in SIZES {
        let seeds = 0..(VOLUME / size) as u64;
        let texts: Vec<String> = seeds.map(|seed| workflow(size, seed).to_string()).collect();
        let documents: Vec<Document> =
            texts.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
        inputs.push((texts, documents[0].to_yaml()?, documents));
    }
    let times = medians(inputs.iter().flat_map(|(texts, yaml, documents)| {
        [
            task(|| serde_json::from_str::<serde_json::Value>(&texts[0])),
            task(|| Document::read(&texts[0])),
            task(|| analyse(&documents[0])),
            task(|| Document::read(yaml)),
            task(|| granit_parser::Parser::new_from_str(yaml).count()),
        ]
    }));
    let reading_growth = growth(|size| each(&inputs[size].0, |text| Document::read(text)));
    let analysis_growth = growth(|size| each(&inputs[size].2, analyse));

    let (times, _) = times.as_chunks::<5>();
    for (index, (size, (_, _, documents))) in SIZES.into_iter().zip(&inputs).enumerate() {
        let [parse, read, analysis, yaml, events] = times[index];
        let plain = task(|| search_plainly(&documents[0].workflows()[0]))();
        println!("{size} steps: P = {:.3} ms", parse * 1e3);
        table.ratio("read and validate JSON / P", read / parse, Some(1.5));
        table.ratio("graph and analysis / P", analysis / parse, (size >= 100).then_some(0.25));
        table.ratio("read and validate YAML / P", yaml / parse, Some(12.0));
        table.ratio("  the YAML parser's events alone / P", events / parse, None);
        table.ratio("plain search (one run) / P", plain.as_secs_f64() / parse, None);
        if let Some(smaller) = index.checked_sub(1) {
            let repeating = |task: usize| times[index][task] / times[smaller][task];
            table.ratio(
                "reading / that of a tenth of the steps",
                reading_growth[smaller],
                Some(12.0),
            );
            table.ratio("  the same, repeating one workflow", repeating(1), None);
            table.ratio(
                "analysis / that of a tenth of the steps",
                analysis_growth[smaller],
                Some(12.0),
            );
            table.ratio("  the same, repeating one workflow", repeating(2), None);
        }
    }
    Ok(table.finish())
}

/// What a workflow of each size costs in workflows of the size before. The sizes take turns with
/// nothing between them, since the target leaves only a fifth for noise.
fn growth<'a>(whole_volume: impl Fn(usize) -> Task<'a>) -> Vec<f64> {
    let runs = [(); GROWTH_RUNS].map(|()| medians((0..SIZES.len()).map(&whole_volume)));
    let median = |size: usize| {
        let mut ratios = runs.each_ref().map(|times| times[size] / times[size - 1] * 10.0);
        ratios.sort_by(f64::total_cmp);
        ratios[GROWTH_RUNS / 2]
    };
    (1..SIZES.len()).map(median).collect()
}

fn each<'a, I, T>(inputs: &'a [I], work: impl Fn(&'a I) -> T + 'a) -> Task<'a> {
    task(move || inputs.iter().map(&work).collect::<Vec<T>>())
}

fn analyse(document: &Document) -> (usize, Analysis<'_>) {
    let analysis = Analysis::new(&document.workflows()[0], Catalogue::builtin());
    (analysis.carries().count(), analysis)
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

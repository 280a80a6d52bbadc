//! What every step runs with on both hosts, against parsing the same JSON into `serde_json::Value`.

use std::error::Error;
use std::process::ExitCode;

use kandev_acp_model::Catalogue;
use kandev_benches::{Table, medians, pinned_workflow, task};
use kandev_lint::Checker;
use kandev_pathflow::{Analysis, Moves};
use kandev_rules::Document;

/// One board's answer may be much larger than the next one's.
const BOARDS: u64 = 10;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut table = Table::default();
    for (size, has_default) in [(100, false), (100, true), (1_000, false), (1_000, true)] {
        let texts = (0..BOARDS).map(|seed| pinned_workflow(size, seed, has_default).to_string());
        let texts: Vec<String> = texts.collect();
        let documents: Vec<Document> =
            texts.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
        let times = medians(texts.iter().zip(&documents).flat_map(|(text, document)| {
            [
                task(|| serde_json::from_str::<serde_json::Value>(text)),
                task(|| answer(document, Moves::Board)),
                task(|| answer(document, Moves::Any)),
            ]
        }));
        let [parse, board, any] =
            [0, 1, 2].map(|first| times[first..].iter().step_by(3).sum::<f64>());
        println!("{size} steps, a tenth pinned, {} default", if has_default { "a" } else { "no" });
        for (name, moves, time, target) in
            [("the board's", Moves::Board, board, 1.0), ("any", Moves::Any, any, 2.0)]
        {
            let runs = documents.iter().map(|own| answer(own, moves)).sum::<Option<usize>>();
            let each = runs.ok_or("an answer is inexact")? as f64 / (size as f64 * BOARDS as f64);
            table.ratio(
                &format!("{name} moves, {each:.1} answers a step / P"),
                time / parse,
                Some(target),
            );
        }
    }
    Ok(table.finish())
}

/// How many things the steps may run with, if that is exact.
fn answer(document: &Document, moves: Moves) -> Option<usize> {
    let analysis = Analysis::new(&document.workflows()[0], Catalogue::builtin());
    let overview = Checker::default().with_moves(moves).overview(&analysis);
    let runs = analysis.board_order().iter().map(|&step| overview.runs().at(step).len());
    overview.runs().is_exact().then_some(runs.sum())
}

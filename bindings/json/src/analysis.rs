//! Methods that follow settings through a workflow. They go on despite a document's errors.

use kandev_acp_model::{Catalogue, Quoted};
use kandev_lint::{Checker, FamilyRow, StepChange, StepOverview, render};
use kandev_pathflow::{Analysis, Resolutions, Summary};
use kandev_rules::{Document, Step};
use serde::Serialize;

use crate::ErrorCode;
use crate::documents::{readable, step_of, unreadable, workflow};
use crate::reply::{Answered, Error, ok, or_builtin};

/// Ten thousand steps times 256 families would not fit in a reply.
const MOST_ITEMS: usize = 100_000;
const MOST_BYTES: usize = 32 << 20;

requests! {
    pub(crate) struct AnalyzeRequest {
        /// YAML or JSON text.
        document: String,
        /// Which of its workflows, from 0.
        workflow: Option<usize>,
        /// Only this family.
        family: Option<String>,
        catalogue: Option<Catalogue>,
    }
}

requests_with_setup! {
    struct ExplainRequest {
        /// YAML or JSON text.
        document: String,
        /// Which of its workflows, from 0.
        workflow: Option<usize>,
        /// Only this family.
        family: Option<String>,
        /// Only the step with this index, in full.
        step: Option<usize>,
    }

    struct GraphRequest {
        /// YAML or JSON text.
        document: String,
        /// Which of its workflows, from 0.
        workflow: Option<usize>,
        /// Only this family.
        family: Option<String>,
    }

    struct DiffRequest {
        /// The document as it was: YAML or JSON text.
        old: String,
        /// The document as it is.
        new: String,
    }
}

replies! {
    pub(crate) struct Flow<'a> {
        /// The steps' names. Elsewhere a step is its index here.
        steps: Vec<&'a str>,
        /// The ids of the families that rules name.
        families: Vec<&'a str>,
        carries: Vec<ExplainedCarry<'a>>,
        /// Whether the list was cut, at 100,000 items or 32 MiB.
        has_more: bool,
    }

    struct ExplainedCarry<'a> {
        #[serde(flatten)]
        summary: Summary<'a>,
        resolutions: Resolutions,
    }

    pub(crate) struct Table<'a> {
        /// What each step may run with.
        steps: Vec<StepOverview<'a>>,
        /// How many conversations a task has that goes from the start step through each later one.
        conversations: usize,
        /// What rules do, by family and field.
        rows: Vec<FamilyRow<'a>>,
        /// Whether a list was cut, at 100,000 items or 32 MiB.
        has_more: bool,
    }

    pub(crate) struct Changes {
        changes: Vec<StepChange>,
        /// Every change, for a pull request's comment, even if the list was cut.
        markdown: String,
        /// Whether the list was cut, at 100,000 items or 32 MiB.
        has_more: bool,
    }

    pub(crate) struct Graph {
        mermaid: String,
    }
}

/// The items that fit in a reply, and whether more follow.
fn take_within_limits<T: Serialize>(items: impl Iterator<Item = T>) -> (Vec<T>, bool) {
    let mut kept = Vec::new();
    let mut bytes = 0;
    for item in items {
        if kept.len() == MOST_ITEMS || bytes > MOST_BYTES {
            return (kept, true);
        }
        bytes += serde_json::to_vec(&item).map_or(0, |json| json.len());
        kept.push(item);
    }
    (kept, false)
}

/// The workflow with this index, analysed. The family must be one that the document or the catalogue knows.
fn analysis<'a>(
    document: &'a Document,
    index: Option<usize>,
    catalogue: &'a Catalogue,
    family: Option<&str>,
) -> Result<Analysis<'a>, Error> {
    if let Some(name) = family
        && !document.knows_family(catalogue, name)
    {
        return Err(ErrorCode::InvalidRequest
            .because(format_args!("there is no agent family {}", Quoted(name))));
    }
    Ok(Analysis::new(workflow(document, index)?, catalogue).among(document.workflows()))
}

pub(crate) fn analyze(request: AnalyzeRequest) -> Answered<Flow<'static>> {
    let document = readable(&request.document)?;
    let catalogue = or_builtin(request.catalogue.as_ref());
    let analysis = analysis(&document, request.workflow, catalogue, request.family.as_deref())?;
    let family = request.family.as_deref().map(|name| catalogue.family_id(name));
    let carries =
        analysis.carries().filter(|carry| family.is_none_or(|wanted| carry.family == wanted));
    let mut summaries = analysis.summarize(carries.take(MOST_ITEMS + 1));
    summaries.sort_by_key(|summary| summary.carry.step);
    let (carries, has_more) = take_within_limits(
        summaries
            .into_iter()
            .map(|summary| ExplainedCarry { resolutions: summary.resolutions(), summary }),
    );
    let steps = analysis.workflow().steps().iter().map(Step::name).collect();
    ok(&Flow { steps, families: analysis.families().collect(), carries, has_more })
}

pub(crate) fn explain(request: ExplainRequest, checker: Checker<'_>) -> Answered<Table<'static>> {
    let document = readable(&request.document)?;
    let family = request.family.as_deref();
    let step = request.step;
    let analysis = analysis(&document, request.workflow, checker.catalogue(), family)?;
    if let Some(step) = step {
        // Refuses an index that is no step's.
        step_of(analysis.workflow(), step)?;
    }
    let families = match family {
        Some(name) => vec![checker.catalogue().family_id(name)],
        None => analysis.families().collect(),
    };
    let overview = checker.with_family(family).overview(&analysis).with_sights();
    let (rows, has_more_rows) = take_within_limits(
        families.into_iter().flat_map(|family_id| overview.rows(family_id, step)),
    );
    let (steps, has_more_steps) = take_within_limits(overview.steps(step));
    let has_more = has_more_rows || has_more_steps;
    ok(&Table { steps, conversations: overview.conversations(), rows, has_more })
}

pub(crate) fn graph(request: GraphRequest, checker: Checker<'_>) -> Answered<Graph> {
    let reading = Document::read(&request.document);
    let family = request.family.as_deref();
    let document = reading.document().ok_or_else(|| unreadable(&reading))?;
    let analysis = analysis(document, request.workflow, checker.catalogue(), family)?;
    ok(&Graph { mermaid: checker.with_family(family).flowchart(&reading, &[analysis]) })
}

pub(crate) fn diff(request: DiffRequest, checker: Checker<'_>) -> Answered<Changes> {
    let old = readable(&request.old)?;
    let new = readable(&request.new)?;
    let all_changes = checker.diff(old.workflows(), new.workflows());
    let markdown = render::changes_as_markdown(&all_changes, checker.catalogue());
    let (changes, has_more) = take_within_limits(all_changes.into_iter());
    ok(&Changes { markdown, changes, has_more })
}

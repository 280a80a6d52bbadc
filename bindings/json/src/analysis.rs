//! Methods that follow settings through a workflow. They go on despite a document's errors.

use std::slice;

use kandev_acp_model::{Catalogue, Quoted};
use kandev_lint::{Overview, Row, StepChange, StepOverview, render};
use kandev_pathflow::{Analysis, Host, Moves, Resolutions, Summary};
use kandev_rules::Step;
use serde::Serialize;

use crate::ErrorCode;
use crate::documents::{DescribedProfile, assumptions, readable, workflow};
use crate::reply::{Answered, ok, or_builtin};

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

    pub(crate) struct ExplainRequest {
        /// YAML or JSON text.
        document: String,
        /// Which of its workflows, from 0.
        workflow: Option<usize>,
        /// Only this family.
        family: Option<String>,
        /// Only the step with this index, in full.
        step: Option<usize>,
        catalogue: Option<Catalogue>,
        /// What the profile ids of stored steps stand for.
        profiles: Option<Vec<DescribedProfile>>,
        /// What runs the workflow. The default is `both`.
        host: Option<Host>,
        /// How cards move. The default is `board`.
        moves: Option<Moves>,
        /// The only agents that people pick. The default is any.
        agents: Option<Vec<String>>,
    }

    pub(crate) struct DiffRequest {
        /// The document as it was: YAML or JSON text.
        old: String,
        /// The document as it is.
        new: String,
        catalogue: Option<Catalogue>,
        /// What the profile ids of stored steps stand for.
        profiles: Option<Vec<DescribedProfile>>,
        /// What runs the workflow. The default is `both`.
        host: Option<Host>,
        /// How cards move. The default is `board`.
        moves: Option<Moves>,
        /// The only agents that people pick. The default is any.
        agents: Option<Vec<String>>,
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
        /// How many sessions a task has that goes from the start step through each later one.
        conversations: usize,
        /// What rules do, by family and field.
        rows: Vec<Row<'a>>,
        /// Whether a list was cut, at 100,000 items or 32 MiB.
        has_more: bool,
    }

    pub(crate) struct Changes {
        changes: Vec<StepChange>,
        /// The same, for a pull request's comment.
        markdown: String,
        /// Whether the list was cut, at 100,000 items or 32 MiB.
        has_more: bool,
    }

    pub(crate) struct Graph {
        mermaid: String,
    }
}

/// The items that fit in a reply, and whether more follow.
fn fitting<T: Serialize>(items: impl Iterator<Item = T>) -> (Vec<T>, bool) {
    let (mut kept, mut bytes) = (Vec::new(), 0);
    for item in items {
        if kept.len() == MOST_ITEMS || bytes > MOST_BYTES {
            return (kept, true);
        }
        bytes += serde_json::to_vec(&item).map_or(0, |json| json.len());
        kept.push(item);
    }
    (kept, false)
}

impl AnalyzeRequest {
    fn answer<T>(
        &self,
        answer: impl FnOnce(&Analysis<'_>, Option<&str>) -> Answered<T>,
    ) -> Answered<T> {
        let (document, catalogue) =
            (readable(&self.document)?, or_builtin(self.catalogue.as_ref()));
        if let Some(name) =
            self.family.as_ref().filter(|name| !document.knows_family(catalogue, name))
        {
            return Err(ErrorCode::InvalidRequest
                .because(format_args!("there is no agent family {}", Quoted(name))));
        }
        answer(
            &Analysis::new(workflow(&document, self.workflow)?, catalogue),
            self.family.as_deref().map(|name| catalogue.family_id(name)),
        )
    }
}

pub(crate) fn analyze(request: AnalyzeRequest) -> Answered<Flow<'static>> {
    request.answer(|analysis, family| {
        let carries =
            analysis.carries().filter(|carry| family.is_none_or(|family| carry.family == family));
        let mut summaries = analysis.summarize(carries.take(MOST_ITEMS + 1));
        summaries.sort_by_cached_key(|summary| summary.carry.step);
        let (carries, has_more) = fitting(
            summaries
                .into_iter()
                .map(|summary| ExplainedCarry { resolutions: summary.resolutions(), summary }),
        );
        ok(&Flow {
            steps: analysis.workflow().steps().iter().map(Step::name).collect(),
            families: analysis.families().collect(),
            carries,
            has_more,
        })
    })
}

pub(crate) fn explain(
    ExplainRequest { document, workflow, family, step, catalogue, profiles, host, moves, agents }: ExplainRequest,
) -> Answered<Table<'static>> {
    AnalyzeRequest { document, workflow, family, catalogue }.answer(|analysis, family| {
        if let Some(step) = step.filter(|&step| step >= analysis.workflow().steps().len()) {
            return Err(
                ErrorCode::InvalidRequest.because(format_args!("the workflow has no step {step}"))
            );
        }
        let overview =
            Overview::new(analysis, &assumptions(family, profiles, (host, moves, agents)));
        let families = family.map_or_else(|| analysis.families().collect(), |family| vec![family]);
        let (rows, has_more_rows) =
            fitting(families.into_iter().flat_map(|family| overview.rows(family, step)));
        let (steps, has_more_steps) = fitting(overview.steps(step));
        let (conversations, has_more) = (overview.conversations(), has_more_rows || has_more_steps);
        ok(&Table { steps, conversations, rows, has_more })
    })
}

pub(crate) fn graph(request: AnalyzeRequest) -> Answered<Graph> {
    request.answer(|analysis, family| {
        ok(&Graph {
            mermaid: render::flowchart(
                slice::from_ref(analysis),
                &assumptions(family, None, Default::default()),
            ),
        })
    })
}

pub(crate) fn diff(request: DiffRequest) -> Answered<Changes> {
    let (old, new) = (readable(&request.old)?, readable(&request.new)?);
    let (catalogue, assumptions) = (
        or_builtin(request.catalogue.as_ref()),
        assumptions(None, request.profiles, (request.host, request.moves, request.agents)),
    );
    let changes = kandev_lint::diff(old.workflows(), new.workflows(), catalogue, &assumptions);
    let (changes, has_more) = fitting(changes.into_iter());
    ok(&Changes { markdown: render::changes_as_markdown(&changes, catalogue), changes, has_more })
}

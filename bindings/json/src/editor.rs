//! The rule editor, which keeps its document between calls.

use std::collections::BTreeMap;

use kandev_acp_model::{Catalogue, Configuration, Probe, ProbeStatus};
use kandev_editor::{
    Context, Direction, Edit, FamilyView, FieldView, FindingView, ProfileChoice, Refusal, RunsView,
    StepView,
};
use kandev_lint::{BoardGraph, Policy};
use kandev_rules::{Code, Document, Step, Workflow};
use serde::Deserialize;
use serde_json::Value;

use crate::ErrorCode;
use crate::documents::readable;
use crate::reply::{self, Answered, Error, Nothing, ok};

requests! {
    pub(crate) struct OpenRequest {
        /// YAML or JSON text.
        document: String,
        /// Which of its workflows, from 0.
        workflow: Option<usize>,
        context: Option<EditorContext>,
    }

    /// Everything but the workflow.
    #[derive(Default)]
    #[serde(default)]
    struct EditorContext {
        /// The configured profiles. Only their families can be chosen for a rule.
        profiles: Vec<ProfileChoice>,
        /// By family: what `kandev-workflow probe` prints, or Kandev's `model_config`. Null is as if the family were left out.
        capabilities: BTreeMap<String, Option<Probe>>,
        /// Whether every edit is refused.
        is_read_only: bool,
        catalogue: Option<Catalogue>,
        /// The team's policy, as for `check`.
        policy: Option<Policy>,
        /// The document's path from the policy's folder.
        file: String,
        /// Whether the profiles' ids are made up, so that only an export can pin them.
        has_stand_in_profiles: bool,
        /// Whether the capabilities are only examples, against which no saved value is held.
        has_example_capabilities: bool,
    }

    struct WorkflowRequest {
        /// Which of the document's workflows, from 0.
        workflow: usize,
    }

    struct NewVersionRequest {
        /// The saved text, changed. Only its data is taken: comments stay those of the opened text.
        document: String,
    }

    struct RetryOptionsRequest {
        family: String,
        model: String,
    }

    struct LoadRequest {
        document: String,
        workflow: Option<usize>,
    }

    struct StepRequest {
        /// The step's index in its workflow.
        step: usize,
    }

    struct ApplyRequest {
        step: usize,
        edit: Edit,
    }

    struct BoardRequest {
        /// A family's id; absent for all together.
        family: Option<String>,
    }

    struct ProvideOptionsRequest {
        family: String,
        model: String,
        /// The model's `configOptions`, or the reply to Kandev's `resolve` request. Anything else is a failed look-up.
        #[serde(default)]
        #[cfg_attr(feature = "schemars", schemars(with = "Option<Probe>"))]
        options: Value,
    }

    pub(crate) struct SelectorRequest {
        capabilities: Probe,
        /// The chosen values. The default is the agent's current ones.
        values: Option<Configuration>,
    }
}

replies! {
    struct Overview<'a> {
        /// The names of the document's workflows.
        workflows: Vec<&'a str>,
        /// The families that this workflow's rules name.
        families: Vec<FamilyView>,
        board: BoardGraph<'a>,
        /// The steps with a warning of any kind, in board order.
        warned_steps: Vec<usize>,
        can_undo: bool,
        can_redo: bool,
        /// The index of the workflow that is shown.
        workflow: usize,
    }

    struct Waiting {
        /// The index of the workflow that is shown.
        workflow: usize,
        step_count: usize,
        /// The steps that can't be saved until a new model's options have come.
        steps: Vec<usize>,
        /// The steps that an answer or a new context may still change.
        unchecked: Vec<usize>,
        /// The look-ups that steps of any workflow wait for.
        awaited: Vec<LookUp>,
    }

    struct LookUp {
        family: String,
        model: String,
    }

    struct BoardRuns {
        steps: Vec<RunsView>,
    }

    struct StepLines {
        /// The line on which each step begins in the saved text, in the order written.
        lines: Vec<usize>,
    }

    struct FileFindings {
        findings: Vec<FindingView>,
    }

    struct Changed {
        /// The indices of the steps that changed.
        steps: Vec<usize>,
    }

    struct Saved {
        /// The whole document, with every edit.
        document: String,
        /// Why it had to be written anew as YAML, without its comments; null if only the edits were written.
        reformatted: Option<String>,
    }

    pub(crate) struct Selector {
        fields: Vec<FieldView>,
    }
}

impl From<EditorContext> for Context {
    fn from(request: EditorContext) -> Self {
        let mut context = Self::default();
        context.profiles = request.profiles;
        context.is_read_only = request.is_read_only;
        context.catalogue = request.catalogue.unwrap_or(context.catalogue);
        context.policy = request.policy.map(|policy| (policy.into(), request.file));
        context.has_stand_in_profiles = request.has_stand_in_profiles;
        context.has_example_offers = request.has_example_capabilities;
        for (name, probe) in request.capabilities {
            let Some(probe) = probe else { continue };
            let family = context.catalogue.family_id(&name).to_owned();
            context.offers.entry(family).or_default().probe = probe;
        }
        context
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        ErrorCode::Refused.because(refusal)
    }
}

/// A [`kandev_editor::Editor`] with the text that its document came from.
#[derive(Debug)]
pub struct JsonEditor {
    editor: kandev_editor::Editor,
    text: String,
}

methods! { &mut JsonEditor;
    "apply" => JsonEditor::apply,
    "check" => JsonEditor::check,
    "load" => JsonEditor::load,
    "overview" => JsonEditor::overview,
    "provide_options" => JsonEditor::provide_options,
    "redo" => JsonEditor::redo,
    "replace_document" => JsonEditor::replace_document,
    "retry_options" => JsonEditor::retry_options,
    "runs" => JsonEditor::runs,
    "save" => JsonEditor::save,
    "set_context" => JsonEditor::set_context,
    "show_workflow" => JsonEditor::show_workflow,
    "step" => JsonEditor::step,
    "step_lines" => JsonEditor::step_lines,
    "undo" => JsonEditor::undo,
    "view" => JsonEditor::view,
    "waiting_steps" => JsonEditor::waiting_steps,
}

impl JsonEditor {
    /// Opens a document. The error is a whole reply.
    pub fn open(request: &str) -> Result<Self, String> {
        reply::parse(request).and_then(Self::of_request).map_err(|error| reply::text(Err(error)))
    }

    fn of_request(request: OpenRequest) -> Result<Self, Error> {
        let OpenRequest { document: text, workflow, context } = request;
        let context = context.unwrap_or_default().into();
        let mut editor =
            kandev_editor::Editor::new(readable(&text)?, workflow.unwrap_or(0), context)?;
        editor.set_source(&text);
        Ok(Self { editor, text })
    }

    /// Runs one of the editor's methods, such as `view` or `apply`.
    pub fn call(&mut self, method: &str, request: &str) -> String {
        reply::text(dispatch(self, method, request))
    }

    fn view(&mut self, request: StepRequest) -> Answered<StepView> {
        ok(&self.editor.view(request.step)?)
    }

    fn apply(&mut self, ApplyRequest { step, edit }: ApplyRequest) -> Answered<StepView> {
        self.editor.apply(step, &edit)?;
        self.view(StepRequest { step })
    }

    fn step(&mut self, request: StepRequest) -> Answered<Step> {
        ok(&self.editor.step(request.step)?.for_update())
    }

    fn step_lines(&mut self, _: Nothing) -> Answered<StepLines> {
        ok(&StepLines { lines: self.editor.step_lines(&self.saved()?.document) })
    }

    fn undo(&mut self, _: Nothing) -> Answered<Changed> {
        ok(&Changed { steps: self.editor.go(Direction::Undo) })
    }

    fn redo(&mut self, _: Nothing) -> Answered<Changed> {
        ok(&Changed { steps: self.editor.go(Direction::Redo) })
    }

    fn show_workflow(&mut self, request: WorkflowRequest) -> Answered<()> {
        ok(&self.editor.show_workflow(request.workflow)?)
    }

    fn replace_document(&mut self, request: NewVersionRequest) -> Answered<Changed> {
        self.editor.replace_document(readable(&request.document)?)?;
        ok(&Changed { steps: Vec::from_iter(0..self.editor.workflow().steps().len()) })
    }

    fn retry_options(&mut self, request: RetryOptionsRequest) -> Answered<()> {
        self.editor.retry_options(&request.family, &request.model);
        ok(&())
    }

    fn waiting_steps(&mut self, _: Nothing) -> Answered<Waiting> {
        let awaited = self
            .editor
            .awaited_options()
            .into_iter()
            .map(|(family, model)| LookUp { family: family.to_owned(), model: model.to_owned() });
        ok(&Waiting {
            workflow: self.editor.workflow_index(),
            step_count: self.editor.workflow().steps().len(),
            steps: self.editor.waiting_steps(),
            unchecked: self.editor.unchecked_steps(),
            awaited: awaited.collect(),
        })
    }

    fn runs(&mut self, request: BoardRequest) -> Answered<BoardRuns> {
        ok(&BoardRuns { steps: self.editor.runs(request.family.as_deref()) })
    }

    fn check(&mut self, _: Nothing) -> Answered<FileFindings> {
        ok(&FileFindings { findings: self.editor.check(&self.saved()?.document) })
    }

    fn provide_options(&mut self, request: ProvideOptionsRequest) -> Answered<Changed> {
        let probe = probe_of_look_up(&request.options);
        ok(&Changed { steps: self.editor.provide_options(&request.family, &request.model, probe) })
    }

    fn set_context(&mut self, context: EditorContext) -> Answered<()> {
        self.editor.set_context(context.into());
        ok(&())
    }

    fn load(&mut self, request: LoadRequest) -> Answered<()> {
        self.editor.load(readable(&request.document)?, request.workflow.unwrap_or(0))?;
        self.editor.set_source(&request.document);
        self.text = request.document;
        ok(&())
    }

    fn overview(&mut self, request: BoardRequest) -> Answered<Overview<'static>> {
        let analysis = self.editor.analysis();
        let context = self.editor.context();
        let family = request.family.as_deref();
        ok(&Overview {
            workflows: self.editor.document().workflows().iter().map(Workflow::name).collect(),
            families: analysis.families().map(|id| context.family_view(id)).collect(),
            board: context.checker().with_family(family).board(&analysis),
            warned_steps: self.editor.warned_steps(family),
            can_undo: self.editor.can_undo(),
            can_redo: self.editor.can_redo(),
            workflow: self.editor.workflow_index(),
        })
    }

    fn save(&mut self, _: Nothing) -> Answered<Saved> {
        ok(&self.saved()?)
    }

    fn saved(&self) -> Result<Saved, Error> {
        let document = self.editor.document();
        match document.rewrite(&self.text) {
            Ok(text) => Ok(Saved { document: text, reformatted: None }),
            Err(reason) => {
                let yaml = document.to_yaml().map_err(|error| ErrorCode::Refused.because(error))?;
                let text = yaml + &later_documents(&self.text);
                Ok(Saved { document: text, reformatted: Some(reason.to_string()) })
            }
        }
    }
}

/// Reads the host's reply to a look-up. Only a list, or a reply that says `ok`, shows that a model has no options.
fn probe_of_look_up(reply: &Value) -> Probe {
    let has_text = |key: &str| reply[key].as_str().is_some_and(|text| !text.is_empty());
    let has_list = reply.is_array() || reply["config_options"].is_array();
    let is_answer = has_list || has_text("status") || has_text("error");
    if is_answer && let Ok(probe) = Probe::deserialize(reply) {
        return probe;
    }
    let mut failed = Probe::default();
    failed.status = ProbeStatus::Failed;
    failed.error = Some("The look-up gave no list of options.".to_owned());
    failed
}

/// The text after the first YAML document, starting with `---`. It must be kept when the first is written anew.
fn later_documents(text: &str) -> String {
    let reading = Document::read(text);
    let extra = reading.problems().iter().find(|problem| problem.code == Code::ExtraDocument);
    let Some(location) = extra.and_then(|problem| problem.location.as_ref()) else {
        return String::new();
    };
    let Some(before) = text.get(..location.span.start) else { return String::new() };
    let start = before.rfind(['\n', '\r']).map_or(before.len(), |line_end| line_end + 1);
    let rest = &text[start..];
    if rest.starts_with("---") { rest.to_owned() } else { format!("---\n{rest}") }
}

pub(crate) fn selector(
    SelectorRequest { capabilities, values }: SelectorRequest,
) -> Answered<Selector> {
    ok(&Selector { fields: kandev_editor::selector(&capabilities.capabilities, values.as_ref()) })
}

//! The rule editor, which keeps its document between calls.

use std::collections::BTreeMap;

use kandev_acp_model::{Catalogue, Configuration, Probe};
use kandev_editor::{AgentProfile, Context, Edit, FamilyView, FieldView, Refusal, StepView};
use kandev_lint::Board;
use kandev_rules::{Step, Workflow};

use crate::ErrorCode;
use crate::documents::readable;
use crate::methods::methods;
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
        profiles: Vec<AgentProfile>,
        /// By family: what `kandev-workflow probe` prints, or Kandev's `model_config`.
        capabilities: BTreeMap<String, Probe>,
        /// Whether every edit is refused.
        is_read_only: bool,
        catalogue: Option<Catalogue>,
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
        /// The model's `configOptions`, or the reply to Kandev's `resolve` request.
        options: Probe,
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
        board: Board<'a>,
        /// The steps with a warning of any kind, in board order.
        warned_steps: Vec<usize>,
        can_undo: bool,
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
        (context.profiles, context.is_read_only) = (request.profiles, request.is_read_only);
        context.catalogue = request.catalogue.unwrap_or(context.catalogue);
        for (name, probe) in request.capabilities {
            context
                .offers
                .entry(context.catalogue.family_id(&name).to_owned())
                .or_default()
                .probe = probe;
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
pub struct Editor {
    editor: kandev_editor::Editor,
    text: String,
}

methods! { &mut Editor;
    "apply" => Editor::apply,
    "load" => Editor::load,
    "overview" => Editor::overview,
    "provide_options" => Editor::provide_options,
    "save" => Editor::save,
    "set_context" => Editor::set_context,
    "step" => Editor::step,
    "undo" => Editor::undo,
    "view" => Editor::view,
}

impl Editor {
    /// Opens a document. The error is a whole reply.
    pub fn open(request: &str) -> Result<Self, String> {
        let open = |OpenRequest { document: text, workflow, context }| {
            let context = context.unwrap_or_default().into();
            Ok(Self {
                editor: kandev_editor::Editor::new(
                    readable(&text)?,
                    workflow.unwrap_or(0),
                    context,
                )?,
                text,
            })
        };
        reply::parse(request).and_then(open).map_err(|error| reply::text(Err(error)))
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
        ok(self.editor.step(request.step)?)
    }

    fn undo(&mut self, _: Nothing) -> Answered<Changed> {
        ok(&Changed { steps: Vec::from_iter(self.editor.undo()) })
    }

    fn provide_options(&mut self, request: ProvideOptionsRequest) -> Answered<Changed> {
        ok(&Changed {
            steps: self.editor.provide_options(&request.family, &request.model, request.options),
        })
    }

    fn set_context(&mut self, context: EditorContext) -> Answered<()> {
        self.editor.set_context(context.into());
        ok(&())
    }

    fn load(&mut self, request: LoadRequest) -> Answered<()> {
        self.editor.load(readable(&request.document)?, request.workflow.unwrap_or(0))?;
        self.text = request.document;
        ok(&())
    }

    fn overview(&mut self, request: BoardRequest) -> Answered<Overview<'static>> {
        let analysis = self.editor.analysis();
        ok(&Overview {
            workflows: self.editor.document().workflows().iter().map(Workflow::name).collect(),
            families: analysis.families().map(|id| self.editor.context().family_view(id)).collect(),
            board: Board::new(&analysis, request.family.as_deref()),
            warned_steps: self.editor.warned_steps(request.family.as_deref()),
            can_undo: self.editor.can_undo(),
        })
    }

    fn save(&mut self, _: Nothing) -> Answered<Saved> {
        let document = self.editor.document();
        ok(&match document.rewrite(&self.text) {
            Ok(document) => Saved { document, reformatted: None },
            Err(why) => Saved {
                document: document.to_yaml().map_err(|error| ErrorCode::Refused.because(error))?,
                reformatted: Some(why.to_string()),
            },
        })
    }
}

pub(crate) fn selector(
    SelectorRequest { capabilities, values }: SelectorRequest,
) -> Answered<Selector> {
    ok(&Selector { fields: kandev_editor::selector(&capabilities.capabilities, values.as_ref()) })
}

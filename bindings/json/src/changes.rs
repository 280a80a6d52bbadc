//! Methods that change a document's text.

use kandev_acp_model::Catalogue;
use kandev_lint::{
    ChangeError, Checker, Edited, FixError, FixScope, Fixed, MigrateOptions, Migrated, Remedy,
};
use kandev_rules::Rule;

use crate::ErrorCode;
use crate::reply::{Answered, Error, ok, or_builtin};

requests_with_setup! {
    struct FixRequest {
        /// YAML or JSON text.
        document: String,
        with: Remedy,
        /// Only in the steps with this name or id.
        step: Option<String>,
        /// Only for this family.
        family: Option<String>,
    }

    struct MigrateRequest {
        /// YAML or JSON text.
        document: String,
        /// Which of its workflows, from 0. The default is all.
        workflow: Option<usize>,
        /// The names or ids of the steps whose pins stay.
        keep_pins: Option<Vec<String>>,
        /// The permission modes that any step may get as the default profile's, where its `set_session_mode` is skipped.
        accepted_modes: Option<Vec<String>>,
    }
}

requests! {
    pub(crate) struct SetRequest {
        /// YAML or JSON text.
        document: String,
        /// Which of its workflows, from 0. The default is the one that has the step.
        workflow: Option<usize>,
        /// The step's name or id.
        step: String,
        /// The rule to write in place of any for its family.
        rule: Option<Rule>,
        /// Or the family whose rule to remove.
        remove: Option<String>,
        catalogue: Option<Catalogue>,
    }

    pub(crate) struct ReplaceRequest {
        /// YAML or JSON text.
        document: String,
        family: String,
        /// The model to replace.
        model: String,
        /// The model to put in its place.
        with: String,
        catalogue: Option<Catalogue>,
    }
}

pub(crate) fn fix(request: FixRequest, checker: Checker<'_>) -> Answered<Fixed> {
    let mut scope = FixScope::default();
    scope.step = request.step;
    scope.family = request.family;
    ok(&checker.fix(&request.document, request.with, &scope).map_err(declined_fix)?)
}

fn declined_fix(error: FixError) -> Error {
    let code = match error {
        FixError::Invalid(_) => ErrorCode::Unreadable,
        FixError::UnknownName(_) => ErrorCode::InvalidRequest,
        _ => ErrorCode::Refused,
    };
    code.because(error)
}

fn declined_change(error: ChangeError) -> Error {
    let code = match error {
        ChangeError::Invalid(_) => ErrorCode::Unreadable,
        ChangeError::UnknownName(_) | ChangeError::UnknownWorkflow(_) | ChangeError::BlankModel => {
            ErrorCode::InvalidRequest
        }
        _ => ErrorCode::Refused,
    };
    code.because(error)
}

pub(crate) fn set(request: SetRequest) -> Answered<Edited> {
    let (family, operation) = match (&request.rule, &request.remove) {
        (Some(rule), None) => (rule.agent_name(), Some(rule.operation().clone())),
        (None, Some(family)) => (family.as_str(), None),
        _ => return Err(ErrorCode::InvalidRequest.because("give either `rule` or `remove`")),
    };
    let SetRequest { document, workflow, step, catalogue, .. } = &request;
    let catalogue = or_builtin(catalogue.as_ref());
    ok(&kandev_lint::set_rule(document, catalogue, *workflow, step, family, operation)
        .map_err(declined_change)?)
}

pub(crate) fn replace(request: ReplaceRequest) -> Answered<Edited> {
    let ReplaceRequest { document, family, model, with, catalogue } = &request;
    let catalogue = or_builtin(catalogue.as_ref());
    ok(&kandev_lint::replace_model(document, catalogue, family, model, with)
        .map_err(declined_change)?)
}

pub(crate) fn migrate(request: MigrateRequest, checker: Checker<'_>) -> Answered<Migrated> {
    let mut options = MigrateOptions::default();
    options.workflow = request.workflow;
    options.keep_pins = request.keep_pins.unwrap_or_default();
    options.accepted_modes = request.accepted_modes.unwrap_or_default();
    ok(&checker.migrate_with(&request.document, &options).map_err(declined_change)?)
}

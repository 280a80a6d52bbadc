//! Methods that check and convert documents.

use std::collections::{BTreeMap, HashSet};

#[cfg(any(feature = "schemars", feature = "toml"))]
use kandev_lint::Policy;
use kandev_lint::render::{self, InFile};
use kandev_lint::{Checker, Finding, PolicyUsage};
use kandev_rules::{Descriptor, Document, Problem, Reading, Severity, Shape, Step, Workflow};
use serde_json::{Value, json};

use crate::ErrorCode;
use crate::reply::{Answered, Error, ok};
use crate::setup::DescribedProfile;

requests_with_setup! {
    struct CheckRequest {
        /// YAML or JSON text.
        document: String,
    }
}

requests! {
    pub(crate) struct ReadPolicyRequest {
        /// The text of a `kandev-workflow.toml`.
        text: String,
    }

    pub(crate) struct ValidateRequest {
        /// YAML or JSON text.
        document: String,
        /// The highest export version that the host can hold. A later one is an error.
        max_version: Option<i64>,
    }

    pub(crate) struct ValidateStepRequest {
        /// A stored or portable step.
        step: Value,
    }

    pub(crate) struct ToPortableRequest {
        /// Stored steps or a template, as text.
        document: String,
        /// The exported workflow's name.
        name: String,
        /// The profiles that steps may pin.
        profiles: Option<Vec<DescribedProfile>>,
    }

    pub(crate) struct ToStoredRequest {
        /// An export or a template, as text.
        document: String,
        /// Which of its workflows, from 0.
        workflow: Option<usize>,
        /// The new workflow's id.
        workflow_id: String,
        /// A different new id for each step, in the order written.
        step_ids: Vec<String>,
        /// The profiles that a descriptor may stand for. The first that matches exactly is used, and a tie is reported.
        profiles: Option<Vec<DescribedProfile>>,
        /// By step name, the id of the profile that a stored step has now. It stays while it matches.
        present: Option<BTreeMap<String, String>>,
        /// The same for the workflow's default.
        present_default: Option<String>,
        /// The highest export version that the host can hold. A later one is an error.
        max_version: Option<i64>,
    }
}

replies! {
    pub(crate) struct Findings<'a> {
        findings: Vec<InFile<'a>>,
        /// The policy's entries that match or silence nothing in this document. Only with a policy.
        #[serde(skip_serializing_if = "Option::is_none")]
        unused: Option<Vec<Finding>>,
    }

    pub(crate) struct ReadPolicy {
        #[cfg_attr(feature = "schemars", schemars(with = "Policy"))]
        policy: Value,
    }

    pub(crate) struct Validation<'a> {
        /// Whether no problem is an error, so that Kandev accepts it.
        is_valid: bool,
        problems: &'a [Problem],
        /// What kind of document it is, if it could be read.
        shape: Option<Shape>,
        workflows: Vec<WorkflowOutline<'a>>,
    }

    struct WorkflowOutline<'a> {
        name: &'a str,
        /// The steps' names, in the order written.
        steps: Vec<&'a str>,
    }

    pub(crate) struct StepValidation<'a> {
        is_valid: bool,
        problems: &'a [Problem],
    }

    pub(crate) struct Conversion<'a> {
        /// Whether neither the source nor the result has an error.
        is_valid: bool,
        problems: &'a [Problem],
        /// The result; null if the source has errors.
        #[cfg_attr(feature = "schemars", schemars(with = "Option<serde_json::Map<String, Value>>"))]
        document: Option<&'a Document>,
        /// The same as YAML.
        yaml: Option<String>,
        /// The descriptors that no profile was given for. A host with a matcher of its own calls again with what that finds.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        #[cfg_attr(feature = "schemars", schemars(default))]
        unmatched: Vec<Descriptor>,
    }
}

fn is_valid(problems: &[Problem]) -> bool {
    problems.iter().all(|problem| problem.severity != Severity::Error)
}

/// The document, errors or not, as long as there is one.
pub(crate) fn readable(text: &str) -> Result<Document, Error> {
    let reading = Document::read(text);
    let error = unreadable(&reading);
    reading.into_document().ok_or(error)
}

/// The error for a text that holds no document.
pub(crate) fn unreadable(reading: &Reading<'_>) -> Error {
    let cause = reading.problems().iter().rfind(|problem| problem.severity == Severity::Error);
    ErrorCode::Unreadable.because(cause.map(Problem::to_string).unwrap_or_default())
}

pub(crate) fn step_of(workflow: &Workflow, index: usize) -> Result<&Step, Error> {
    let unknown =
        || ErrorCode::InvalidRequest.because(format_args!("the workflow has no step {index}"));
    workflow.steps().get(index).ok_or_else(unknown)
}

pub(crate) fn workflow(document: &Document, index: Option<usize>) -> Result<&Workflow, Error> {
    let index = index.unwrap_or(0);
    document.workflows().get(index).ok_or_else(|| {
        ErrorCode::InvalidRequest.because(format_args!("the document has no workflow {index}"))
    })
}

pub(crate) fn check(request: CheckRequest, checker: Checker<'_>) -> Answered<Findings<'static>> {
    let file = request.file.as_deref().unwrap_or("<stdin>");
    let mut usage = PolicyUsage::default();
    let findings = checker.check_noting(&Document::read(&request.document), &mut usage);
    ok(&Findings {
        findings: findings.iter().map(|finding| render::in_file(finding, file)).collect(),
        unused: request.policy.is_some().then(|| checker.check_policy(&usage)),
    })
}

pub(crate) fn validate(request: ValidateRequest) -> Answered<Validation<'static>> {
    let reading = read_up_to(&request.document, request.max_version);
    let workflows = reading.document().map(Document::workflows).unwrap_or_default();
    ok(&Validation {
        is_valid: is_valid(reading.problems()),
        problems: reading.problems(),
        shape: reading.document().map(Document::shape),
        workflows: workflows
            .iter()
            .map(|workflow| WorkflowOutline {
                name: workflow.name(),
                steps: workflow.steps().iter().map(Step::name).collect(),
            })
            .collect(),
    })
}

pub(crate) fn validate_step(request: ValidateStepRequest) -> Answered<StepValidation<'static>> {
    // Go writes `Events` for a struct without JSON tags. Such a step's rules would go unread.
    if request.step.get("Events").is_some() {
        return Err(
            ErrorCode::InvalidRequest.because("`step` has `Events`; it must be in Kandev's JSON")
        );
    }
    let invalid = Step::from_value(&request.step).err();
    ok(&StepValidation {
        is_valid: invalid.is_none(),
        problems: invalid.as_ref().map_or(&[], |invalid| invalid.problems()),
    })
}

fn read_up_to(text: &str, version: Option<i64>) -> Reading<'_> {
    Document::read(text).up_to_version(version.unwrap_or(i64::MAX))
}

/// The reply for a source that has errors.
fn unconverted(source: &Reading<'_>) -> Answered<Conversion<'static>> {
    ok(&Conversion {
        is_valid: false,
        problems: source.problems(),
        document: None,
        yaml: None,
        unmatched: Vec::new(),
    })
}

fn converted(result: &Reading<'_>, unmatched: Vec<Descriptor>) -> Answered<Conversion<'static>> {
    let yaml = result
        .document()
        .map(Document::to_yaml)
        .transpose()
        .map_err(|error| ErrorCode::Refused.because(error))?;
    ok(&Conversion {
        is_valid: is_valid(result.problems()),
        problems: result.problems(),
        document: result.document(),
        yaml,
        unmatched,
    })
}

/// Kandev saves steps that it would not import, such as a nameless one, and still exports them.
fn could_be_saved(document: &Document) -> bool {
    let steps = || document.workflows().iter().flat_map(Workflow::steps);
    document.shape() == Shape::StoredSteps
        && steps().next().is_some()
        && steps().all(|step| Step::from_value(&json!(step)).is_ok())
}

pub(crate) fn to_portable(request: ToPortableRequest) -> Answered<Conversion<'static>> {
    let source = Document::read(&request.document);
    let document = match source.document() {
        Some(document) if is_valid(source.problems()) || could_be_saved(document) => document,
        _ => return unconverted(&source),
    };
    let profiles = request.profiles.unwrap_or_default();
    let descriptor_of = |id: &str| {
        let profile = profiles.iter().find(|profile| profile.id == id)?;
        Some(profile.descriptor.clone())
    };
    let result = workflow(document, None)?.to_portable(&request.name, descriptor_of);
    converted(&result, Vec::new())
}

pub(crate) fn to_stored(request: ToStoredRequest) -> Answered<Conversion<'static>> {
    let source = read_up_to(&request.document, request.max_version);
    let document = match source.document() {
        Some(document) if is_valid(source.problems()) => document,
        _ => return unconverted(&source),
    };
    let workflow = workflow(document, request.workflow)?;
    let distinct_ids: HashSet<&String> =
        request.step_ids.iter().filter(|id| !id.is_empty()).collect();
    let steps = workflow.steps().len();
    if request.step_ids.len() != steps || distinct_ids.len() != steps {
        return Err(ErrorCode::InvalidRequest
            .because(format_args!("`step_ids` must hold {steps} different ids")));
    }
    let mut ids = request.step_ids.iter().cloned();
    let mut unmatched = Vec::new();
    let matching_profiles = |wanted: &Descriptor| {
        let matches =
            request.profiles.iter().flatten().filter(|profile| wanted.matches(&profile.descriptor));
        let matches: Vec<String> = matches.map(|profile| profile.id.clone()).collect();
        if matches.is_empty() && !unmatched.contains(wanted) {
            unmatched.push(wanted.clone());
        }
        matches
    };
    let present_profile = |step: Option<&Step>| match step {
        Some(step) => request.present.as_ref()?.get(step.name()).cloned(),
        None => request.present_default.clone(),
    };
    let result = workflow.to_stored(
        &request.workflow_id,
        |_| ids.next().unwrap_or_default(),
        matching_profiles,
        present_profile,
    );
    converted(&result, unmatched)
}

#[cfg(feature = "toml")]
pub(crate) fn read_policy(ReadPolicyRequest { text }: ReadPolicyRequest) -> Answered<ReadPolicy> {
    text.parse::<Policy>().map_err(|error| ErrorCode::Unreadable.because(error))?;
    ok(&ReadPolicy {
        policy: toml::from_str(&text).map_err(|error| ErrorCode::Unreadable.because(error))?,
    })
}

#[cfg(not(feature = "toml"))]
pub(crate) fn read_policy(
    ReadPolicyRequest { text: _text }: ReadPolicyRequest,
) -> Answered<ReadPolicy> {
    Err(ErrorCode::UnknownMethod.because("this build reads no TOML; pass the policy as an object"))
}

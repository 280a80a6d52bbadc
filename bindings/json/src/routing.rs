//! The method that says which session runs a step.

use kandev_acp_model::Catalogue;
use kandev_rules::{Candidate, Descriptor, Earlier, Profile, Route, Via};

use crate::ErrorCode;
use crate::documents::{readable, workflow};
use crate::reply::{Answered, ok, or_builtin};

requests! {
    pub(crate) struct RouteRequest {
        /// YAML or JSON text.
        document: String,
        /// Which of its workflows, from 0.
        workflow: Option<usize>,
        /// The index of the step that is entered.
        step: usize,
        /// The index of the step that the task was in. If that is `step`, it is entered again.
        from: Option<usize>,
        #[serde(default)]
        via: Via,
        /// All of the task's sessions, oldest first.
        sessions: Vec<RoutedSession>,
        catalogue: Option<Catalogue>,
    }

    struct RoutedSession {
        id: String,
        /// What launched it, if the document is stored steps.
        profile_id: Option<String>,
        /// What launched it, if the document is an export.
        profile: Option<Descriptor>,
        #[serde(default)]
        is_active: bool,
        #[serde(default)]
        is_original: bool,
        #[serde(default)]
        is_finished: bool,
        /// The indices of the steps that last ran in it.
        #[serde(default)]
        last_ran: Vec<usize>,
    }
}

replies! {
    pub(crate) struct Routed<'a> {
        arrival: SessionArrival,
        /// The session, unless it is to be created.
        session_id: Option<&'a str>,
        /// What to launch a new session with. With neither, it is what the person chose.
        profile_id: Option<String>,
        profile: Option<Descriptor>,
        /// The session that the switch finishes for good.
        finishes: Option<&'a str>,
        /// Whether the step's context reset, rule and mode follow.
        runs_on_enter: bool,
        starts_prompt: bool,
    }

    #[serde(rename_all = "snake_case")]
    enum SessionArrival {
        Created,
        Kept,
        Reused,
    }
}

pub(crate) fn route(request: RouteRequest) -> Answered<Routed<'static>> {
    let (document, catalogue) =
        (readable(&request.document)?, or_builtin(request.catalogue.as_ref()));
    let (workflow, sessions) = (workflow(&document, request.workflow)?, &request.sessions);
    let find = |step: usize| {
        let unknown =
            || ErrorCode::InvalidRequest.because(format_args!("the workflow has no step {step}"));
        workflow.steps().get(step).ok_or_else(unknown)
    };
    let (step, left) = (find(request.step)?, request.from.map(find).transpose()?);
    let written = workflow.demand(request.step);
    let mut demand = written.clone().map(|profile| profile.resolved(catalogue));
    if request.from == Some(request.step) {
        demand = demand.again();
    }
    let candidate = |session: &RoutedSession| {
        let mut candidate = Candidate::new(match demand.profile {
            Some(Profile::Id(_)) => session.profile_id.clone().map(Profile::Id),
            _ => session.profile.clone().map(|own| Profile::Descriptor(own).resolved(catalogue)),
        });
        candidate.is_active = session.is_active;
        candidate.is_original = session.is_original;
        candidate.is_finished = session.is_finished;
        candidate.is_target = matches!(demand.target, Some(Earlier::Step(source)) if session.last_ran.contains(&source));
        candidate
    };
    let route = demand.route(request.via, &sessions.iter().map(candidate).collect::<Vec<_>>());
    let (arrival, session) = match route {
        Route::Keep(index) => (SessionArrival::Kept, Some(&sessions[index])),
        Route::Reuse(index) => (SessionArrival::Reused, Some(&sessions[index])),
        Route::Create | Route::CreateLike(_) => (SessionArrival::Created, None),
    };
    let (profile_id, profile) = match (route, written.profile) {
        (Route::CreateLike(index), _) => {
            (sessions[index].profile_id.clone(), sessions[index].profile.clone())
        }
        (Route::Create, Some(Profile::Id(id))) => (Some(id), None),
        (Route::Create, Some(Profile::Descriptor(descriptor))) => (None, Some(descriptor)),
        _ => (None, None),
    };
    let has_switched = !sessions.is_empty() && !matches!(route, Route::Keep(_));
    let is_finishing = has_switched && left.is_some_and(|left| left.completes_session());
    let runs_on_enter = sessions.is_empty() || request.via.runs_on_enter();
    ok(&Routed {
        arrival,
        session_id: session.map(|session| &*session.id),
        profile_id,
        profile,
        finishes: sessions
            .iter()
            .rfind(|session| is_finishing && session.is_active)
            .map(|session| &*session.id),
        runs_on_enter,
        starts_prompt: runs_on_enter && step.starts_prompt(has_switched),
    })
}

//! The method that says which session runs a step.

use kandev_acp_model::Catalogue;
use kandev_rules::{Candidate, Descriptor, Ledger, Profile, Route, Via};

use crate::documents::{readable, step_of, workflow};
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
        /// How the task had come to `from`. The default is `turn_start`: it has its session, and no more.
        from_via: Option<Via>,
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
        #[serde(default)]
        is_passthrough: bool,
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
        /// Whether the context is reset now, which an entry that is repeated doesn't do again.
        resets_context: bool,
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
    let (step, written) = (step_of(workflow, request.step)?, workflow.demand(request.step));
    let mut ledger = Ledger::default();
    ledger.stay.step = request.from;
    ledger.stay.via = request.from_via.unwrap_or(Via::TurnStart);
    if let Some(from) = request.from {
        ledger.stay.completes = step_of(workflow, from)?.completes_session();
    }
    for (number, session) in sessions.iter().enumerate() {
        let mut candidate = Candidate::new(match written.profile {
            Some(Profile::Id(_)) => session.profile_id.clone().map(Profile::Id),
            _ => session
                .profile
                .clone()
                .map(|descriptor| Profile::Descriptor(descriptor).resolved(catalogue)),
        });
        (candidate.is_active, candidate.is_original) = (session.is_active, session.is_original);
        (candidate.is_finished, candidate.is_passthrough) =
            (session.is_finished, session.is_passthrough);
        ledger.sessions.push(candidate);
        ledger.last_ran.extend(session.last_ran.iter().map(|&step| (step, number)));
    }
    let demand = written.clone().map(|profile| profile.resolved(catalogue));
    let admission = ledger.admit(request.step, step, demand, request.via);
    let route = admission.route;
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
    ok(&Routed {
        arrival,
        session_id: session.map(|session| &*session.id),
        profile_id,
        profile,
        finishes: admission.finishes.map(|index| &*sessions[index].id),
        runs_on_enter: admission.stay.via.runs_on_enter(),
        resets_context: admission.resets_context,
        starts_prompt: admission.starts_prompt,
    })
}

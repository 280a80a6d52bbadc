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

impl RoutedSession {
    /// `has_profile_ids` says whether the step names its profile by id, and not by descriptor.
    fn candidate(&self, has_profile_ids: bool, catalogue: &Catalogue) -> Candidate<Profile> {
        let profile = if has_profile_ids {
            self.profile_id.clone().map(Profile::Id)
        } else {
            self.profile
                .clone()
                .map(|descriptor| Profile::Descriptor(descriptor).resolved(catalogue))
        };
        let mut candidate = Candidate::new(profile);
        candidate.is_active = self.is_active;
        candidate.is_original = self.is_original;
        candidate.is_finished = self.is_finished;
        candidate.is_passthrough = self.is_passthrough;
        candidate
    }
}

pub(crate) fn route(request: RouteRequest) -> Answered<Routed<'static>> {
    let document = readable(&request.document)?;
    let catalogue = or_builtin(request.catalogue.as_ref());
    let workflow = workflow(&document, request.workflow)?;
    let step = step_of(workflow, request.step)?;
    let sessions = &request.sessions;
    let written_demand = workflow.demand(request.step);
    let has_profile_ids = matches!(written_demand.profile, Some(Profile::Id(_)));

    let mut ledger = Ledger::default();
    ledger.stay.step = request.from;
    ledger.stay.via = request.from_via.unwrap_or(Via::TurnStart);
    if let Some(from) = request.from {
        ledger.stay.completes = step_of(workflow, from)?.completes_session();
    }
    for (index, session) in sessions.iter().enumerate() {
        ledger.sessions.push(session.candidate(has_profile_ids, catalogue));
        ledger.last_ran.extend(session.last_ran.iter().map(|&step| (step, index)));
    }

    // Profiles are compared with their agents' names resolved, but the reply gives them as written.
    let demand = written_demand.clone().map(|profile| profile.resolved(catalogue));
    let admission = ledger.admit(request.step, step, demand, request.via);
    let route = admission.route;
    let (arrival, session) = match route {
        Route::Keep(index) => (SessionArrival::Kept, Some(&sessions[index])),
        Route::Reuse(index) => (SessionArrival::Reused, Some(&sessions[index])),
        Route::Create | Route::CreateLike(_) => (SessionArrival::Created, None),
    };
    let (profile_id, profile) = match (route, written_demand.profile) {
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

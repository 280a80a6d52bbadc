//! Which of a workflow's pins might give way to rules.

use kandev_acp_model::{Configuration, Family, Quoted};
use kandev_pathflow::Analysis;
use kandev_rules::{Descriptor, Earlier, Profile};

use super::reason::{Reason, Stays};
use crate::answers::effective::Effective;
use crate::finding::listed;
use crate::{Checker, ProfileState};

const MOST_BASES: usize = 6;

/// The profile that is to be the workflow's default, and so launch the session that rules configure.
pub(super) struct Base {
    pub(super) profile: Profile,
    pub(super) settings: Descriptor,
}

impl Base {
    pub(super) fn effective<'a>(&'a self, checker: &'a Checker<'_>) -> Effective<'a> {
        Effective::of_profile(checker, &self.profile, &self.settings)
    }
}

pub(super) struct Pin {
    pub(super) step: usize,
    pub(super) profile: Profile,
    /// `None` for a stored profile that nobody has described.
    settings: Option<Descriptor>,
    /// Whether the author wants it to stay.
    is_kept: bool,
}

impl Pin {
    /// The model and options that its profile names.
    pub(super) fn values(&self) -> Configuration {
        self.settings.as_ref().map(Descriptor::values).unwrap_or_default()
    }

    pub(super) fn effective<'a>(&'a self, checker: &'a Checker<'_>) -> Option<Effective<'a>> {
        Some(Effective::of_profile(checker, &self.profile, self.settings.as_ref()?))
    }
}

pub(super) struct Pins<'a> {
    checker: &'a Checker<'a>,
    analysis: &'a Analysis<'a>,
    /// In board order.
    pub(super) all: Vec<Pin>,
}

impl<'a> Pins<'a> {
    /// `kept` names the steps whose pins must stay.
    pub(super) fn new(
        checker: &'a Checker<'a>,
        analysis: &'a Analysis<'a>,
        kept: &[String],
    ) -> Self {
        let steps = analysis.workflow().steps();
        let pin = |&step: &usize| {
            let profile = steps[step].profile()?;
            let is_kept = kept.iter().any(|name| steps[step].is_named(name));
            Some(Pin { step, settings: checker.settings_of(&profile).cloned(), profile, is_kept })
        };
        Self { checker, analysis, all: analysis.board_order().iter().filter_map(pin).collect() }
    }

    fn family<'p>(&'p self, profile: &'p Descriptor) -> &'p str {
        self.checker.catalogue.family_id(&profile.agent_name)
    }

    fn differs_in_permissions(&self, a: &Descriptor, b: &Descriptor) -> bool {
        let Some(list) = self.checker.capabilities(&a.agent_name) else { return false };
        let (a, b) = (a.values(), b.values());
        let mut permissions = list.options().iter().filter(|option| option.is_permission());
        permissions
            .any(|option| a.config_options.get(&option.id) != b.config_options.get(&option.id))
    }

    /// Why no rule can stand for this profile, and why it can't be a default that rules build on.
    fn flaw(&self, profile: &Profile, settings: Option<&Descriptor>) -> Option<Reason> {
        if self.checker.state_of(profile) != ProfileState::Enabled {
            let message = "its profile is deleted or disabled";
            return Some(Reason::new("unusable-profile", message, "pin another profile"));
        }
        if self.checker.stored(profile).is_some_and(|stored| stored.is_terminal) {
            let message = "its profile is a terminal, to which no rule applies";
            return Some(Reason::new("terminal", message, "pin a profile that is no terminal"));
        }
        let Some(settings) = settings else {
            let message = "it names a profile by id, which only an export or its Kandev describes";
            return Some(Reason::new("unknown-profile", message, "give the Kandev's address"));
        };
        let name = Quoted(&settings.agent_name);
        let model = settings.model.trim();
        let models = self.checker.capabilities(&settings.agent_name).and_then(|list| list.model());
        if matches!(profile, Profile::Descriptor(_))
            && self.checker.import_drops(&settings.agent_name)
        {
            let message = format!("no agent has the display name {name}, so an import drops it");
            Some(Reason::new("dropped-by-import", message, "write the agent's display name"))
        } else if !model.is_empty()
            && models.is_some_and(|models| !models.offers(model) && models.current_value != model)
        {
            let message = format!("{name} doesn't offer {}", Quoted(model));
            Some(Reason::new("unknown-model", message, "pin a model that `probe` lists"))
        } else if !Family::takes_rules(self.family(settings)) {
            Some(Reason::new(
                "other-agent",
                format!("no rule can match {name}"),
                "pin another agent",
            ))
        } else {
            None
        }
    }

    /// Why a pin stays whatever the default is.
    pub(super) fn reason_under_any_default(&self, pin: &Pin) -> Option<Reason> {
        if pin.is_kept {
            return Some(Reason::new(
                "kept",
                "it was named to be kept",
                "leave out its `--keep-pin`",
            ));
        }
        self.flaw(&pin.profile, pin.settings.as_ref())
    }

    /// Why a pin can't share the default's session.
    fn difference(&self, pin: &Pin, base: &Base) -> Option<Reason> {
        let settings = pin.settings.as_ref()?;
        let agent = Quoted(&base.settings.agent_name);
        if self.family(settings) != self.family(&base.settings) {
            let message = format!(
                "it is another agent, and rules configure only the first session, of {agent}"
            );
            return Some(Reason::new("other-agent", message, format!("pin a profile of {agent}")));
        }
        if self.differs_in_permissions(settings, &base.settings) {
            let message = "it has other permissions than the first session, which no rule can set";
            return Some(Reason::new("permission", message, "give both profiles the same"));
        }
        let stored = self.checker.stored(&pin.profile)?;
        let keys = stored.keys_unlike(self.checker.stored(&base.profile)?);
        if keys.is_empty() {
            return None;
        }
        let message = format!(
            "its profile differs from the first session's in {}, which no rule can set",
            listed(keys)
        );
        let help = "make the profiles equal in that, in Kandev's settings";
        Some(Reason::new("profile-keys", message, help))
    }

    /// `None` if this profile can't be a default that rules build on.
    fn base(&self, profile: &Profile) -> Option<Base> {
        let settings = self.checker.settings_of(profile)?;
        if self.flaw(profile, Some(settings)).is_some() {
            return None;
        }
        Some(Base { profile: profile.clone(), settings: settings.clone() })
    }

    /// The profiles worth trying as the default: the workflow's default if it has one, or else some of its pins.
    pub(super) fn bases(&self) -> Vec<Base> {
        if let Some(profile) = self.analysis.workflow().default_profile() {
            return Vec::from_iter(self.base(&profile));
        }
        let start = self.analysis.start_task_step();
        let first = self.all.iter().find(|pin| Some(pin.step) == start);
        let agent = first.and_then(|pin| Some(self.family(pin.settings.as_ref()?)));
        let kept =
            Vec::from_iter(self.all.iter().filter(|pin| pin.is_kept).map(|pin| &pin.profile));
        let mut bases: Vec<Base> = Vec::new();
        // A kept pin with the default's profile would share its session.
        for pin in first.into_iter().chain(&self.all).filter(|pin| !kept.contains(&&pin.profile)) {
            if bases.len() < MOST_BASES
                && bases.iter().all(|base| base.profile != pin.profile)
                && let Some(base) = self.base(&pin.profile)
                && agent.is_none_or(|agent| agent == self.family(&base.settings))
            {
                bases.push(base);
            }
        }
        bases
    }

    /// The pins that no rule can stand for, whatever the paths through the board.
    pub(super) fn obvious_stays(&self, base: &Base) -> Stays {
        let workflow = self.analysis.workflow();
        let mut stays = Stays::new();
        let mut is_fresh = Vec::new();
        for (step, demand) in workflow.steps().iter().zip(workflow.demands()) {
            is_fresh.push(demand.is_fresh);
            if let Some(Earlier::Step(source)) = demand.target {
                let name = Quoted(step.name());
                let message = format!("the `session_target` of {name} names it");
                stays.insert(
                    source,
                    Reason::new("targeted", message, format!("pin {name} in place of that")),
                );
            }
        }
        for pin in &self.all {
            if let Some(reason) =
                self.reason_under_any_default(pin).or_else(|| self.difference(pin, base))
            {
                stays.insert(pin.step, reason);
            } else if is_fresh[pin.step] {
                let message = "its start policy `new` asks for a conversation of its own";
                stays.insert(
                    pin.step,
                    Reason::new("new-session", message, "make the policy `reuse`"),
                );
            } else if workflow.steps()[pin.step].has_session_target() {
                let message = "a step with a `session_target` cannot hold rules";
                stays.insert(pin.step, Reason::new("has-target", message, "take the target away"));
            }
        }
        stays
    }
}

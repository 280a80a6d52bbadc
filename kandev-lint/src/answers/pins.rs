//! Which of a workflow's pins might give way to rules.

use std::collections::{BTreeMap, BTreeSet};

use kandev_acp_model::{Family, Quoted};
use kandev_pathflow::Analysis;
use kandev_rules::{Descriptor, Earlier, Profile};

use crate::finding::listed;
use crate::{Checker, ProfileState};

const MOST_BASES: usize = 6;

/// Why a pin stays: a stable code, and a clause.
pub(crate) type Reason = (&'static str, String);
/// By step.
pub(crate) type Stays = BTreeMap<usize, Reason>;

/// The profile that is to be the workflow's default, and so launch the session that rules configure.
pub(crate) struct Base {
    pub(crate) profile: Profile,
    pub(crate) settings: Descriptor,
}

pub(crate) struct Pin {
    pub(crate) step: usize,
    profile: Profile,
    /// `None` for a stored profile that nobody has described.
    settings: Option<Descriptor>,
    /// Whether the author wants it to stay.
    is_kept: bool,
}

pub(crate) struct Pins<'a> {
    checker: &'a Checker<'a>,
    analysis: &'a Analysis<'a>,
    /// In board order.
    pub(crate) all: Vec<Pin>,
}

impl<'a> Pins<'a> {
    /// `kept` names the steps whose pins must stay.
    pub(crate) fn new(
        checker: &'a Checker<'a>,
        analysis: &'a Analysis<'a>,
        kept: &[String],
    ) -> Self {
        let steps = analysis.workflow().steps();
        let pin = |&step: &usize| {
            let (profile, is_kept) =
                (steps[step].profile()?, kept.iter().any(|name| steps[step].is_named(name)));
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
        let mut permissions = list.options().iter().filter(|own| own.is_permission());
        permissions.any(|own| a.config_options.get(&own.id) != b.config_options.get(&own.id))
    }

    /// The keys that no rule can set, and in which two profiles differ.
    fn differing_keys(&self, profiles: [&Profile; 2]) -> BTreeSet<&str> {
        let [Some(a), Some(b)] = profiles.map(|profile| self.checker.stored(profile)) else {
            return BTreeSet::new();
        };
        let keys = a.other_keys.keys().chain(b.other_keys.keys());
        let differing =
            keys.filter(|&key| a.other_keys.get(key) != b.other_keys.get(key)).map(String::as_str);
        let prefix =
            (a.command_prefix.trim() != b.command_prefix.trim()).then_some("command_prefix");
        differing
            .chain(prefix)
            .chain((a.fallback_model != b.fallback_model).then_some("fallback_model"))
            .collect()
    }

    pub(crate) fn described(&self) -> impl Iterator<Item = (usize, &Descriptor)> {
        self.all.iter().filter_map(|pin| Some((pin.step, pin.settings.as_ref()?)))
    }

    /// Why no rule can stand for this profile, and why it can't be a default that rules build on.
    fn flaw(&self, profile: &Profile, settings: Option<&Descriptor>) -> Option<Reason> {
        if self.checker.state_of(profile) != ProfileState::Enabled {
            return Some(("unusable-profile", "its profile is deleted or disabled".to_owned()));
        }
        if self.checker.stored(profile).is_some_and(|stored| stored.is_terminal) {
            return Some((
                "terminal",
                "its profile is a terminal, to which no rule applies".to_owned(),
            ));
        }
        let Some(settings) = settings else {
            return Some((
                "unknown-profile",
                "it names a profile by id, which only an export or its Kandev describes".to_owned(),
            ));
        };
        let (name, model) = (Quoted(&settings.agent_name), settings.model.trim());
        let models = self.checker.capabilities(&settings.agent_name).and_then(|list| list.model());
        if matches!(profile, Profile::Descriptor(_))
            && self.checker.import_drops(&settings.agent_name)
        {
            Some((
                "dropped-by-import",
                format!("no agent has the display name {name}, so an import drops it"),
            ))
        } else if !model.is_empty()
            && models.is_some_and(|own| !own.offers(model) && own.current_value != model)
        {
            Some(("unknown-model", format!("{name} doesn't offer {}", Quoted(model))))
        } else {
            (!Family::takes_rules(self.family(settings)))
                .then(|| ("other-agent", format!("no rule can match {name}")))
        }
    }

    /// Why a pin stays whatever the default is.
    pub(crate) fn own_reason(&self, pin: &Pin) -> Option<Reason> {
        let kept = pin.is_kept.then(|| ("kept", "it was named to be kept".to_owned()));
        kept.or_else(|| self.flaw(&pin.profile, pin.settings.as_ref()))
    }

    /// The profiles worth trying as the default.
    pub(crate) fn bases(&self) -> Vec<Base> {
        let base = |profile: &Profile| {
            let settings = self
                .checker
                .settings_of(profile)
                .filter(|own| self.flaw(profile, Some(own)).is_none())?;
            Some(Base { profile: profile.clone(), settings: settings.clone() })
        };
        if let Some(profile) = self.analysis.workflow().default_profile() {
            return Vec::from_iter(base(&profile));
        }
        let start = self.analysis.start_task_step();
        let first = self.all.iter().find(|pin| Some(pin.step) == start);
        let agent = first.and_then(|pin| Some(self.family(pin.settings.as_ref()?)));
        let kept =
            Vec::from_iter(self.all.iter().filter(|pin| pin.is_kept).map(|pin| &pin.profile));
        let mut bases: Vec<Base> = Vec::new();
        // A kept pin with the default's profile would share its session.
        for pin in first.into_iter().chain(&self.all).filter(|pin| !kept.contains(&&pin.profile)) {
            if bases.len() < MOST_BASES && bases.iter().all(|base| base.profile != pin.profile) {
                bases.extend(
                    base(&pin.profile)
                        .filter(|base| agent.is_none_or(|own| own == self.family(&base.settings))),
                );
            }
        }
        bases
    }

    /// The pins that no rule can stand for, whatever the paths through the board.
    pub(crate) fn obvious_stays(&self, base: &Base) -> Stays {
        let (workflow, mut stays) = (self.analysis.workflow(), Stays::new());
        let mut is_fresh = Vec::new();
        for (step, demand) in workflow.steps().iter().zip(workflow.demands()) {
            is_fresh.push(demand.is_fresh);
            if let Some(Earlier::Step(source)) = demand.target {
                stays.insert(
                    source,
                    (
                        "targeted",
                        format!("the `session_target` of {} names it", Quoted(step.name())),
                    ),
                );
            }
        }
        for pin in &self.all {
            let differing = self.differing_keys([&pin.profile, &base.profile]);
            let reason = match (self.own_reason(pin), &pin.settings) {
                (Some(reason), _) => reason,
                (_, Some(own)) if self.family(own) != self.family(&base.settings) => (
                    "other-agent",
                    format!(
                        "it is another agent, and rules configure only the first session, of {}",
                        Quoted(&base.settings.agent_name)
                    ),
                ),
                (_, Some(own)) if self.differs_in_permissions(own, &base.settings) => (
                    "permission",
                    "it has other permissions than the first session, which no rule can set"
                        .to_owned(),
                ),
                _ if !differing.is_empty() => (
                    "profile-keys",
                    format!(
                        "its profile differs from the first session's in {}, which no rule can set",
                        listed(differing)
                    ),
                ),
                _ if is_fresh[pin.step] => (
                    "new-session",
                    "its start policy `new` asks for a conversation of its own".to_owned(),
                ),
                _ if workflow.steps()[pin.step].has_session_target() => {
                    ("has-target", "a step with a `session_target` cannot hold rules".to_owned())
                }
                _ => continue,
            };
            stays.insert(pin.step, reason);
        }
        stays
    }
}

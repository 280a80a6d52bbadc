//! The profiles that a step can pin.

use kandev_rules::{Profile, Shape, Step};

use crate::{ChoiceView, Editor, ProfileChoice};

impl Editor {
    /// The entries of a step's list of profiles, each with the pin that it writes. First come the step's present and
    /// earlier pins that match no configured profile, and then the configured profiles.
    pub(crate) fn pins(&self, index: usize, step: &Step) -> Vec<(ChoiceView, Profile)> {
        let mut configured = Vec::new();
        for profile in &self.context.profiles {
            if let Some(pin) = self.pin_for(profile) {
                configured.push((ChoiceView::new(&profile.id, &profile.name), pin));
            }
        }

        let mut unlisted = self.draft(index).map(|draft| draft.pins.clone()).unwrap_or_default();
        if let Some(pin) = step.profile()
            && !unlisted.contains(&pin)
        {
            unlisted.push(pin);
        }
        unlisted.retain(|pin| configured.iter().all(|(_, known)| known != pin));

        let mut pins = Vec::new();
        for (number, pin) in unlisted.into_iter().enumerate() {
            // No configured profile has a NUL in its id, so this value can't be taken for one.
            let mut choice = ChoiceView::new(&format!("\0{number}"), &self.pin_label(&pin));
            choice.is_missing = !self.context.has_stand_in_profiles;
            pins.push((choice, pin));
        }
        pins.extend(configured);
        pins
    }

    /// How this document pins a configured profile; `None` if it can't.
    fn pin_for(&self, profile: &ProfileChoice) -> Option<Profile> {
        match self.document.shape() {
            Shape::Export => {
                Some(Profile::Descriptor(self.context.descriptor(profile, self.document.version())))
            }
            Shape::Events => None,
            _ if self.context.has_stand_in_profiles => None,
            _ => Some(Profile::Id(profile.id.clone())),
        }
    }

    fn pin_label(&self, pin: &Profile) -> String {
        match pin {
            Profile::Id(id) => id.clone(),
            Profile::Descriptor(descriptor) => {
                let family = self.context.catalogue.family_id(&descriptor.agent_name);
                let mode = if descriptor.mode.is_empty() { None } else { Some(&*descriptor.mode) };
                self.context.describe(family, &descriptor.values(), mode)
            }
        }
    }
}

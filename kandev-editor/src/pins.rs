//! The profiles that a step can pin.

use kandev_rules::{Profile, Shape, Step};

use crate::{ChoiceView, Editor};

impl Editor {
    /// The pins that the step has or has had and that no configured profile stands for; then those profiles.
    pub(crate) fn pins(&self, index: usize, step: &Step) -> Vec<(ChoiceView, Profile)> {
        let (context, document) = (&self.context, self.document());
        let configured: Vec<_> = Vec::from_iter(context.profiles.iter().filter_map(|profile| {
            let pin = match document.shape() {
                Shape::Export => {
                    Profile::Descriptor(context.descriptor(profile, document.version()))
                }
                Shape::Events => return None,
                _ if context.has_stand_in_profiles => return None,
                _ => Profile::Id(profile.id.clone()),
            };
            Some((ChoiceView::new(&profile.id, &profile.name), pin))
        }));
        let mut unlisted = self.draft(index).map(|draft| draft.pins.clone()).unwrap_or_default();
        let current = step.profile().filter(|pin| !unlisted.contains(pin));
        unlisted.extend(current);
        unlisted.retain(|pin| configured.iter().all(|(_, known)| known != pin));
        let choice = |(at, pin): (usize, Profile)| {
            let label = match &pin {
                Profile::Id(id) => id.clone(),
                Profile::Descriptor(descriptor) => context.describe(
                    context.catalogue.family_id(&descriptor.agent_name),
                    &descriptor.values(),
                    Some(&*descriptor.mode).filter(|mode| !mode.is_empty()),
                ),
            };
            // No configured profile has a NUL in its id.
            let choice = ChoiceView::new(&format!("\0{at}"), &label);
            (ChoiceView { is_missing: !context.has_stand_in_profiles, ..choice }, pin)
        };
        unlisted.into_iter().enumerate().map(choice).chain(configured).collect()
    }
}

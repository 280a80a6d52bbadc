//! Takes a board's pins and its default off the profiles that have a retired model.

use kandev_acp_model::{Catalogue, Quoted};
use kandev_lint::{ProfileState, StoredProfile};
use serde_json::{Value, json};

use crate::Kandev;
use crate::board::each_profile_owner;

/// The result of [`Kandev::repinned`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Repinned {
    /// The whole new text.
    pub text: String,
    /// Each place whose profile still has the old model, or falls back to it, as a sentence.
    pub left: Vec<String>,
}

impl Kandev {
    /// A [workspace's text](crate::Workspace::text) in which each pin, code reviewer and default that has a family's old
    /// model names another profile, where there is one that differs only by having the new model.
    pub fn repinned(
        &self,
        text: &str,
        family: &str,
        [old, new]: [&str; 2],
    ) -> serde_json::Result<Repinned> {
        let family = Catalogue::builtin().family_id(family);
        let mut workspace: Value = serde_json::from_str(text)?;
        let mut left = Vec::new();
        for workflow in workspace["workflows"].as_array_mut().into_iter().flatten() {
            let workflow_name = Quoted(workflow["name"].as_str().unwrap_or_default()).to_string();
            each_profile_owner(workflow, &mut |owner, id| {
                let Some(profile) = self.profiles.get(&id) else { return };
                let falls_back = profile.fallback_model.as_deref() == Some(old.trim());
                let has_old_model = falls_back || profile.settings.model == old.trim();
                if profile.settings.agent_name != family || !has_old_model {
                    return;
                }
                if !falls_back && let Some(successor) = self.successor_of(profile, new.trim()) {
                    owner["agent_profile_id"] = json!(successor);
                    return;
                }
                let place = match (owner["name"].as_str(), owner.get("steps")) {
                    (_, Some(_)) => "the default".to_owned(),
                    (Some(step), None) => format!("the pin of {}", Quoted(step)),
                    (None, None) => "a code reviewer".to_owned(),
                };
                left.push(format!(
                    "{place} in {workflow_name} is the profile {}{}",
                    Quoted(&profile.name),
                    if falls_back { " with its fallback model" } else { "" }
                ));
            });
        }
        Ok(Repinned { text: format!("{workspace:#}\n"), left })
    }

    /// The id of an enabled profile that has this model, and is like `profile` in all else.
    fn successor_of(&self, profile: &StoredProfile, model: &str) -> Option<&str> {
        let mut wanted = profile.settings.clone();
        model.clone_into(&mut wanted.model);
        let fits = |(_, other): &(&String, &StoredProfile)| {
            other.state == ProfileState::Enabled
                && other.settings == wanted
                && other.keys_unlike(profile).is_empty()
        };
        self.profiles.iter().find(fits).map(|(id, _)| id.as_str())
    }
}

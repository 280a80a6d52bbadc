//! A [`diff`](crate::Checker::diff) in sentences.

use std::collections::BTreeSet;

use kandev_acp_model::{Catalogue, Printable};
use kandev_pathflow::Basis;
use kandev_rules::Descriptor;

use super::words::{ordinary, some_of};
use crate::{MayRunWith, PathChange, StepChange};

const MOST_SHOWN: usize = 4;
const MOST_RARE: usize = 2;

/// Makes users' text safe in the output's format.
type Escape = fn(&str) -> String;

/// How the list is laid out.
struct Format {
    escape: Escape,
    /// Before a workflow's name.
    heading: &'static str,
    /// After the line with that name.
    gap: &'static str,
    /// Before each step.
    bullet: &'static str,
}

const PLAIN: Format =
    Format { escape: |text| Printable(text).to_string(), heading: "", gap: "", bullet: "" };
const MARKDOWN: Format = Format { escape: markdown, heading: "### ", gap: "\n", bullet: "- " };

/// A line for each step, under its workflow's name where there are several.
pub fn changes(changes: &[StepChange], catalogue: &Catalogue) -> String {
    list(changes, catalogue, &PLAIN)
}

/// The same for a pull request's comment. Names stay text, and mention nobody.
pub fn changes_as_markdown(changes: &[StepChange], catalogue: &Catalogue) -> String {
    list(changes, catalogue, &MARKDOWN)
}

fn list(changes: &[StepChange], catalogue: &Catalogue, format: &Format) -> String {
    let Format { escape, heading, gap, bullet } = *format;
    if changes.is_empty() {
        return "Every step runs with what it did.\n".to_owned();
    }
    let words = Words { catalogue, escape };
    let mut sections = Vec::new();
    for of_workflow in changes.chunk_by(|a, b| a.workflow == b.workflow) {
        let name = &of_workflow[0].workflow;
        let has_title = !name.is_empty();
        let mut section = String::new();
        if has_title {
            section += &format!("{heading}{}\n{gap}", escape(name));
        }
        let indent = if bullet.is_empty() && has_title { "  " } else { bullet };
        for change in of_workflow {
            section += &format!("{indent}{}: {}\n", escape(&change.step), words.change(change));
        }
        sections.push(section);
    }
    sections.join("\n")
}

/// A name as Markdown that shows just that text.
pub fn markdown(text: &str) -> String {
    let text = Printable(text).to_string();
    let is_word = |word: &str| {
        word.split(['-', '_', '.', '/', '='])
            .all(|part| !part.is_empty() && part.chars().all(char::is_alphanumeric))
    };
    // GitHub links `www.…` and `GH-1`.
    let is_link = ["www.", "gh-"].iter().any(|start| text.to_lowercase().contains(start));
    if text.split(' ').all(is_word) && !is_link {
        return text;
    }
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest + 1);
    let space = if longest > 0 || text.is_empty() { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

struct Words<'a> {
    catalogue: &'a Catalogue,
    escape: Escape,
}

/// Whether two runs have the same agent, settings and profile, whatever led to them.
fn is_alike(a: &MayRunWith, b: &MayRunWith) -> bool {
    a.runs_with.family == b.runs_with.family
        && a.runs_with.model == b.runs_with.model
        && a.runs_with.config_options == b.runs_with.config_options
        && a.runs_with.mode == b.runs_with.mode
        && a.profile_id == b.profile_id
}

fn is_among(run: &MayRunWith, others: &[MayRunWith]) -> bool {
    others.iter().any(|other| is_alike(run, other))
}

/// The runs that the `other` version lacks, and that only unusual tasks have. Empty for a step that is new or gone.
fn rare_runs<'r>(
    runs: &'r [MayRunWith],
    ordinary: &[MayRunWith],
    other: &[MayRunWith],
) -> Vec<&'r MayRunWith> {
    if other.is_empty() {
        return Vec::new();
    }
    runs.iter().filter(|run| !is_among(run, other) && !is_among(run, ordinary)).collect()
}

/// Whether a person picks the agent in all of these runs, and may pick any.
fn is_free_pick(runs: &[MayRunWith]) -> bool {
    runs.iter().any(MayRunWith::is_any) && runs.iter().all(|run| run.is_picked)
}

/// The runs of one picked family. A family that isn't listed runs as any other agent does.
fn runs_of_family<'r>(runs: &'r [MayRunWith], family: Option<&String>) -> Vec<&'r MayRunWith> {
    let listed = Vec::from_iter(runs.iter().filter(|run| run.runs_with.family.as_ref() == family));
    if listed.is_empty() {
        runs.iter().filter(|run| run.runs_with.family.is_none()).collect()
    } else {
        listed
    }
}

impl Words<'_> {
    /// All that differs in one step, as one line.
    fn change(&self, change: &StepChange) -> String {
        let before = ordinary(&change.before);
        let after = ordinary(&change.after);
        let mut phrases = self.ordinary_changes(change, &before, &after);

        // The phrases so far tell of each ordinary run that has gone or come.
        let is_told = |path: &PathChange| {
            let has_gone = is_among(&path.before, &before) && !is_among(&path.before, &after);
            has_gone || (is_among(&path.after, &after) && !is_among(&path.after, &before))
        };
        for path in change.by_path.iter().filter(|path| !is_told(path)).take(MOST_SHOWN) {
            phrases.push(self.path(&change.step, path));
        }
        phrases.extend(self.rare_changes(change, &before, &after));
        if !change.no_longer_sees.is_empty() {
            phrases.push(format!("no longer sees {}", self.steps(&change.no_longer_sees)));
        }
        if !change.now_sees.is_empty() {
            phrases.push(format!("now sees {}", self.steps(&change.now_sees)));
        }
        if change.no_longer_prompts {
            phrases.push("no longer starts its prompt".to_owned());
        }
        if change.reviewers_before != change.reviewers_after {
            let old = self.reviewers(&change.reviewers_before);
            let new = self.reviewers(&change.reviewers_after);
            phrases.push(format!("its code review: {old} → {new}"));
        }
        if change.has_more {
            phrases.push("more may differ".to_owned());
        }
        phrases.join("; ")
    }

    fn steps(&self, names: &[String]) -> String {
        some_of(names.iter().map(|name| (self.escape)(name)), 2 * MOST_SHOWN)
    }

    /// Such as "with Codex, ".
    fn with_agent(&self, run: &MayRunWith) -> String {
        format!("with {}, ", (self.escape)(&run.agent(self.catalogue)))
    }

    /// What differs for tasks that follow the board. `before` and `after` are the runs of those tasks.
    fn ordinary_changes(
        &self,
        change: &StepChange,
        before: &[MayRunWith],
        after: &[MayRunWith],
    ) -> Vec<String> {
        if !is_free_pick(before) || !is_free_pick(after) {
            let before = Vec::from_iter(before);
            let after = Vec::from_iter(after);
            return Vec::from_iter(self.part(change, &before, &after, false));
        }
        // Where a person picks the agent, each family is a change of its own.
        let families = BTreeSet::from_iter(
            before.iter().chain(after).map(|run| run.runs_with.family.as_ref()),
        );
        let mut phrases = Vec::new();
        for &family in &families {
            let before = runs_of_family(before, family);
            let after = runs_of_family(after, family);
            let Some(part) = self.part(change, &before, &after, true) else { continue };
            match before.iter().chain(&after).find(|run| !run.is_any()) {
                Some(run) if families.len() > 1 => phrases.push(self.with_agent(run) + &part),
                _ => phrases.push(part),
            }
        }
        phrases
    }

    /// What differs only for unusual tasks. `before` and `after` are the runs of the other tasks.
    fn rare_changes(
        &self,
        change: &StepChange,
        before: &[MayRunWith],
        after: &[MayRunWith],
    ) -> Vec<String> {
        let gained = rare_runs(&change.after, after, &change.before);
        let lost = rare_runs(&change.before, before, &change.after);
        let mut phrases = Vec::new();
        if let Some(models) = self.other_models(change, &gained, change.before.iter().chain(after))
        {
            phrases.push(format!("may also run on {models}"));
        }
        if let Some(models) = self.other_models(change, &lost, change.after.iter().chain(before)) {
            phrases.push(format!("no longer runs on {models}"));
        }
        let has_rare = !gained.is_empty() || !lost.is_empty();
        let has_no_other_change = before.iter().all(|run| is_among(run, after))
            && after.iter().all(|run| is_among(run, before));
        if has_rare && phrases.is_empty() && has_no_other_change {
            phrases.push("other settings for unusual tasks".to_owned());
        }
        phrases
    }

    /// The models of `runs` that no `known` run has, such as "Codex luna (dragged from Build)". `None` if there are none.
    fn other_models<'r>(
        &self,
        change: &StepChange,
        runs: &[&'r MayRunWith],
        known: impl Iterator<Item = &'r MayRunWith>,
    ) -> Option<String> {
        let mut known = Vec::from_iter(known.map(MayRunWith::model_key));
        let mut models = Vec::new();
        for run in runs {
            if !known.contains(&run.model_key()) {
                known.push(run.model_key());
                let model = (self.escape)(&run.model_words(self.catalogue, false));
                let cause = (self.escape)(&run.cause_words(&change.step));
                models.push(format!("{model} ({cause})"));
            }
        }
        if models.is_empty() { None } else { Some(some_of(models.into_iter(), MOST_RARE)) }
    }

    /// Such as "opus → haiku after Build".
    fn path(&self, step: &str, PathChange { path, before, after }: &PathChange) -> String {
        let is_picked = before.is_picked && after.is_picked;
        let agent = match [before, after].into_iter().find(|run| !run.is_any()) {
            Some(run) if is_picked => self.with_agent(run),
            _ => String::new(),
        };
        let old = self.run(step, before, &[before, after], false, is_picked);
        let new = self.run(step, after, &[before, after], false, is_picked);
        // The last few steps before this one.
        let earlier =
            &path[path.len().saturating_sub(MOST_SHOWN + 1)..path.len().saturating_sub(1)];
        if earlier.is_empty() {
            return format!("{agent}{old} → {new} for a task that is created here");
        }
        let names = Vec::from_iter(earlier.iter().map(|name| (self.escape)(name)));
        format!("{agent}{old} → {new} after {}", names.join(", "))
    }

    fn reviewers(&self, profiles: &[Descriptor]) -> String {
        if profiles.is_empty() {
            return "no profile".to_owned();
        }
        Vec::from_iter(profiles.iter().map(|profile| self.reviewer(profile))).join(" and ")
    }

    fn reviewer(&self, profile: &Descriptor) -> String {
        let mut words = Vec::new();
        for word in [&profile.agent_name, &profile.model, &profile.mode] {
            if !word.is_empty() {
                words.push((self.escape)(word));
            }
        }
        if let Some(options) = &profile.config_options {
            for (id, value) in options {
                words.push((self.escape)(&format!("{id}={value}")));
            }
        }
        words.join(" ")
    }

    /// Such as "sol → luna, inherited from Build". `None` if both sides have the same runs.
    fn part(
        &self,
        change: &StepChange,
        before: &[&MayRunWith],
        after: &[&MayRunWith],
        is_picked: bool,
    ) -> Option<String> {
        let is_in =
            |run: &MayRunWith, side: &[&MayRunWith]| side.iter().any(|other| is_alike(run, other));
        let gained: Vec<&MayRunWith> =
            after.iter().copied().filter(|run| !is_in(run, before)).collect();
        if gained.is_empty() && before.iter().all(|run| is_in(run, after)) {
            return None;
        }
        let all = [before, after].concat();
        let is_whole = before.is_empty() || after.is_empty();
        let side = |runs: &[&MayRunWith]| {
            let mut shown = Vec::new();
            for run in runs.iter().take(MOST_SHOWN) {
                shown.push(self.run(&change.step, run, &all, is_whole, is_picked));
            }
            if runs.len() > MOST_SHOWN {
                shown.push("more".to_owned());
            }
            shown.join(" or ")
        };
        let origin = self.common_origin(&change.step, &gained).unwrap_or_default();
        Some(match (before, after) {
            ([], _) => format!("new, on {}{origin}", side(after)),
            (_, []) => format!("removed; it ran on {}", side(before)),
            _ => format!("{} → {}{origin}", side(before), side(after)),
        })
    }

    /// Such as ", inherited from Build", if all of these runs were decided in one place outside `step`.
    fn common_origin(&self, step: &str, runs: &[&MayRunWith]) -> Option<String> {
        let first = runs.first()?;
        if !runs.iter().all(|run| run.source == first.source && run.basis == first.basis) {
            return None;
        }
        match (first.source.as_deref(), first.basis) {
            (Some(source), _) if source == step => None,
            (Some(source), Basis::Restore) => {
                Some(format!(", restored in {}", (self.escape)(source)))
            }
            (Some(source), _) => Some(format!(", inherited from {}", (self.escape)(source))),
            (None, Basis::Default) => Some(", from the workflow's default".to_owned()),
            (None, _) => None,
        }
    }

    /// Puts a run in words. The agent, options and mode that `all` runs share are left out, unless `is_whole`. With
    /// `is_picked`, the agent is left for the caller to name.
    fn run(
        &self,
        step: &str,
        run: &MayRunWith,
        all: &[&MayRunWith],
        is_whole: bool,
        is_picked: bool,
    ) -> String {
        let has_same_agent = |other: &&MayRunWith| {
            other.runs_with.family == run.runs_with.family && other.profile_id == run.profile_id
        };
        let shows_agent = !is_picked && (is_whole || !all.iter().all(has_same_agent));
        let mut words = Vec::new();
        if shows_agent {
            words.push(if run.is_any() {
                "the picked agent".to_owned()
            } else {
                (self.escape)(&run.agent_and_profile(self.catalogue))
            });
        }
        match &run.runs_with.model {
            Some(model) => words.push((self.escape)(model)),
            None if !shows_agent => words.push("its own model".to_owned()),
            None => {}
        }

        let is_shared = |option: &String| {
            all.iter().all(|other| other.options().any(|other_option| other_option == *option))
        };
        let options = run.options().filter(|option| is_whole || !is_shared(option));
        let mut details =
            Vec::from_iter(options.take(2 * MOST_SHOWN).map(|option| (self.escape)(&option)));
        let shows_mode =
            is_whole || all.iter().any(|other| other.runs_with.mode != run.runs_with.mode);
        if shows_mode && let Some(mode) = distinct_mode(run, all) {
            details.push(format!("mode {}", (self.escape)(&mode)));
        }
        details.extend(run.conditions(step).map(|condition| (self.escape)(&condition)));
        if !details.is_empty() {
            words.push(format!("({})", details.join(", ")));
        }
        words.join(" ")
    }
}

/// A run's mode in its short form, unless another mode among `all` has the same short form.
fn distinct_mode(run: &MayRunWith, all: &[&MayRunWith]) -> Option<String> {
    let short = run.short_mode();
    let is_ambiguous = all
        .iter()
        .any(|other| other.runs_with.mode != run.runs_with.mode && other.short_mode() == short);
    if is_ambiguous { run.runs_with.mode.clone() } else { short }
}

//! A [`diff`](crate::Checker::diff) in sentences.

use kandev_acp_model::{Catalogue, Printable};
use kandev_pathflow::Basis;
use kandev_rules::Descriptor;

use super::words::{ordinary, some_of};
use crate::{MayRunWith, PathChange, StepChange};

const MOST_SHOWN: usize = 4;
const MOST_RARE: usize = 2;

/// Makes users' text safe in the output's format.
type Escape = fn(&str) -> String;

/// A line for each step, under its workflow's name where there are several.
pub fn changes(changes: &[StepChange], catalogue: &Catalogue) -> String {
    list(changes, catalogue, |text| Printable(text).to_string(), ("", "", ""))
}

/// The same for a pull request's comment. Names stay text, and mention nobody.
pub fn changes_as_markdown(changes: &[StepChange], catalogue: &Catalogue) -> String {
    list(changes, catalogue, markdown, ("### ", "\n", "- "))
}

fn list(
    changes: &[StepChange],
    catalogue: &Catalogue,
    escape: Escape,
    (heading, gap, bullet): (&str, &str, &str),
) -> String {
    if changes.is_empty() {
        return "Every step runs with what it did.\n".to_owned();
    }
    let words = Words { catalogue, escape };
    let section = |changes: &[StepChange]| {
        let name = &changes[0].workflow;
        let title = (!name.is_empty()).then(|| format!("{heading}{}\n{gap}", escape(name)));
        let indent = if bullet.is_empty() && title.is_some() { "  " } else { bullet };
        let lines = changes
            .iter()
            .map(|change| format!("{indent}{}: {}\n", escape(&change.step), words.change(change)));
        title.into_iter().chain(lines).collect::<String>()
    };
    changes.chunk_by(|a, b| a.workflow == b.workflow).map(section).collect::<Vec<_>>().join("\n")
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
    let (fence, space) =
        ("`".repeat(longest + 1), if longest > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{space}{text}{space}{fence}")
}

struct Words<'a> {
    catalogue: &'a Catalogue,
    escape: Escape,
}

fn is_alike(a: &MayRunWith, b: &MayRunWith) -> bool {
    (
        &a.runs_with.family,
        &a.runs_with.model,
        &a.runs_with.config_options,
        &a.runs_with.mode,
        &a.profile_id,
    ) == (
        &b.runs_with.family,
        &b.runs_with.model,
        &b.runs_with.config_options,
        &b.runs_with.mode,
        &b.profile_id,
    )
}

fn is_among(run: &MayRunWith, others: &[MayRunWith]) -> bool {
    others.iter().any(|other| is_alike(run, other))
}

impl Words<'_> {
    fn change(&self, change: &StepChange) -> String {
        let sides = [ordinary(&change.before), ordinary(&change.after)];
        let sides = sides.each_ref();
        // Where a person picks the agent, each family is a change of its own.
        let is_picked = sides.iter().all(|side| {
            side.iter().any(MayRunWith::is_any) && side.iter().all(|run| run.is_picked)
        });
        let mut families = Vec::new();
        for family in sides
            .iter()
            .copied()
            .flatten()
            .map(|run| run.runs_with.family.as_ref().filter(|_| is_picked))
        {
            if let Err(place) = families.binary_search(&family) {
                families.insert(place, family);
            }
        }
        let names_agent = families.len() > 1;
        let parts = families.iter().filter_map(|&family| {
            let [before, after] = sides.map(|side| {
                let of = |family: Option<&String>| {
                    Vec::from_iter(
                        side.iter()
                            .filter(|run| !is_picked || run.runs_with.family.as_ref() == family),
                    )
                };
                Some(of(family)).filter(|runs| !runs.is_empty()).unwrap_or_else(|| of(None))
            });
            let agent = before.iter().chain(&after).find(|run| names_agent && !run.is_any());
            let agent =
                agent.map(|run| format!("with {}, ", (self.escape)(&run.agent(self.catalogue))));
            Some(agent.unwrap_or_default() + &self.part(change, &before, &after, is_picked)?)
        });
        let more = change.has_more.then(|| "more may differ".to_owned());
        let reviewers = [&change.reviewers_before, &change.reviewers_after];
        let review = (reviewers[0] != reviewers[1]).then(|| {
            format!("its code review: {}", reviewers.map(|side| self.reviewers(side)).join(" → "))
        });
        let is_told = |path: &&PathChange| {
            is_among(&path.before, sides[0]) && !is_among(&path.before, sides[1])
                || is_among(&path.after, sides[1]) && !is_among(&path.after, sides[0])
        };
        let rare = self.rare(change, sides);
        let paths = change
            .by_path
            .iter()
            .filter(|path| !is_told(path))
            .take(MOST_SHOWN)
            .map(|path| self.path(&change.step, path));
        let sights = [("no longer sees", &change.no_longer_sees), ("now sees", &change.now_sees)];
        let sights =
            sights.into_iter().filter(|(_, steps)| !steps.is_empty()).map(|(verb, steps)| {
                format!(
                    "{verb} {}",
                    some_of(steps.iter().map(|name| (self.escape)(name)), 2 * MOST_SHOWN)
                )
            });
        let prompt = change.no_longer_prompts.then(|| "no longer starts its prompt".to_owned());
        parts
            .chain(paths)
            .chain(rare)
            .chain(sights)
            .chain(prompt)
            .chain(review)
            .chain(more)
            .collect::<Vec<_>>()
            .join("; ")
    }

    /// What differs only for unusual tasks. `ordinary` has the runs of the others, which are told apart from these.
    fn rare(&self, change: &StepChange, ordinary: [&Vec<MayRunWith>; 2]) -> Vec<String> {
        let sides = [&change.before, &change.after];
        let (mut phrases, mut has_rare) = (Vec::new(), false);
        for (side, verb) in [(1, "may also run on"), (0, "no longer runs on")] {
            let other_version = sides[1 - side];
            let is_rare =
                |run: &&MayRunWith| !is_among(run, other_version) && !is_among(run, ordinary[side]);
            let mut known = Vec::from_iter(
                other_version.iter().chain(ordinary[side]).map(MayRunWith::model_key),
            );
            let mut models = Vec::new();
            for run in sides[side].iter().filter(is_rare).filter(|_| !other_version.is_empty()) {
                has_rare = true;
                if !known.contains(&run.model_key()) {
                    known.push(run.model_key());
                    let (model, cause) =
                        (run.model_words(self.catalogue, false), run.cause_words(&change.step));
                    models.push(format!("{} ({})", (self.escape)(&model), (self.escape)(&cause)));
                }
            }
            if !models.is_empty() {
                phrases.push(format!("{verb} {}", some_of(models.into_iter(), MOST_RARE)));
            }
        }
        let has_no_other_change = ordinary[0].iter().all(|run| is_among(run, ordinary[1]))
            && ordinary[1].iter().all(|run| is_among(run, ordinary[0]));
        if has_rare && phrases.is_empty() && has_no_other_change {
            phrases.push("other options or modes for unusual tasks".to_owned());
        }
        phrases
    }

    /// Such as "opus → haiku after Build".
    fn path(&self, step: &str, PathChange { path, before, after }: &PathChange) -> String {
        let is_picked = before.is_picked && after.is_picked;
        let agent = [before, after].into_iter().find(|run| is_picked && !run.is_any());
        let agent =
            agent.map(|run| format!("with {}, ", (self.escape)(&run.agent(self.catalogue))));
        let [old, new] =
            [before, after].map(|run| self.run(step, run, &[before, after], false, is_picked));
        let earlier =
            &path[path.len().saturating_sub(MOST_SHOWN + 1)..path.len().saturating_sub(1)];
        let way = match Vec::from_iter(earlier.iter().map(|name| (self.escape)(name))).join(", ") {
            way if earlier.is_empty() => way + "for a task that is created here",
            way => format!("after {way}"),
        };
        format!("{}{old} → {new} {way}", agent.unwrap_or_default())
    }

    fn reviewers(&self, profiles: &[Descriptor]) -> String {
        let described = |profile: &Descriptor| {
            let options =
                profile.config_options.iter().flatten().map(|(id, value)| format!("{id}={value}"));
            let words = [&profile.agent_name, &profile.model, &profile.mode]
                .map(String::clone)
                .into_iter()
                .chain(options);
            Vec::from_iter(words.filter(|word| !word.is_empty()).map(|word| (self.escape)(&word)))
                .join(" ")
        };
        match profiles {
            [] => "no profile".to_owned(),
            _ => Vec::from_iter(profiles.iter().map(described)).join(" and "),
        }
    }

    fn part(
        &self,
        change: &StepChange,
        before: &[&MayRunWith],
        after: &[&MayRunWith],
        is_picked: bool,
    ) -> Option<String> {
        let is_in =
            |run: &MayRunWith, side: &[&MayRunWith]| side.iter().any(|other| is_alike(run, other));
        let came: Vec<&MayRunWith> =
            after.iter().copied().filter(|run| !is_in(run, before)).collect();
        if came.is_empty() && before.iter().all(|run| is_in(run, after)) {
            return None;
        }
        let all = [before, after].concat();
        let is_whole = before.is_empty() || after.is_empty();
        let side = |runs: &[&MayRunWith]| {
            let shown = runs
                .iter()
                .take(MOST_SHOWN)
                .map(|run| self.run(&change.step, run, &all, is_whole, is_picked));
            shown
                .chain((runs.len() > MOST_SHOWN).then(|| "more".to_owned()))
                .collect::<Vec<_>>()
                .join(" or ")
        };
        let why = came.first().filter(|first| {
            came.iter().all(|run| (&run.source, run.basis) == (&first.source, first.basis))
        });
        let why = why.and_then(|run| {
            match (run.source.as_deref().filter(|source| *source != change.step), run.basis) {
                (Some(source), Basis::Restore) => {
                    Some(format!(", restored in {}", (self.escape)(source)))
                }
                (Some(source), _) => Some(format!(", inherited from {}", (self.escape)(source))),
                (None, Basis::Default) if run.source.is_none() => {
                    Some(", from the workflow's default".to_owned())
                }
                (None, _) => None,
            }
        });
        Some(match (before, after) {
            ([], _) => format!("new, on {}{}", side(after), why.unwrap_or_default()),
            (_, []) => format!("removed; it ran on {}", side(before)),
            _ => format!("{} → {}{}", side(before), side(after), why.unwrap_or_default()),
        })
    }

    /// Only what isn't the same in all.
    fn run(
        &self,
        step: &str,
        run: &MayRunWith,
        all: &[&MayRunWith],
        is_whole: bool,
        is_picked: bool,
    ) -> String {
        let varies = |is_same: &dyn Fn(&MayRunWith) -> bool| {
            is_whole || !all.iter().all(|other| is_same(other))
        };
        let has_agent = !is_picked
            && varies(&|other| {
                (&other.runs_with.family, &other.profile_id)
                    == (&run.runs_with.family, &run.profile_id)
            });
        let mut words = Vec::new();
        if has_agent {
            words.push(if run.is_any() {
                "the picked agent".to_owned()
            } else {
                (self.escape)(&run.agent_and_profile(self.catalogue))
            });
        }
        match &run.runs_with.model {
            Some(model) => words.push((self.escape)(model)),
            None if !has_agent => words.push("its own model".to_owned()),
            None => {}
        }
        let options = run.options().filter(|option| {
            varies(&|other| other.options().any(|other_option| other_option == *option))
        });
        let is_telling = all.iter().all(|other| {
            other.runs_with.mode == run.runs_with.mode || other.short_mode() != run.short_mode()
        });
        let mode = if is_telling { run.short_mode() } else { run.runs_with.mode.clone() }
            .filter(|_| varies(&|other| other.runs_with.mode == run.runs_with.mode));
        let mode = mode.map(|mode| format!("mode {}", (self.escape)(&mode)));
        let details: Vec<String> = options
            .take(2 * MOST_SHOWN)
            .map(|option| (self.escape)(&option))
            .chain(mode)
            .chain(run.conditions(step).map(|condition| (self.escape)(&condition)))
            .collect();
        words.extend((!details.is_empty()).then(|| format!("({})", details.join(", "))));
        words.join(" ")
    }
}

//! Which rule counts for each family in each step.

use foldhash::HashMap;
use kandev_acp_model::{Catalogue, Family, Resolution};
use kandev_rules::{Rule, Rules, Workflow};

/// The one rule that a step has for a family.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Decision<'a> {
    pub(crate) step: usize,
    pub(crate) rule: &'a Rule,
}

/// The rules that count for one family, in all steps.
#[derive(Debug, Clone)]
pub(crate) struct FamilyRules<'a> {
    pub(crate) id: &'a str,
    /// By ascending step index.
    pub(crate) decisions: Vec<Decision<'a>>,
    /// The last step whose rules named this family.
    last_named: Option<usize>,
}

/// The families that a typed name stands for.
struct Meaning {
    /// Indices into the list of [`FamilyRules`].
    families: Vec<usize>,
    is_ambiguous: bool,
}

/// Groups rules by family, resolving each spelling once. It decides as [`Rules::select`] does: two
/// rules for a family, or an ambiguous one, count as none.
pub(crate) fn by_family<'a>(
    workflow: &'a Workflow,
    catalogue: &'a Catalogue,
) -> Vec<FamilyRules<'a>> {
    let mut families: Vec<FamilyRules<'a>> = Vec::new();
    let mut meanings: HashMap<&str, Meaning> = HashMap::default();
    for (step, rules) in workflow.steps().iter().map(|step| step.rules()).enumerate() {
        for rule in rules.map_or(&[][..], Rules::as_slice) {
            let meaning = meanings
                .entry(rule.agent_name())
                .or_insert_with(|| meaning(catalogue.resolve(rule.agent_name()), &mut families));
            for &family in &meaning.families {
                let family = &mut families[family];
                let is_named_twice = family.last_named == Some(step);
                family.last_named = Some(step);
                if is_named_twice {
                    family.decisions.pop_if(|decision| decision.step == step);
                } else if !meaning.is_ambiguous {
                    family.decisions.push(Decision { step, rule });
                }
            }
        }
    }
    families
}

/// What a resolved name stands for. A family that is named for the first time is added to `families`.
fn meaning<'a>(resolution: Resolution<'a>, families: &mut Vec<FamilyRules<'a>>) -> Meaning {
    let ids: Vec<&str> = match &resolution {
        Resolution::Ambiguous(candidates) => {
            candidates.iter().map(|family| family.id.as_str()).collect()
        }
        single => single.id().into_iter().collect(),
    };
    let mut indices = Vec::new();
    for &id in &ids {
        if !Family::takes_rules(id) {
            continue;
        }
        match families.iter().position(|family| family.id == id) {
            Some(index) => indices.push(index),
            None => {
                indices.push(families.len());
                families.push(FamilyRules { id, decisions: Vec::new(), last_named: None });
            }
        }
    }
    Meaning { families: indices, is_ambiguous: ids.len() > 1 }
}

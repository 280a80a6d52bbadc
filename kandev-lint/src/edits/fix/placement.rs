//! Which steps get a fix's rules.

use kandev_acp_model::Catalogue;
use kandev_pathflow::{Analysis, Carry, Edge, EdgePolicy, Moves};
use kandev_rules::{EditError, Operation, Rule, Selection, Severity, State, Workflow};

use super::request::{FixError, FixScope, Remedy, Unfixed};
use crate::allowances::Allowances;
use crate::answers::recommended::is_recommended;
use crate::answers::tasks::Tasks;
use crate::checks::agent_names::correction;
use crate::lint::CARRY_FORWARD;
use crate::{Checker, Lint};

/// A step, its new rule, and the edges by which changed settings reach it.
pub(super) type Wanted = (usize, Rule, EdgePolicy);

pub(super) fn rules(
    checker: &Checker<'_>,
    (workflow, allowances): (&Workflow, &mut Allowances<'_>),
    (remedy, scope): (Remedy, &FixScope),
    mut room: usize,
    left: &mut Vec<Unfixed>,
) -> Result<Vec<Wanted>, FixError> {
    let (catalogue, steps) = (checker.catalogue, workflow.steps());
    let analysis = Analysis::new(workflow, catalogue);
    let tasks = Tasks::new(&analysis, &checker.assumptions);
    let follows_drags = checker.assumptions.moves == Moves::Any;
    let settled = Vec::from_iter(
        analysis.families().filter(|family| is_recommended(checker, &analysis, family)),
    );
    let is_in_scope = |carry: &Carry<'_>| {
        let lint = Lint::of_carry(carry.policy);
        let Some(severity) = checker.severity(lint) else { return false };
        let is_due = lint == CARRY_FORWARD || follows_drags || severity >= Severity::Warning;
        let is_moot = carry.policy == EdgePolicy::Board
            && !steps[carry.step].has_work()
            && scope.step.is_none()
            && settled.contains(&carry.family);
        !is_moot
            && !allowances.cover(lint, &workflow.step_path(carry.step), Some(carry.step))
            && scope.step.as_deref().map_or(is_due, |name| steps[carry.step].is_named(name))
            && scope.family.as_ref().is_none_or(|name| catalogue.family_id(name) == carry.family)
    };
    let has_conflict = |step: usize, family: &str| {
        steps[step]
            .rules()
            .is_some_and(|rules| rules.select(catalogue, family) != Selection::NoRule)
    };
    let (mut carries, mut unfixed) = (Vec::new(), Vec::new());
    let dragged = tasks.dragged();
    let dragged = dragged.as_ref().unwrap_or(&tasks);
    let into = |&step: &usize| analysis.carries_into(step).chain(analysis.drag_carries_into(step));
    for carry in analysis.board_order().iter().flat_map(into).filter(is_in_scope) {
        if carry.policy == EdgePolicy::Any
            && dragged
                .reach()
                .is_some_and(|reach| reach.obstacle(carry.step, carry.family).is_some())
        {
            continue;
        }
        let (step, family) = (&steps[carry.step], carry.family);
        room = room.checked_sub(1).ok_or(FixError::TooMany)?;
        if has_conflict(carry.step, family) {
            return Err(FixError::Conflict(step.name().to_owned()));
        }
        let is_dragged_to = carry.policy == EdgePolicy::Any && !step.has_session_target();
        match tasks.hindrance(carry.step, family).filter(|_| !is_dragged_to) {
            Some(reason) => unfixed.push((
                carry,
                Unfixed {
                    workflow: workflow.name().to_owned(),
                    step: step.name().to_owned(),
                    family: family.to_owned(),
                    reason,
                },
            )),
            None => carries.push(carry),
        }
    }

    let mut rules = Vec::new();
    for family in analysis.families() {
        let mut family_carries = carries.iter().filter(|carry| carry.family == family).peekable();
        // Each family is spelt as the workflow first spells it.
        let Some(like) = family_carries
            .peek()
            .and_then(|_| (0..steps.len()).find_map(|step| analysis.rule(step, family)))
        else {
            continue;
        };
        if let Some(meant) = correction(family, catalogue)
            .filter(|_| scope.family.is_none() && !checker.is_custom(family))
        {
            return Err(FixError::Misspelt { name: family.to_owned(), meant });
        }
        let operation =
            if remedy == Remedy::Keep { Operation::Keep } else { Operation::RestoreOriginal };
        let mut family_rules: Vec<Wanted> = family_carries
            .map(|carry| (carry.step, like.with_operation(operation.clone()), carry.policy))
            .collect();
        if remedy == Remedy::Restore && scope.step.is_none() {
            let is_open = |step: usize| {
                !steps[step].is_pinned()
                    && analysis.rule(step, family).is_none()
                    && !has_conflict(step, family)
                    && tasks.hindrance(step, family).is_none()
            };
            pass_idle_columns(&analysis, &mut family_rules, &is_open);
        }
        rules.append(&mut family_rules);
    }
    // A card can be dragged past every other step, so a restore elsewhere doesn't protect this one.
    for (.., policy) in
        rules.iter_mut().filter(|(step, ..)| follows_drags && steps[*step].starts_prompt(true))
    {
        *policy = EdgePolicy::Any;
    }
    rules.sort_by_key(|(step, ..)| steps[*step].position());
    let rules = if remedy == Remedy::Restore { needed(workflow, catalogue, rules)? } else { rules };
    if !unfixed.is_empty() {
        let mut fixed = workflow.clone();
        add(&mut fixed, catalogue, &rules)?;
        let fixed = Analysis::new(&fixed, catalogue);
        unfixed.retain(|(carry, _)| {
            fixed.incoming(carry.step, carry.family, carry.policy) == State::Changed
        });
        left.extend(unfixed.into_iter().map(|(_, left_step)| left_step));
    }
    Ok(rules)
}

/// Moves one family's restores from steps that prompt nothing on to those that do.
fn pass_idle_columns(
    analysis: &Analysis<'_>,
    rules: &mut Vec<Wanted>,
    is_open: &dyn Fn(usize) -> bool,
) {
    let steps = analysis.workflow().steps();
    let prompts = |step: usize| steps[step].starts_prompt(true);
    let Some((_, restore, _)) = rules.first().cloned() else { return };
    let [mut ahead, mut behind] = [(); 2].map(|()| vec![Vec::new(); steps.len()]);
    for edge in analysis
        .edges()
        .filter(|edge| !prompts(edge.from) && is_open(edge.from) && is_open(edge.to))
    {
        ahead[edge.from].push(edge.to);
        behind[edge.to].push(edge.from);
    }
    let reached = |mut due: Vec<usize>, neighbours: &[Vec<usize>]| {
        let mut is_reached = vec![false; steps.len()];
        while let Some(step) = due.pop() {
            if !std::mem::replace(&mut is_reached[step], true) {
                due.extend(&neighbours[step]);
            }
        }
        is_reached
    };
    let leads_to_prompt =
        reached((0..steps.len()).filter(|&step| prompts(step)).collect(), &behind);
    // No restore could run after these, so theirs stays.
    let is_dead_end = |edge: &Edge| {
        !edge.via(analysis.workflow()).runs_on_enter() || steps[edge.to].has_session_target()
    };
    let dead_ends = analysis.edges().filter(|edge| !prompts(edge.from) && is_dead_end(edge));
    let must_restore = reached(dead_ends.map(|edge| edge.from).collect(), &behind);
    let mut idle = Vec::new();
    for (step, rule, _) in rules
        .iter_mut()
        .filter(|(step, ..)| !prompts(*step) && leads_to_prompt[*step] && !must_restore[*step])
    {
        *rule = restore.with_operation(Operation::Keep);
        idle.push(*step);
    }
    let mut follows_idle = reached(idle, &ahead);
    for (step, _, policy) in rules.iter_mut() {
        if std::mem::take(&mut follows_idle[*step]) && prompts(*step) {
            *policy = EdgePolicy::Board.max(*policy);
        }
    }
    let further = (0..steps.len()).filter(|&step| follows_idle[step] && prompts(step));
    rules.extend(further.map(|step| (step, restore.clone(), EdgePolicy::Board)));
}

/// The rules that changed settings still reach once all of them are in place.
fn needed(
    workflow: &Workflow,
    catalogue: &Catalogue,
    mut rules: Vec<Wanted>,
) -> Result<Vec<Wanted>, EditError> {
    let with = |rules: &[Wanted]| {
        let mut trial = workflow.clone();
        add(&mut trial, catalogue, rules).map(|()| trial)
    };
    let trial = with(&rules)?;
    let analysis = Analysis::new(&trial, catalogue);
    let mut skipping: Vec<Vec<usize>> = vec![Vec::new(); workflow.steps().len()];
    for edge in analysis.edges().filter(|edge| !edge.via(workflow).runs_on_enter()) {
        skipping[edge.to].push(edge.from);
    }
    // A restore protects later steps only if the move into its step runs `on_enter`.
    let shields = |(step, rule, policy): &&Wanted| {
        let family = catalogue.family_id(rule.agent_name());
        let leaves = |from: usize| {
            analysis
                .incoming(from, family, *policy)
                .after(analysis.rule(from, family).map(Rule::operation))
        };
        skipping[*step].iter().all(|&from| leaves(from) == State::Original)
    };
    let trial = with(&rules.iter().filter(shields).cloned().collect::<Vec<_>>())?;
    let analysis = Analysis::new(&trial, catalogue);
    rules.retain(|(step, rule, policy)| {
        analysis.incoming(*step, catalogue.family_id(rule.agent_name()), *policy) == State::Changed
    });
    Ok(rules)
}

pub(super) fn add(
    workflow: &mut Workflow,
    catalogue: &Catalogue,
    rules: &[Wanted],
) -> Result<(), EditError> {
    rules.iter().try_for_each(|(step, rule, _)| {
        workflow.step_mut(*step).map_or(Ok(()), |step| step.set_rule(catalogue, rule))
    })
}

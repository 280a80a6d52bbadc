//! Which steps get a fix's rules.

use kandev_acp_model::Catalogue;
use kandev_pathflow::{Analysis, Carry, EdgePolicy, Moves};
use kandev_rules::{EditError, Operation, Rule, Selection, Severity, State, Step, Workflow};

use super::request::{FixError, Remedy, Unfixed};
use super::{Fixer, unfixed};
use crate::Lint;
use crate::answers::recommended::is_recommended;
use crate::answers::tasks::Tasks;
use crate::checks::agent_names::correction;
use crate::lint::CARRY_FORWARD;

/// A rule to write into a step.
#[derive(Clone)]
pub(super) struct NewRule {
    pub(super) step: usize,
    pub(super) rule: Rule,
    /// The kind of edges by which changed settings reach the step.
    pub(super) edges: EdgePolicy,
}

pub(super) struct Placement {
    pub(super) rules: Vec<NewRule>,
    /// The carries that stay even with those rules, since no rule can run in their steps.
    pub(super) left: Vec<Unfixed>,
}

/// The carries in a fix's scope.
#[derive(Default)]
struct Carries<'a> {
    /// The carries into a step where a rule can run.
    fixable: Vec<Carry<'a>>,
    /// The others, each with the reason.
    hindered: Vec<(Carry<'a>, String)>,
}

impl Fixer<'_> {
    /// Chooses the rules that resolve a workflow's carries. More than `room` carries are an error.
    pub(super) fn place_rules(
        &mut self,
        workflow: &Workflow,
        remedy: Remedy,
        room: usize,
    ) -> Result<Placement, FixError> {
        let catalogue = self.checker.catalogue;
        let steps = workflow.steps();
        let analysis = Analysis::new(workflow, catalogue);
        let tasks = Tasks::new(&analysis, &self.checker.assumptions);
        let carries = self.carries(&analysis, &tasks, room)?;

        let mut rules = Vec::new();
        for family in analysis.families() {
            rules.extend(self.family_rules(&analysis, &tasks, family, &carries.fixable, remedy)?);
        }
        if self.follows_drags() {
            // A card can be dragged past every other step, so a restore elsewhere doesn't protect a step that prompts.
            for new in rules.iter_mut().filter(|new| steps[new.step].starts_prompt(true)) {
                new.edges = EdgePolicy::Any;
            }
        }
        rules.sort_by_key(|new| steps[new.step].position());
        if remedy == Remedy::Restore {
            drop_needless(workflow, catalogue, &mut rules)?;
        }
        let left = still_carried(workflow, catalogue, &rules, carries.hindered)?;
        Ok(Placement { rules, left })
    }

    fn follows_drags(&self) -> bool {
        self.checker.assumptions.moves == Moves::Any
    }

    /// Finds the carries to resolve, in board order.
    fn carries<'a>(
        &mut self,
        analysis: &Analysis<'a>,
        tasks: &Tasks<'_>,
        mut room: usize,
    ) -> Result<Carries<'a>, FixError> {
        let workflow = analysis.workflow();
        let recommended_families: Vec<&str> = analysis
            .families()
            .filter(|family| is_recommended(self.checker, analysis, family))
            .collect();
        let tasks_with_drags = tasks.dragged();
        let tasks_with_drags = tasks_with_drags.as_ref().unwrap_or(tasks);

        let mut carries = Carries::default();
        for &index in analysis.board_order() {
            let step = &workflow.steps()[index];
            for carry in analysis.carries_into(index).chain(analysis.drag_carries_into(index)) {
                if !self.should_resolve(&carry, workflow, &recommended_families) {
                    continue;
                }
                let is_by_drag = carry.policy == EdgePolicy::Any;
                let is_obstructed_drag = is_by_drag
                    && tasks_with_drags
                        .reach()
                        .is_some_and(|reach| reach.obstacle(index, carry.family).is_some());
                if is_obstructed_drag {
                    continue;
                }
                room = room.checked_sub(1).ok_or(FixError::TooMany)?;
                if has_rules_for(step, self.checker.catalogue, carry.family) {
                    // Settings carry into a step with rules for their family only if those cancel each other.
                    return Err(FixError::Conflict(step.name().to_owned()));
                }
                let runs_after_drag = is_by_drag && !step.has_session_target();
                match tasks.hindrance(index, carry.family) {
                    Some(reason) if !runs_after_drag => carries.hindered.push((carry, reason)),
                    _ => carries.fixable.push(carry),
                }
            }
        }
        Ok(carries)
    }

    /// Whether a carry is reported, in the fix's scope, and not allowed. Each of `recommended_families` has the
    /// default profile, and a `set` in every step that prompts.
    fn should_resolve(
        &mut self,
        carry: &Carry<'_>,
        workflow: &Workflow,
        recommended_families: &[&str],
    ) -> bool {
        let step = &workflow.steps()[carry.step];
        let lint = Lint::of_carry(carry.policy);
        let Some(severity) = self.checker.severity(lint) else { return false };
        let is_harmless = carry.policy == EdgePolicy::Board
            && !step.has_work()
            && self.scope.step.is_none()
            && recommended_families.contains(&carry.family);
        if is_harmless
            || self.allowances.cover(lint, &workflow.step_path(carry.step), Some(carry.step))
        {
            return false;
        }
        let is_step_in_scope = match &self.scope.step {
            Some(name) => step.is_named(name),
            None => lint == CARRY_FORWARD || self.follows_drags() || severity >= Severity::Warning,
        };
        is_step_in_scope && self.is_family_in_scope(carry.family)
    }

    /// A rule for each of one family's carries.
    fn family_rules(
        &self,
        analysis: &Analysis<'_>,
        tasks: &Tasks<'_>,
        family: &str,
        carries: &[Carry<'_>],
        remedy: Remedy,
    ) -> Result<Vec<NewRule>, FixError> {
        let catalogue = self.checker.catalogue;
        let steps = analysis.workflow().steps();
        let mut carries = carries.iter().filter(|carry| carry.family == family).peekable();
        if carries.peek().is_none() {
            return Ok(Vec::new());
        }
        // New rules spell the family as the workflow's first rule for it does.
        let Some(first_rule) = (0..steps.len()).find_map(|step| analysis.rule(step, family)) else {
            return Ok(Vec::new());
        };
        if let Some(meant) = correction(family, catalogue)
            && self.scope.family.is_none()
            && !self.checker.is_custom(family)
        {
            return Err(FixError::Misspelt { name: family.to_owned(), meant });
        }

        let operation = match remedy {
            Remedy::Keep => Operation::Keep,
            Remedy::Restore => Operation::RestoreOriginal,
        };
        let mut rules: Vec<NewRule> = carries
            .map(|carry| NewRule {
                step: carry.step,
                rule: first_rule.with_operation(operation.clone()),
                edges: carry.policy,
            })
            .collect();
        if remedy == Remedy::Restore && self.scope.step.is_none() {
            let can_take_rule = |step: usize| {
                !steps[step].is_pinned()
                    && analysis.rule(step, family).is_none()
                    && !has_rules_for(&steps[step], catalogue, family)
                    && tasks.hindrance(step, family).is_none()
            };
            move_past_idle_steps(analysis, &mut rules, &can_take_rule);
        }
        Ok(rules)
    }
}

fn has_rules_for(step: &Step, catalogue: &Catalogue, family: &str) -> bool {
    step.rules().is_some_and(|rules| rules.select(catalogue, family) != Selection::NoRule)
}

/// Moves one family's restores from idle steps, which start no prompt, on to the next steps that prompt. A drag can
/// skip an idle step, and would skip its restore too.
fn move_past_idle_steps(
    analysis: &Analysis<'_>,
    rules: &mut Vec<NewRule>,
    can_take_rule: &dyn Fn(usize) -> bool,
) {
    let workflow = analysis.workflow();
    let steps = workflow.steps();
    let prompts = |step: usize| steps[step].starts_prompt(true);
    let Some(restore) = rules.first().map(|new| new.rule.clone()) else { return };

    // The edges along which a restore can move.
    let mut successors = vec![Vec::new(); steps.len()];
    let mut predecessors = vec![Vec::new(); steps.len()];
    for edge in analysis.edges() {
        if !prompts(edge.from) && can_take_rule(edge.from) && can_take_rule(edge.to) {
            successors[edge.from].push(edge.to);
            predecessors[edge.to].push(edge.from);
        }
    }
    let prompting_steps = (0..steps.len()).filter(|&step| prompts(step)).collect();
    let leads_to_prompt = reachable(prompting_steps, &predecessors);

    // An idle step keeps its restore if it leads to a move after which no restore could run.
    let mut dead_ends = Vec::new();
    for edge in analysis.edges().filter(|edge| !prompts(edge.from)) {
        if !edge.via(workflow).runs_on_enter() || steps[edge.to].has_session_target() {
            dead_ends.push(edge.from);
        }
    }
    let must_restore = reachable(dead_ends, &predecessors);

    let mut idle_steps = Vec::new();
    for new in rules.iter_mut() {
        if !prompts(new.step) && leads_to_prompt[new.step] && !must_restore[new.step] {
            new.rule = restore.with_operation(Operation::Keep);
            idle_steps.push(new.step);
        }
    }

    // The steps that prompt after those take the restore over. Some of them have a new rule already.
    let mut lacks_rule = reachable(idle_steps, &successors);
    for new in rules.iter_mut() {
        if lacks_rule[new.step] && prompts(new.step) {
            new.edges = new.edges.max(EdgePolicy::Board);
        }
        lacks_rule[new.step] = false;
    }
    for step in (0..steps.len()).filter(|&step| lacks_rule[step] && prompts(step)) {
        rules.push(NewRule { step, rule: restore.clone(), edges: EdgePolicy::Board });
    }
}

/// For each step, whether it is one of `starts` or can be reached from one.
fn reachable(starts: Vec<usize>, neighbours: &[Vec<usize>]) -> Vec<bool> {
    let mut is_reached = vec![false; neighbours.len()];
    let mut to_visit = starts;
    while let Some(step) = to_visit.pop() {
        if !is_reached[step] {
            is_reached[step] = true;
            to_visit.extend(&neighbours[step]);
        }
    }
    is_reached
}

/// Drops the rules that changed settings no longer reach once the other rules are in place.
fn drop_needless(
    workflow: &Workflow,
    catalogue: &Catalogue,
    rules: &mut Vec<NewRule>,
) -> Result<(), EditError> {
    let with_all = with_rules(workflow, catalogue, rules)?;
    let analysis = Analysis::new(&with_all, catalogue);
    // For each step, the steps from which a move into it skips `on_enter`, and so its rule.
    let mut skipped_from: Vec<Vec<usize>> = vec![Vec::new(); workflow.steps().len()];
    for edge in analysis.edges().filter(|edge| !edge.via(workflow).runs_on_enter()) {
        skipped_from[edge.to].push(edge.from);
    }
    // A restore protects later steps only if every move that skips it brings the original settings anyway.
    let protects_later_steps = |new: &&NewRule| {
        let family = catalogue.family_id(new.rule.agent_name());
        skipped_from[new.step].iter().all(|&from| {
            let operation = analysis.rule(from, family).map(Rule::operation);
            analysis.incoming(from, family, new.edges).after(operation) == State::Original
        })
    };
    let protecting: Vec<NewRule> = rules.iter().filter(protects_later_steps).cloned().collect();

    let with_protecting = with_rules(workflow, catalogue, &protecting)?;
    let analysis = Analysis::new(&with_protecting, catalogue);
    rules.retain(|new| {
        let family = catalogue.family_id(new.rule.agent_name());
        analysis.incoming(new.step, family, new.edges) == State::Changed
    });
    Ok(())
}

/// Reports those of the hindered carries that the new rules in other steps don't resolve.
fn still_carried(
    workflow: &Workflow,
    catalogue: &Catalogue,
    rules: &[NewRule],
    hindered: Vec<(Carry<'_>, String)>,
) -> Result<Vec<Unfixed>, EditError> {
    let mut left = Vec::new();
    if hindered.is_empty() {
        return Ok(left);
    }
    let fixed = with_rules(workflow, catalogue, rules)?;
    let analysis = Analysis::new(&fixed, catalogue);
    for (carry, reason) in hindered {
        if analysis.incoming(carry.step, carry.family, carry.policy) == State::Changed {
            left.push(unfixed(workflow, carry.step, carry.family, reason));
        }
    }
    Ok(left)
}

/// A copy of the workflow that has these rules too.
fn with_rules(
    workflow: &Workflow,
    catalogue: &Catalogue,
    rules: &[NewRule],
) -> Result<Workflow, EditError> {
    let mut copy = workflow.clone();
    add(&mut copy, catalogue, rules)?;
    Ok(copy)
}

pub(super) fn add(
    workflow: &mut Workflow,
    catalogue: &Catalogue,
    rules: &[NewRule],
) -> Result<(), EditError> {
    for new in rules {
        if let Some(step) = workflow.step_mut(new.step) {
            step.set_rule(catalogue, &new.rule)?;
        }
    }
    Ok(())
}

//! A workflow, and how its steps find each other.

use foldhash::HashMap;

use crate::syntax::Node;
use crate::{Move, Path, Profile, Shape, Step, StepRef, Target};

/// A named list of steps. Other crates name a step by its index in [`Workflow::steps`].
#[derive(Debug, Clone)]
pub struct Workflow {
    /// The map that holds the steps, or the bare list of them; empty for a lone step.
    pub(crate) node: Node,
    pub(crate) shape: Shape,
    pub(crate) layout: Layout,
    pub(crate) steps: Vec<Step>,
}

/// Where a workflow's steps are in its document.
#[derive(Debug, Clone)]
pub(crate) enum Layout {
    /// In the list at this path.
    List(Path),
    /// The document is the one step.
    Step,
    /// The document is the one step's `events`.
    Events,
}

impl Workflow {
    /// The name; empty for a list of stored steps.
    pub fn name(&self) -> &str {
        self.node.text("name")
    }

    /// The steps in the order written.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The step with this index, for editing.
    pub fn step_mut(&mut self, step: usize) -> Option<&mut Step> {
        self.steps.get_mut(step)
    }

    /// The profile for steps that pin none.
    pub fn default_profile(&self) -> Option<Profile> {
        Profile::read(&self.node, self.shape)
    }

    /// Where new tasks begin: the last step flagged `is_start_step`, else the lowest position.
    pub fn start_step(&self) -> Option<usize> {
        let is_flagged =
            |step: &Step| step.node.get("is_start_step").and_then(Node::as_flag) == Some(true);
        let flagged = self.steps.iter().rposition(is_flagged);
        flagged.or_else(|| (0..self.steps.len()).min_by_key(|&step| self.steps[step].position))
    }

    /// Builds the look-up by position and id.
    #[doc(hidden)]
    pub fn index(&self) -> StepIndex<'_> {
        StepIndex::new(&self.steps)
    }

    /// Where the workflow is in the document.
    #[doc(hidden)]
    pub fn path(&self) -> Path {
        match &self.layout {
            Layout::List(steps) => Path(steps.0[..steps.0.len().saturating_sub(1)].to_vec()),
            _ => Path::default(),
        }
    }

    /// Where a step is in the document.
    #[doc(hidden)]
    pub fn step_path(&self, step: usize) -> Path {
        match (&self.layout, self.steps.get(step)) {
            (Layout::List(list), Some(step)) => list.clone().index(step.item),
            _ => Path::default(),
        }
    }

    /// Where a step's rule is in the document, by its index in [`Step::rules`].
    #[doc(hidden)]
    pub fn rule_path(&self, step: usize, rule: usize) -> Path {
        let configure = self.steps.get(step).and_then(|step| step.configure.as_ref());
        let action = configure.map_or(0, |configure| configure.action);
        self.events_path(step).key("on_enter").index(action).key("config").key("rules").index(rule)
    }

    /// Where one of a step's [`moves`](Step::moves) is in the document.
    #[doc(hidden)]
    pub fn move_path(&self, step: usize, action: &Move) -> Path {
        self.events_path(step).key(&action.trigger).index(action.action)
    }

    /// Where a step's `events` are in the document, or would be.
    #[doc(hidden)]
    pub fn events_path(&self, step: usize) -> Path {
        match self.layout {
            Layout::Events => Path::default(),
            _ => self.step_path(step).key("events"),
        }
    }
}

/// Finds a workflow's steps by position and id. Where several share one, the first written counts.
#[derive(Debug, Clone)]
pub struct StepIndex<'a> {
    steps: &'a [Step],
    /// Every step, by ascending position.
    board: Vec<usize>,
    /// The first step at each position, ascending.
    positions: Vec<(i64, usize)>,
    /// Each step's index in `positions`.
    ranks: Vec<usize>,
    ids: HashMap<&'a str, usize>,
}

impl<'a> StepIndex<'a> {
    fn new(steps: &'a [Step]) -> Self {
        let mut board: Vec<usize> = (0..steps.len()).collect();
        board.sort_by_key(|&step| steps[step].position);
        let mut positions: Vec<(i64, usize)> = Vec::with_capacity(steps.len());
        let mut ranks = vec![0; steps.len()];
        for &step in &board {
            let position = steps[step].position;
            if positions.last().is_none_or(|&(last, _)| last != position) {
                positions.push((position, step));
            }
            ranks[step] = positions.len() - 1;
        }
        // Collected backwards, so that the first step with an id overwrites the later ones.
        let stored = steps.iter().enumerate().rev().filter(|(_, step)| step.shape != Shape::Export);
        let ids = stored.filter_map(|(index, step)| Some((step.id()?, index))).collect();
        Self { steps, board, positions, ranks, ids }
    }

    /// Every step, by ascending position.
    pub fn board_order(&self) -> &[usize] {
        &self.board
    }

    /// The step that a reference names.
    pub(crate) fn find(&self, reference: StepRef<'_>) -> Option<usize> {
        match reference {
            StepRef::Id(id) => self.ids.get(id).copied(),
            StepRef::Position(position) => {
                let rank =
                    self.positions.binary_search_by_key(&position, |&(position, _)| position);
                rank.ok().map(|rank| self.positions[rank].1)
            }
        }
    }

    /// The step that a move from step `from` leads to.
    pub fn follow(&self, from: usize, target: Target<'_>) -> Option<usize> {
        let rank = *self.ranks.get(from)?;
        let neighbour = match target {
            Target::Step(reference) => return self.find(reference),
            Target::Next => rank + 1,
            Target::Previous => rank.checked_sub(1)?,
        };
        self.positions.get(neighbour).map(|&(_, step)| step)
    }

    /// The step that this one pulls from.
    pub fn feeder(&self, step: usize) -> Option<usize> {
        self.find(self.steps.get(step)?.feeder()?)
    }
}

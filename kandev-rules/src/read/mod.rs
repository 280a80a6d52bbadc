//! From the tree of values to workflows, reporting every problem on the way.

mod action;
mod envelope;
mod later_versions;
mod links;
mod shape;
mod step;
mod types;

use foldhash::HashSet;

pub(crate) use shape::{mentions_workflow, resembles_workflow};
pub(crate) use step::reference;

use crate::path::Place;
use crate::syntax::{Mark, Node, Tree};
use crate::{Code, Document, Invalid, Path, Problem, Rule, Severity, Shape, Step, limits};

/// The state of one pass over a tree. Each submodule adds the methods for its part of a document.
struct Reader {
    /// Whether one step is read by itself. Kandev doesn't check the name and the WIP limit when it saves one step.
    is_lone_step: bool,
    shape: Shape,
    /// The export's version; `None` in the other shapes.
    version: Option<i64>,
    /// The index of the workflow being read, which each problem records.
    workflow: Option<usize>,
    /// The index of the step being read, likewise.
    step: Option<usize>,
    problems: Vec<Problem>,
    /// Each problem's node and message, so that a mistake under an anchor is not reported again for each alias.
    reported: HashSet<(Mark, String)>,
    errors: usize,
    /// A limit was passed, or the version is unknown: there will be no document.
    has_given_up: bool,
    /// Lets the check of links skip a second pass over the steps, which is slow on a large document.
    has_session_targets: bool,
}

impl Reader {
    fn new(shape: Shape) -> Self {
        Self {
            is_lone_step: false,
            shape,
            version: None,
            workflow: None,
            step: None,
            problems: Vec::new(),
            reported: HashSet::default(),
            errors: 0,
            has_given_up: false,
            has_session_targets: false,
        }
    }

    fn report(&mut self, place: Place<'_>, node: &Node, mut problem: Problem) {
        let is_error = problem.severity == Severity::Error;
        let is_repeat = node.mark() != Mark::NONE
            && self.reported.contains(&(node.mark(), problem.message.clone()));
        let is_surplus = !is_error && self.problems.len() - self.errors >= limits::PROBLEMS;
        if self.has_given_up || is_repeat || is_surplus {
            return;
        }
        self.reported.insert((node.mark(), problem.message.clone()));
        if is_error && self.errors == limits::PROBLEMS {
            let message = format!("the document has more than {} errors", limits::PROBLEMS);
            problem = Problem::new(Code::LimitExceeded, message);
        }
        self.errors += usize::from(is_error);
        self.has_given_up = problem.code == Code::LimitExceeded;
        self.problems.push(Problem {
            path: place.to_path(),
            mark: node.mark(),
            workflow: self.workflow,
            step: self.step,
            ..problem
        });
    }

    /// Reports at a key's value, or at the map where the key is missing.
    fn report_key(&mut self, place: Place<'_>, map: &Node, key: &str, problem: Problem) {
        self.report(place.key(key), map.entry(key).map_or(map, |(_, value)| value), problem);
    }
}

pub(crate) fn document(tree: &Tree, problems: &mut Vec<Problem>) -> Option<Document> {
    let root = &tree.root;
    let Some(shape) = shape::detect(root) else {
        problems.push(Problem { mark: root.mark(), ..shape::unknown(root) });
        return None;
    };
    let mut reader = Reader::new(shape);
    if tree.may_repeat_keys {
        reader.repeated_keys(Place::At(&Path::default()), root);
    }
    let workflows = reader.workflows(root);
    problems.append(&mut reader.problems);
    if reader.has_given_up {
        return None;
    }
    Some(Document { root: root.clone(), shape, workflows, warnings: Vec::new() })
}

/// Reads a stored step by itself. There is a step, errors or not, if the node is a map.
pub(crate) fn lone_step(node: &Node) -> (Option<Step>, Vec<Problem>) {
    let mut reader = Reader { is_lone_step: true, ..Reader::new(Shape::StoredSteps) };
    let top = Path::default();
    if !reader.expect_map(Place::At(&top), node) {
        return (None, reader.problems);
    }
    let step = reader.step(Place::At(&top), node, 0);
    (Some(step), reader.problems)
}

/// Reads `node` as the new form of the step `old`. Its problems are not kept.
pub(crate) fn edited_step(old: &Step, node: &Node) -> Step {
    Reader::new(old.shape).step(Place::At(&Path::default()), node, old.item)
}

pub(crate) fn lone_rule(node: &Node) -> Result<Rule, Invalid> {
    let mut reader = Reader::new(Shape::Events);
    let rule = reader.rule(Place::At(&Path::default()), node);
    Invalid::or(rule, reader.problems)
}

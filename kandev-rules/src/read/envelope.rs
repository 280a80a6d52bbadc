//! Reads what is around the steps: an export's header, and each workflow's own fields. `step.rs` reads a step.

use foldhash::HashSet;
use kandev_acp_model::{Catalogue, Quoted};
use smol_str::SmolStr;

use super::Reader;
use crate::format::{self, EXPORT_TYPE, LATEST_VERSION};
use crate::path::Place;
use crate::syntax::Node;
use crate::workflow::Layout;
use crate::{Code, Path, Problem, Shape, Workflow, limits};

impl Reader {
    /// Reads every workflow of a document. A document that is neither an export nor a workspace is one workflow.
    pub(super) fn workflows(&mut self, root: &Node) -> Vec<Workflow> {
        if self.shape != Shape::Export && !format::is_workspace(root) {
            self.workflow = Some(0);
            return vec![match self.shape {
                Shape::Events => self.events_only(root),
                _ => self.workflow(Path::default(), root),
            }];
        }
        if self.shape == Shape::Export {
            self.export_header(Place::At(&Path::default()), root);
        }
        let mut workflows = Vec::new();
        for (index, node) in root.list("workflows").iter().enumerate() {
            if self.has_given_up {
                break;
            }
            let path = Path::default().key("workflows");
            self.workflow = None;
            // Kandev's YAML reader drops null items from typed lists.
            if !node.is_null() && self.expect_map(Place::At(&path).index(index), node) {
                self.workflow = Some(workflows.len());
                workflows.push(self.workflow(path.index(index), node));
            }
        }
        workflows
    }

    fn export_header(&mut self, place: Place<'_>, root: &Node) {
        self.field_types_except_items_of(place, root, format::EXPORT, "workflows");
        self.export_version(place, root);
        self.export_type(place, root);
        let has_no_workflows = match root.get("workflows") {
            Some(list) => list.is_list() && list.items().iter().all(Node::is_null),
            None => true,
        };
        if has_no_workflows {
            let problem = Problem::new(Code::MissingValue, "the export has no workflows");
            self.report_key(place, root, "workflows", problem);
        }
    }

    /// Sets `self.version`. Without a readable version, the export is read as version 1.
    fn export_version(&mut self, place: Place<'_>, root: &Node) {
        let written = root.get("version");
        let version = written.and_then(Node::as_integer).unwrap_or(1);
        self.version = Some(version);
        let message = if written.is_none() {
            "`version` is missing".to_owned()
        } else if !(1..=LATEST_VERSION).contains(&version) {
            format!("version {version} is not supported")
        } else {
            return;
        };
        let help = format!("versions 1 to {LATEST_VERSION} are read");
        let problem = Problem::new(Code::UnsupportedVersion, message).help(help);
        self.report_key(place, root, "version", problem);
        // What a later format means can only be guessed.
        self.has_given_up |= version > LATEST_VERSION;
    }

    fn export_type(&mut self, place: Place<'_>, root: &Node) {
        let help = format!("write `type: {EXPORT_TYPE}`");
        match root.get("type") {
            None => {
                let problem = Problem::new(Code::MissingValue, "`type` is missing");
                self.report_key(place, root, "type", problem.help(help));
            }
            Some(Node::Scalar(_, _, text)) if text != EXPORT_TYPE => {
                let problem = Problem::new(
                    Code::InvalidValue,
                    format!("{} is not a workflow export", Quoted(text)),
                );
                self.report_key(place, root, "type", problem.help(help));
            }
            Some(_) => {}
        }
    }

    fn workflow(&mut self, path: Path, node: &Node) -> Workflow {
        let place = Place::At(&path);
        self.field_types_except_items_of(place, node, self.shape.workflow_fields(), "steps");
        if self.shape == Shape::Export {
            self.require_name(place, node, "workflow");
            self.check_profile_for_version(place, node);
        }
        let (list, items) = match node {
            Node::List(_, items) => (path, &items[..]),
            _ => (path.key("steps"), node.list("steps")),
        };
        let place = Place::At(&list);
        let mut steps = Vec::with_capacity(items.len().min(limits::STEPS));
        let mut names: HashSet<SmolStr> = HashSet::default();
        for (index, item) in items.iter().enumerate().filter(|(_, item)| !item.is_null()) {
            self.step = None;
            if steps.len() == limits::STEPS {
                let message = format!("the workflow has more than {} steps", limits::STEPS);
                self.report(place.index(index), item, Problem::new(Code::LimitExceeded, message));
            }
            if self.has_given_up {
                break;
            }
            if self.expect_map(place.index(index), item) {
                self.step = Some(steps.len());
                let step = self.step(place.index(index), item, index);
                for rule in step.rule_list() {
                    if !names.contains(rule.agent_name()) {
                        names.insert(rule.agent_name().into());
                    }
                }
                steps.push(step);
            }
        }
        let workflow =
            Workflow { node: node.clone(), shape: self.shape, layout: Layout::List(list), steps };
        // There are at most as many families as names, so most workflows need no name resolved.
        if names.len() > limits::FAMILIES {
            self.family_limit(&workflow);
        }
        self.check_step_links(&workflow);
        self.step = None;
        workflow
    }

    /// Reads one step's `events`, bare or under that key, as a workflow of one step.
    fn events_only(&mut self, root: &Node) -> Workflow {
        self.step = Some(0);
        let first_problem = self.problems.len();
        let is_wrapped = root.entry("events").is_some();
        let node =
            if is_wrapped { root.clone() } else { Node::new_map([("events", root.clone())]) };
        let steps = vec![self.step(Place::At(&Path::default()), &node, 0)];
        if !is_wrapped {
            // The text has no `events` key, so take that off the front of each path.
            for problem in &mut self.problems[first_problem..] {
                problem.path.0.drain(..problem.path.0.len().min(1));
            }
        }
        let layout = if is_wrapped { Layout::Step } else { Layout::Events };
        let workflow = Workflow { node: Node::new_map([]), shape: self.shape, layout, steps };
        self.family_limit(&workflow);
        workflow
    }

    pub(super) fn require_name(&mut self, place: Place<'_>, node: &Node, owner: &str) {
        let is_unnamed = match node.get("name") {
            None => true,
            Some(Node::Scalar(_, _, text)) => text.is_empty(),
            // A list or map is reported for its type.
            Some(_) => false,
        };
        if is_unnamed {
            let problem = Problem::new(Code::MissingValue, format!("the {owner} has no `name`"));
            self.report_key(place, node, "name", problem);
        }
    }

    /// Reports the first step at which the rules have named too many agent families.
    fn family_limit(&mut self, workflow: &Workflow) {
        let mut names = HashSet::default();
        let mut families = HashSet::default();
        for (index, step) in workflow.steps.iter().enumerate() {
            for rule in step.rule_list() {
                if names.insert(rule.agent_name()) {
                    families.insert(Catalogue::builtin().resolve(rule.agent_name()).id());
                }
            }
            if families.len() > limits::FAMILIES {
                self.step = Some(index);
                let message = format!(
                    "the workflow's rules name more than {} agent families",
                    limits::FAMILIES
                );
                let path = workflow.step_path(index);
                return self.report(
                    Place::At(&path),
                    &step.node,
                    Problem::new(Code::LimitExceeded, message),
                );
            }
        }
    }
}

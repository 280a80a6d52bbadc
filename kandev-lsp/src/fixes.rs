//! Quick fixes. Each is offered only if the finding is gone from the text that it gives.

use std::collections::HashMap;

use gen_lsp_types::{
    CodeAction, CodeActionKind, CodeActionResponse, OptionalVersionedTextDocumentIdentifier, Range,
    TextDocumentEdit, TextDocumentIdentifier, TextEdit, WorkspaceEdit,
};
use kandev_acp_model::{Printable, Quoted};
use kandev_lint::{Finding, Lint, set_rule};
use kandev_pathflow::Analysis;
use kandev_rules::{Document, Operation, Outline, Workflow};

use crate::capabilities::Client;
use crate::diagnostics;
use crate::documents::OpenWorkflow;
use crate::text::{Span, double_quoted, share_a_line};

/// How many findings get fixes in one reply. Each fix costs a check of the whole file.
const MOST_FINDINGS: usize = 8;

struct Fix {
    title: String,
    edit: Edit,
}

/// Replaces a span of the document with a text.
struct Edit {
    span: Span,
    text: String,
}

impl Edit {
    /// The edit that turns `old` into `new`, leaving alone the beginning and the end that they share.
    fn between(old: &str, new: &str) -> Self {
        let shared_bytes = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
        let shared_start = &old[..old.floor_char_boundary(shared_bytes)];
        // An edit can't start between the `\r` and the `\n` of a line end.
        let head = shared_start.trim_end_matches('\r').len();
        let from_the_end = old[head..].chars().rev().zip(new[head..].chars().rev());
        let tail: usize = from_the_end
            .take_while(|(a, b)| a == b)
            .map(|(character, _)| character.len_utf8())
            .sum();
        Self { span: head..old.len() - tail, text: new[head..new.len() - tail].to_owned() }
    }

    fn applied_to(&self, old: &str) -> Option<String> {
        Some([old.get(..self.span.start)?, &self.text, old.get(self.span.end..)?].concat())
    }
}

/// The fixes for the findings on the lines of `range`.
pub(crate) fn quick_fixes(
    file: &OpenWorkflow<'_>,
    range: Range,
    client: Client,
) -> Vec<CodeActionResponse> {
    let findings = file.checker.check(&file.reading);
    let fixer = Fixer { file, findings: &findings };
    let related_uri = client.takes_related_places.then_some(file.uri);
    let in_range = findings
        .iter()
        .map(|finding| (finding, diagnostics::of_finding(finding, related_uri, &file.text)))
        .filter(|(_, diagnostic)| share_a_line(diagnostic.range, range));
    let mut actions = Vec::new();
    for (finding, diagnostic) in in_range.take(MOST_FINDINGS) {
        for fix in fixer.fixes(finding) {
            actions.push(CodeActionResponse::CodeAction(CodeAction {
                title: fix.title,
                kind: Some(CodeActionKind::QuickFix),
                diagnostics: Some(vec![diagnostic.clone()]),
                edit: Some(workspace_edit(file, fix.edit, client)),
                ..Default::default()
            }));
        }
    }
    actions
}

fn workspace_edit(file: &OpenWorkflow<'_>, edit: Edit, client: Client) -> WorkspaceEdit {
    let uri = file.uri.clone();
    let edit = TextEdit { range: file.text.range(edit.span), new_text: edit.text };
    if !client.takes_versioned_edits {
        let changes = HashMap::from([(uri, vec![edit])]);
        return WorkspaceEdit { changes: Some(changes), ..Default::default() };
    }
    // With the version, an editor refuses a fix for a text that has changed since.
    let text_document = OptionalVersionedTextDocumentIdentifier {
        version: Some(file.version),
        text_document_identifier: TextDocumentIdentifier { uri },
    };
    let change = TextDocumentEdit { text_document, edits: vec![edit.into()] };
    WorkspaceEdit { document_changes: Some(vec![change.into()]), ..Default::default() }
}

/// Drafts fixes, and tries each of them out.
struct Fixer<'a> {
    file: &'a OpenWorkflow<'a>,
    /// All of the file's findings before any fix.
    findings: &'a [Finding],
}

impl Fixer<'_> {
    fn fixes(&self, finding: &Finding) -> impl Iterator<Item = Fix> {
        let fixes = [
            self.spelling(finding),
            self.advised_set(finding),
            self.new_rule(finding, Operation::RestoreOriginal, "Restore the original settings of"),
            self.new_rule(finding, Operation::Keep, "Keep the settings that arrive for"),
            self.allowance(finding),
        ];
        fixes.into_iter().flatten()
    }

    /// Whether the edit removes the finding, without giving Kandev more reasons to reject the file.
    fn resolves(&self, finding: &Finding, edit: &Edit) -> bool {
        let Some(edited) = edit.applied_to(self.file.reading.text()) else { return false };
        let before = self.findings;
        let after = self.file.checker.check(&Document::read(&edited));
        let is_alike = |other: &&Finding| {
            other.code == finding.code
                && other.path == finding.path
                && other.family == finding.family
        };
        let alike = |all: &[Finding]| all.iter().filter(is_alike).count();
        let rejections = |all: &[Finding]| all.iter().filter(|other| other.is_rejection()).count();
        alike(&after) < alike(before) && rejections(&after) <= rejections(before)
    }

    /// The workflow that a finding is in, with its index.
    fn workflow_of(&self, finding: &Finding) -> Option<(usize, &Workflow)> {
        let mut workflows = self.file.workflows().iter().enumerate();
        workflows.find(|(_, workflow)| finding.path.starts_with(&workflow.path()))
    }

    /// Corrects a misspelt key or value, in the quotes that it has.
    fn spelling(&self, finding: &Finding) -> Option<Fix> {
        let meant = finding.correction.as_deref()?;
        let span = &finding.location.as_ref()?.span;
        let misspelt = self.file.reading.text().get(span.clone())?;
        let quoted_alike = match misspelt.chars().next()? {
            '\'' => format!("'{meant}'"),
            '"' => double_quoted(meant),
            _ => meant.to_owned(),
        };
        // The second try is for a value that needs quotes: without them, `5.6` would be a number.
        for text in [quoted_alike, double_quoted(meant)] {
            let edit = Edit { span: span.clone(), text };
            if self.resolves(finding, &edit) {
                return Some(Fix { title: format!("Change to {}", Quoted(meant)), edit });
            }
        }
        None
    }

    /// Adds a `set` of the default profile's values, where those are known.
    fn advised_set(&self, finding: &Finding) -> Option<Fix> {
        let checker = &self.file.checker;
        let (_, workflow) = self.workflow_of(finding)?;
        let analysis = Analysis::new(workflow, checker.catalogue());
        let set = checker.advised_set(&analysis, finding.family.as_deref()?)?.operation().clone();
        let title = format!("Set {} for", Printable(&set.values()?.to_string()));
        self.new_rule(finding, set, &title)
    }

    /// Adds a rule to a step that has none for the finding's family. The family's name is appended to `title`.
    fn new_rule(&self, finding: &Finding, operation: Operation, title: &str) -> Option<Fix> {
        let catalogue = self.file.checker.catalogue();
        let family = finding.family.as_deref()?;
        let (workflow_index, workflow) = self.workflow_of(finding)?;
        let step = workflow.steps().get(finding.step_index?)?;
        let has_rule = step.rules().is_some_and(|rules| {
            rules.as_slice().iter().any(|rule| catalogue.family_id(rule.agent_name()) == family)
        });
        let rule_may_help = finding.suggestion.is_some() || finding.code == "unmet-requirement";
        if has_rule || !rule_may_help {
            return None;
        }
        let old = self.file.reading.text();
        let step_name = step.id().unwrap_or(step.name());
        let edited =
            set_rule(old, catalogue, Some(workflow_index), step_name, family, Some(operation))
                .ok()?;
        let edit = Edit::between(old, &edited.document);
        if !self.resolves(finding, &edit) {
            return None;
        }
        Some(Fix { title: format!("{title} {}", Quoted(family)), edit })
    }

    /// Allows the finding with a comment on its step's first line.
    fn allowance(&self, finding: &Finding) -> Option<Fix> {
        const OPENING: &str = "# kandev-workflow: allow[";
        let code = finding.code.parse::<Lint>().ok()?.code();
        // JSON has no comments.
        if self.file.reading.is_json() {
            return None;
        }
        let text = &self.file.text;
        let (_, workflow) = self.workflow_of(finding)?;
        let step_path = workflow.step_path(finding.step_index?);
        let step_start = Outline::of(text.source)?.span(&step_path)?.start;
        let line_end = text.line_end(step_start);
        let edit = match text.source[step_start..line_end].rfind(OPENING) {
            Some(comment_offset) => {
                let list_start = step_start + comment_offset + OPENING.len();
                Edit { span: list_start..list_start, text: format!("{code}, ") }
            }
            None => Edit { span: line_end..line_end, text: format!(" {OPENING}{code}]") },
        };
        if !self.resolves(finding, &edit) {
            return None;
        }
        Some(Fix { title: format!("Allow `{code}` in this step"), edit })
    }
}

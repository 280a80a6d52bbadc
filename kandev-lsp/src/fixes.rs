//! Quick fixes. Each is offered only if the finding is gone from the text that it gives.

use std::ops::Range;

use kandev_acp_model::{Printable, Quoted};
use kandev_lint::{Checker, Finding, FixScope, Lint, Remedy, set_rule};
use kandev_rules::{Document, Operation, Outline, Reading, Workflow};
use serde_json::{Value, json};

use crate::client::Client;
use crate::diagnostics::Diagnostic;
use crate::text::{Extent, Text};

/// Each fix costs a check of its own.
const MOST_FINDINGS: usize = 8;

struct Edit {
    span: Range<usize>,
    text: String,
}

impl Edit {
    /// What lies between the beginning and the end that two texts share.
    fn between(old: &str, new: &str) -> Self {
        let head = old
            .floor_char_boundary(old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count());
        // Not between the halves of a line end.
        let head = old[..head].trim_end_matches('\r').len();
        let ends = old[head..].chars().rev().zip(new[head..].chars().rev());
        let tail: usize =
            ends.take_while(|(a, b)| a == b).map(|(character, _)| character.len_utf8()).sum();
        Self { span: head..old.len() - tail, text: new[head..new.len() - tail].to_owned() }
    }

    fn applied(&self, old: &str) -> Option<String> {
        Some([old.get(..self.span.start)?, &self.text, old.get(self.span.end..)?].concat())
    }
}

struct Fixer<'a> {
    checker: &'a Checker<'a>,
    reading: &'a Reading<'a>,
    findings: &'a [Finding],
}

pub(crate) fn at(
    checker: &Checker<'_>,
    reading: &Reading<'_>,
    text: &Text<'_>,
    (uri, version): (&str, Option<i64>),
    range: Extent,
    client: Client,
) -> Value {
    let findings = checker.check(reading);
    let fixer = Fixer { checker, reading, findings: &findings };
    let shown = findings.iter().map(|finding| {
        (finding, Diagnostic::of(finding, client.takes_related_places.then_some(uri), text))
    });
    let mut actions = Vec::new();
    for (finding, diagnostic) in
        shown.filter(|(_, diagnostic)| diagnostic.range.shares_a_line(range)).take(MOST_FINDINGS)
    {
        let fixes = [
            fixer.spelling(finding),
            fixer.advised_set(finding),
            fixer.rule(finding, Operation::RestoreOriginal, "Restore the original settings of"),
            fixer.rule(finding, Operation::Keep, "Keep the settings that arrive for"),
            fixer.allowance(finding, text),
        ];
        for (title, edit) in fixes.into_iter().flatten() {
            let edits = json!([{"range": text.extent(edit.span), "newText": edit.text}]);
            // With the version, an editor refuses a fix for a text that has changed since.
            let edit = match client.takes_versioned_edits {
                true => {
                    json!({"documentChanges": [{"textDocument": {"uri": uri, "version": version}, "edits": edits}]})
                }
                false => json!({"changes": {uri: edits}}),
            };
            actions.push(json!({"title": title, "kind": "quickfix", "diagnostics": [diagnostic], "edit": edit}));
        }
    }
    actions.into()
}

impl Fixer<'_> {
    fn resolves(&self, finding: &Finding, edit: &Edit) -> bool {
        let Some(edited) = edit.applied(self.reading.text()) else { return false };
        let after = self.checker.check(&Document::read(&edited));
        let is_same = |other: &&Finding| {
            (other.code, &other.path, &other.family)
                == (finding.code, &finding.path, &finding.family)
        };
        let is_rejection = |other: &&Finding| other.is_rejection();
        let [before, after] = [self.findings, &after].map(|all| {
            [all.iter().filter(is_same).count(), all.iter().filter(is_rejection).count()]
        });
        after[0] < before[0] && after[1] <= before[1]
    }

    fn workflow(&self, finding: &Finding) -> Option<(usize, &Workflow)> {
        self.reading
            .document()?
            .workflows()
            .iter()
            .enumerate()
            .find(|(_, workflow)| finding.path.starts_with(&workflow.path()))
    }

    fn spelling(&self, finding: &Finding) -> Option<(String, Edit)> {
        let (meant, span) =
            (finding.correction.as_deref()?, finding.location.as_ref()?.span.clone());
        let old = self.reading.text().get(span.clone())?;
        let as_written = match old.chars().next()? {
            '\'' => format!("'{meant}'"),
            '"' => json!(meant).to_string(),
            _ => meant.to_owned(),
        };
        // Unquoted, `5.6` would be a number.
        let mut edits = [as_written, json!(meant).to_string()]
            .into_iter()
            .map(|text| Edit { span: span.clone(), text });
        Some((
            format!("Change to {}", Quoted(meant)),
            edits.find(|edit| self.resolves(finding, edit))?,
        ))
    }

    /// The `set` that `fix` writes where it knows the original settings.
    fn advised_set(&self, finding: &Finding) -> Option<(String, Edit)> {
        let mut scope = FixScope::default();
        (scope.workflow, scope.step) = (finding.workflow.clone(), Some(finding.step.clone()?));
        scope.family = Some(finding.family.clone()?);
        let added = self.checker.fix(self.reading.text(), Remedy::Restore, &scope).ok()?.added;
        let addition =
            added.iter().find(|addition| Some(addition.step_index) == finding.step_index)?;
        let operation = addition.rule.operation();
        let title = format!("Set {} for", Printable(&operation.values()?.to_string()));
        self.rule(finding, operation.clone(), &title)
    }

    fn rule(&self, finding: &Finding, operation: Operation, title: &str) -> Option<(String, Edit)> {
        let (family, (index, workflow)) = (finding.family.as_deref()?, self.workflow(finding)?);
        let (catalogue, step) =
            (self.checker.catalogue(), workflow.steps().get(finding.step_index?)?);
        let has_rule = step.rules().is_some_and(|rules| {
            rules.as_slice().iter().any(|rule| catalogue.family_id(rule.agent_name()) == family)
        });
        if has_rule || finding.suggestion.is_none() && finding.code != "unmet-requirement" {
            return None;
        }
        let old = self.reading.text();
        let edited = set_rule(
            old,
            catalogue,
            Some(index),
            step.id().unwrap_or(step.name()),
            family,
            Some(operation),
        )
        .ok()?;
        let edit = Some(Edit::between(old, &edited.document))
            .filter(|edit| self.resolves(finding, edit))?;
        Some((format!("{title} {}", Quoted(family)), edit))
    }

    fn allowance(&self, finding: &Finding, text: &Text<'_>) -> Option<(String, Edit)> {
        const OPENING: &str = "# kandev-workflow: allow[";
        let code = finding.code.parse::<Lint>().ok().filter(|_| !self.reading.is_json())?.code();
        let path = self.workflow(finding)?.1.step_path(finding.step_index?);
        let start = Outline::of(text.source)?.span(&path)?.start;
        let end = text.line_end(start);
        let (at, text) = match text.source[start..end].rfind(OPENING) {
            Some(at) => (start + at + OPENING.len(), format!("{code}, ")),
            None => (end, format!(" {OPENING}{code}]")),
        };
        let edit = Some(Edit { span: at..at, text }).filter(|edit| self.resolves(finding, edit))?;
        Some((format!("Allow `{code}` in this step"), edit))
    }
}

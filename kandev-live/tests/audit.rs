//! Boards, audits and stories from a database.
#![cfg(test)]

use std::time::{Duration, SystemTime};

use kandev_lint::{Checker, Policy, Usage};
use kandev_live::{Audit, AuditOptions, Database};
use kandev_session::SessionState;
use pollster::block_on;
use rusqlite::{Connection, params};
use serde_json::json;
use tempfile::TempDir;

struct Kandev(TempDir, Connection);

impl Kandev {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let connection = Connection::open(folder.path().join("kandev.db")).unwrap();
        connection
            .execute_batch(concat!("PRAGMA synchronous = OFF;", include_str!("kandev.sql")))
            .unwrap();
        Self(folder, connection)
    }

    fn sql(&self, sql: &str) -> &Self {
        self.1.execute_batch(sql).unwrap();
        self
    }

    /// A task on 1 January 2027, from words such as `review=luna`: a drag to that step, and a turn on that model for 5 cents.
    fn task(&self, id: &str, words: &str) -> &Self {
        let insert =
            |sql: &str, values: &[&dyn rusqlite::ToSql]| self.1.execute(sql, values).unwrap();
        insert(
            "INSERT INTO task_sessions (id, task_id, agent_profile_id, started_at) VALUES (?1, ?1, 'strong', '2027-01-01 00:00:00+00:00')",
            params![id],
        );
        let mut last = None;
        for (number, (step, model)) in
            words.split(' ').map(|word| word.split_once('=').unwrap()).enumerate()
        {
            let (turn, at) = (format!("{id}{number}"), |second: u8| {
                format!("2027-01-01 00:{number:02}:0{second}+00:00")
            });
            let trigger = if last.is_none() { "task_created" } else { "manual_move" };
            insert(
                "INSERT INTO task_step_transitions VALUES (?, ?, ?, 'ship', ?, ?)",
                params![id, last.map(|(step, _)| step), step, trigger, at(1)],
            );
            let metadata = json!({"workflow_step_id_at_start": step, "agent_type": "codex-acp", "runtime_config_snapshot": {"model": model}});
            insert(
                "INSERT INTO task_session_turns VALUES (?1, ?2, ?2, ?3, ?4)",
                params![turn, id, at(2), metadata.to_string()],
            );
            let written = if last.replace((step, model)).is_some_and(|(_, last)| last != model) {
                9_000
            } else {
                300
            };
            let sql = "INSERT INTO task_usage_events VALUES (?1, ?2, ?2, 'codex-acp', ?3, 100, 50, 600, ?4, 500, 'provider_reported', 0, ?5)";
            insert(sql, params![turn, id, model, written, at(3)]);
        }
        self
    }

    fn open(&self) -> Database {
        block_on(Database::open(
            &self.0.path().join("kandev.db").to_str().unwrap().parse().unwrap(),
        ))
        .unwrap()
    }

    fn audit_with(&self, options: &AuditOptions) -> Audit {
        let policy: Policy = "[[require]]\nsteps = ['Review']\noriginal = true".parse().unwrap();
        block_on(self.open().audit(&Checker::default().with_policy(policy, ""), options)).unwrap()
    }

    fn audit(&self) -> Audit {
        self.audit_with(&AuditOptions::default())
    }
}

#[test]
fn a_report_has_usage_then_surprises_then_switching() {
    let kandev = Kandev::new();
    kandev
        .task("a", "plan=sol implement=luna review=luna")
        .task("b", "plan=sol implement=luna review=luna")
        .task("c", "implement=sol review=sol gone=sol");
    kandev.sql("UPDATE task_usage_events SET cost_source = 'catalogue' WHERE turn_id = 'a0'; UPDATE task_usage_events SET cost_source = 'unpriced', cost_subcents = 0 WHERE turn_id = 'a1'");
    let audit = kandev.audit();
    insta::assert_snapshot!(audit);
    assert!(audit.has_broken_policy() && audit.notes.is_empty());
    let first = json!({"code": "not-as-configured", "task_id": "c", "at": "2027-01-01T00:00:02Z", "workflow": "Ship", "step": "Implement",
        "model": "sol", "message": "`Implement` ran on `sol`, created there; its rule names `luna`"});
    assert_eq!(json!(audit)["surprises"][0], first);
}

#[test]
fn the_readme_shows_a_real_report() {
    let kandev = Kandev::new();
    ["a", "b", "c"]
        .iter()
        .for_each(|id| _ = kandev.task(id, "plan=sol implement=luna review=luna"));
    let shown = include_str!("../../README.md")
        .split("```text\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    assert_eq!(&kandev.audit().to_string()[..shown.len()], shown);
}

#[test]
fn a_turn_is_held_only_to_what_its_step_and_profile_said_then() {
    let surprises = |edit: &str| {
        let audit = Kandev::new().task("a", "implement=sol docs=sol review=luna").sql(edit).audit();
        (
            Vec::from_iter(audit.surprises.into_iter().map(|own| own.step.unwrap())).join(" "),
            audit.turns_not_checked,
        )
    };
    assert_eq!(surprises(""), ("Implement Docs Review".into(), 0));
    assert_eq!(
        surprises("UPDATE workflow_steps SET updated_at = '2027-01-01 02:00:00+01:00'"),
        ("Review".into(), 0)
    );
    assert_eq!(
        surprises("UPDATE agent_profiles SET updated_at = '2027-01-02 00:00:00+00:00'"),
        ("Implement".into(), 1)
    );
}

#[test]
fn the_original_model_is_never_taken_from_a_rule_and_outlives_an_edit_of_the_profile() {
    let outcome = |words: &str, edit: &str| {
        let audit = Kandev::new().task("a", words).sql(edit).audit();
        (audit.has_broken_policy(), audit.turns_not_checked)
    };
    assert_eq!(
        outcome(
            "plan=sol review=luna",
            "UPDATE agent_profiles SET updated_at = '2027-02-01 00:00:00+00:00'"
        ),
        (true, 0)
    );
    let idle = "UPDATE agent_profiles SET model = ''; DELETE FROM task_session_turns WHERE id = 'a0'; DELETE FROM task_usage_events";
    assert_eq!(outcome("implement=luna review=luna", idle), (false, 1));
}

#[test]
fn what_cannot_be_checked_is_said() {
    let kandev = Kandev::new();
    let audit = kandev
        .task("a", "plan=sol review=luna")
        .sql("DELETE FROM workflow_steps WHERE id = 'review'")
        .audit();
    assert_eq!(
        (audit.turns_not_checked, &audit.notes[..]),
        (1, &["the requirement for steps `Review` matches no step".to_owned()][..])
    );
    assert_eq!(
        kandev
            .sql("UPDATE workflow_steps SET updated_at = '2027-02-01 00:00:00+00:00'")
            .audit()
            .turns_before_edits,
        1
    );
}

#[test]
fn a_mode_is_held_to_the_pin_and_a_restart_is_no_turn() {
    let kandev = Kandev::new();
    kandev.task("a", "docs=luna docs=luna").sql(
        "UPDATE agent_profiles SET mode = 'plan'; DELETE FROM task_usage_events;
        UPDATE task_session_turns SET metadata = json_set(metadata, '$.runtime_config_snapshot.mode', 'yolo', '$.lifecycle_only', json(iif(id = 'a1', 'true', 'false')))",
    );
    let messages = Vec::from_iter(kandev.audit().surprises.into_iter().map(|own| own.message));
    assert_eq!(messages, ["`Docs` ran with mode `yolo`, created there; its pin names `plan`"]);
}

#[test]
fn every_cent_is_counted_once() {
    let kandev = Kandev::new();
    kandev.task("a", "plan=sol implement=luna").task("b", "plan=sol").sql(
        "INSERT INTO task_usage_events SELECT * FROM task_usage_events WHERE turn_id = 'a0';
        DELETE FROM task_session_turns WHERE task_id = 'b'; DELETE FROM task_sessions; DELETE FROM workflow_steps WHERE id = 'implement';
        UPDATE task_session_turns SET metadata = '{' WHERE id = 'a1'",
    );
    let row = |own: kandev_live::StepUsage| {
        json!([own.step, own.model, own.tally.turns, own.tally.cost.unwrap().amount()])
    };
    let rows = json!([["Plan", "sol", 1, 0.1], [null, "luna", 1, 0.05], [null, "sol", 1, 0.05]]);
    assert_eq!(serde_json::Value::from_iter(kandev.audit().usage.into_iter().map(row)), rows);
}

#[test]
fn an_audit_is_narrowed_by_time_and_workflow_and_keeps_the_latest_surprises() {
    let (kandev, mut options) = (Kandev::new(), AuditOptions::default());
    (0..501)
        .for_each(|task| _ = kandev.task(&format!("{task}-"), "review=luna plan=sol review=luna"));
    let audit = kandev.audit();
    assert_eq!(
        (audit.surprises.len(), audit.surprises_left_out, audit.patterns[0].tasks),
        (1_000, 2, 501)
    );
    assert_eq!(audit.surprises[499].at.as_deref(), Some("2027-01-01T00:02:02Z"));
    options.since = Some(SystemTime::UNIX_EPOCH + Duration::from_secs(1_798_761_600 + 100));
    let switching = kandev.audit_with(&options).switching;
    assert_eq!((switching.after_change.turns, switching.others.turns), (501, 0));
    options.workflow = Some("Shop".into());
    assert!(block_on(kandev.open().audit(&Checker::default(), &options)).is_err());
}

#[test]
fn what_an_older_kandev_lacks_is_named_and_a_newer_one_is_too() {
    let kandev = Kandev::new();
    kandev.task("a", "plan=sol implement=luna review=luna").sql(
        "DROP TABLE task_usage_events; DROP TABLE task_step_transitions; ALTER TABLE workflow_steps DROP COLUMN session_target;
        UPDATE kandev_meta SET value = 'v0.100.0'",
    );
    let audit = kandev.audit();
    let notes = audit.notes.join("\n");
    assert!(
        ["task_usage_events", "task_step_transitions", "session_target", "v0.100.0"]
            .iter()
            .all(|name| notes.contains(name)),
        "{notes}"
    );
    assert_eq!((audit.usage[0].tally.turns_without_cost, audit.has_broken_policy()), (1, true));
}

#[test]
fn names_stay_text() {
    let kandev = Kandev::new();
    let audit = kandev
        .task("a", "plan=sol")
        .sql("UPDATE workflow_steps SET name = '=1+1,\"\u{1b}[2J' WHERE id = 'plan'")
        .audit();
    let mut csv = Vec::new();
    audit.write_csv(&mut csv).unwrap();
    let csv = String::from_utf8(csv).unwrap();
    assert!(csv.lines().nth(1).unwrap().starts_with("Home,Ship,\"'=1+1,\"\""), "{csv}");
    assert!(!format!("{csv}{audit}").contains('\u{1b}'));
}

#[test]
fn a_deleted_or_disabled_profile_is_a_finding() {
    let findings = |edit: &str| {
        let kandev = block_on(Kandev::new().sql(edit).open().read()).unwrap();
        let findings =
            kandev.check(&Checker::default(), &mut Usage::default()).remove(0).1.into_iter();
        Vec::from_iter(
            findings
                .filter(|own| own.code == "unusable-profile")
                .map(|own| format!("{}; {}", own.message, own.notes[0])),
        )
    };
    assert_eq!(findings(""), [""; 0]);
    assert_eq!(
        findings("UPDATE agent_profiles SET enabled = 0 WHERE id = 'cheap'"),
        [
            "`Docs` names profile `Cheap`, which is disabled; in workspace `Home`, workflow `Ship`, step `Docs`"
        ]
    );
    assert_eq!(
        findings("UPDATE agent_profiles SET deleted_at = '2026-12-02 00:00:00+00:00'").len(),
        2
    );
}

#[test]
fn a_story_says_why_and_a_completed_session_is_not_final() {
    let kandev = Kandev::new();
    kandev.task("a", "plan=sol implement=luna review=luna").sql(
        r#"UPDATE task_sessions SET state = 'COMPLETED', metadata = '{"runtime_config_overrides": {"model": "luna"}}',
        agent_profile_snapshot = '{"agent_name": "codex-acp"}'"#,
    );
    let story = || block_on(kandev.open().story("a")).unwrap().unwrap();
    assert_eq!(
        story().why,
        "The task is on `luna`, because the rule of `Implement` set that, and no later step has changed it."
    );
    assert_eq!((story().sessions[0].state, story().history.len()), (SessionState::Open, 6));
    kandev.sql("UPDATE task_sessions SET state = 'CANCELLED'");
    assert_eq!(story().sessions[0].state, SessionState::Finished);
}

#[test]
fn a_requirement_with_files_audits_a_synced_workflow_and_refuses_another() {
    let kandev = Kandev::new();
    kandev.task("t", "plan=sol review=luna");
    let policy = "[[require]]\nfiles = ['boards']\nsteps = ['Review']\nmodels = ['sol']";
    let checker = Checker::default().with_policy(policy.parse::<Policy>().unwrap(), "");
    let audit = || block_on(kandev.open().audit(&checker, &AuditOptions::default()));
    let refusal = audit().unwrap_err().to_string();
    assert!(refusal.contains("the turns of `Ship` cannot be audited"), "{refusal}");
    kandev.sql("UPDATE workflows SET source = 'git', source_path = 'boards/ship.yml'");
    assert!(audit().unwrap().has_broken_policy());
}

#[test]
fn a_turn_ran_on_the_model_of_its_usage_whatever_kandev_intended() {
    let is_broken = |intended: &str, used: &str| {
        let kandev = Kandev::new();
        kandev.task("t", &format!("plan=sol review={intended}"));
        kandev.sql(&format!("UPDATE task_usage_events SET model = '{used}' WHERE turn_id = 't1'"));
        kandev.audit_with(&AuditOptions::default()).has_broken_policy()
    };
    assert_eq!(
        [is_broken("sol", "luna"), is_broken("luna", "sol"), is_broken("luna", "")],
        [true, false, true]
    );
}

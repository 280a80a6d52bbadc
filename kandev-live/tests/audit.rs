//! Boards, audits and stories from a database.
#![cfg(test)]

use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use kandev_lint::{Checker, Policy, PolicyUsage};
use kandev_live::{Audit, AuditOptions, Database, GroupBy, SurpriseCause};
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
        insert("INSERT INTO tasks VALUES (?1, 'Task ' || ?1, NULL, 'ship')", params![id]);
        let mut last = None;
        for (number, (step, model)) in
            words.split(' ').map(|word| word.split_once('=').unwrap()).enumerate()
        {
            let (turn, at) = (format!("{id}{number}"), |second: u8| {
                format!("2027-01-01 00:{number:02}:0{second}+00:00")
            });
            let trigger = if last.is_none() { "task_created" } else { "manual_move" };
            insert(
                "INSERT INTO task_step_transitions VALUES (?, ?, ?, 'ship', ?, ?, 'human')",
                params![id, last.map(|(step, _)| step), step, trigger, at(1)],
            );
            let metadata = json!({"workflow_step_id_at_start": step, "agent_type": "codex-acp", "runtime_config_snapshot": {"model": model}});
            insert(
                "INSERT INTO task_session_turns VALUES (?1, ?2, ?2, ?3, ?4, NULL)",
                params![turn, id, at(2), metadata.to_string()],
            );
            let written = if last.replace((step, model)).is_some_and(|(_, last)| last != model) {
                9_000
            } else {
                300
            };
            let sql = "INSERT INTO task_usage_events VALUES (?1, ?2, ?2, 'codex-acp', ?3, 100, 50, 600, ?4, 500, 'provider_reported', 0, ?5, 0, 750 + ?4, NULL, NULL, NULL, NULL)";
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
        self.audit_under("[[require]]\nsteps = ['Review']\noriginal = true", options)
    }

    fn audit_under(&self, policy: &str, options: &AuditOptions) -> Audit {
        let policy: Policy = policy.parse().unwrap();
        let mut options = options.clone();
        options.policy_name = Some("kandev-workflow.toml".to_owned());
        options.time_zone.get_or_insert(TimeZone::UTC);
        let mut audit =
            block_on(self.open().audit(&Checker::default().with_policy(policy, ""), &options))
                .unwrap();
        assert!(audit.scope.database.ends_with("kandev.db"));
        "kandev.db".clone_into(&mut audit.scope.database);
        audit
    }

    fn audit(&self) -> Audit {
        self.audit_with(&AuditOptions::default())
    }
}

#[test]
fn a_report_has_its_scope_then_usage_then_surprises() {
    let kandev = Kandev::new();
    kandev
        .task("a", "plan=sol implement=luna review=luna")
        .task("b", "plan=sol implement=luna review=luna")
        .task("c", "implement=sol review=sol gone=sol");
    kandev.sql("UPDATE task_usage_events SET cost_source = 'catalogue' WHERE turn_id = 'a0'; UPDATE task_usage_events SET cost_source = 'unpriced', cost_subcents = 0 WHERE turn_id = 'a1'");
    let audit = kandev.audit();
    insta::assert_snapshot!(audit);
    assert!(audit.has_broken_policy() && audit.notes.is_empty());
    let first = json!({"code": "not-as-configured", "cause": "creation", "task_id": "c", "task_title": "Task c", "at": "2027-01-01T00:00:02Z",
        "workflow": "Ship", "step": "Implement", "model": "sol", "cost": {"amount": 0.05, "currency": "USD"}, "advice": SurpriseCause::Creation.advice(),
        "message": "`Implement` ran on `sol`; its rule names `luna`. The task was created in this step, where it runs as its profile is."});
    assert_eq!(json!(audit)["surprises"][0], first);
}

#[test]
fn the_readme_shows_a_real_report() {
    let kandev = Kandev::new();
    kandev.sql("UPDATE agent_profiles SET model = 'gpt-6.2-sol'; UPDATE workflow_steps SET events = replace(events, 'luna', 'gpt-6-luna')");
    for id in ["a", "b", "c"] {
        kandev.task(id, "plan=gpt-6.2-sol implement=gpt-6-luna review=gpt-6-luna");
    }
    let first_block = |opening: &str| {
        let (_, rest) = include_str!("../../README.md").split_once(opening).unwrap();
        rest.split_once("```").unwrap().0
    };
    let audit = kandev.audit_under(first_block("```toml\n"), &AuditOptions::default()).to_string();
    assert!(audit.starts_with(first_block("```text\n")), "{audit}");
}

#[test]
fn a_turn_is_held_only_to_what_its_step_and_profile_said_then() {
    let surprises = |edit: &str| {
        let audit = Kandev::new().task("a", "implement=sol docs=sol review=luna").sql(edit).audit();
        (
            Vec::from_iter(audit.surprises.into_iter().map(|surprise| surprise.step.unwrap()))
                .join(" "),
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
        (audit.turns_not_checked, &audit.idle_requirements[..]),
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
    let messages =
        Vec::from_iter(kandev.audit().surprises.into_iter().map(|surprise| surprise.message));
    assert_eq!(
        messages,
        ["`Docs` ran with mode `yolo`; its pin names `plan`. The cause is unknown."]
    );
}

#[test]
fn every_cent_is_counted_once() {
    let kandev = Kandev::new();
    kandev.task("a", "plan=sol implement=luna").task("b", "plan=sol").sql(
        "INSERT INTO task_usage_events SELECT * FROM task_usage_events WHERE turn_id = 'a0';
        DELETE FROM task_session_turns WHERE task_id = 'b'; DELETE FROM task_sessions; DELETE FROM workflow_steps WHERE id = 'implement';
        UPDATE task_session_turns SET metadata = '{' WHERE id = 'a1'",
    );
    let row = |usage: kandev_live::StepUsage| {
        json!([usage.step, usage.model, usage.tally.turns, usage.tally.cost.unwrap().amount()])
    };
    let rows = json!([["Plan", "sol", 2, 0.15], [null, "luna", 1, 0.05]]);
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
            kandev.check(&Checker::default(), &mut PolicyUsage::default()).remove(0).1.into_iter();
        Vec::from_iter(
            findings
                .filter(|finding| finding.code == "unusable-profile")
                .map(|finding| format!("{}; {}", finding.message, finding.notes[0])),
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

impl Kandev {
    fn causes(&self) -> Vec<SurpriseCause> {
        self.audit().surprises.into_iter().map(|surprise| surprise.cause).collect()
    }

    /// A message in a turn, which lies before that turn's usage.
    fn message(
        &self,
        turn: &str,
        [author, kind, content]: [&str; 3],
        metadata: serde_json::Value,
    ) -> &Self {
        let sql = "INSERT INTO task_session_messages SELECT id, task_id, ?, ?, started_at, ?, ? FROM task_session_turns WHERE id = ?";
        self.1.execute(sql, params![kind, author, content, metadata.to_string(), turn]).unwrap();
        self
    }
}

#[test]
fn a_cause_is_named_only_where_the_records_show_it() {
    let departing = || {
        let kandev = Kandev::new();
        kandev
            .task("t", "plan=sol review=sol")
            .sql("UPDATE task_usage_events SET model = 'mini' WHERE turn_id = 't1'");
        kandev
    };
    // A typed message may have carried the model, or the agent may have fallen back.
    assert_eq!(departing().causes(), [SurpriseCause::Unknown]);
    assert_eq!(
        departing().message("t1", ["user", "message", ""], json!({"auto_start": true})).causes(),
        [SurpriseCause::Fallback]
    );
    let pick = r#"UPDATE task_sessions SET metadata = '{"runtime_config_overrides": {"config_options": {"model": "mini"}}}'"#;
    assert_eq!(departing().sql(pick).causes(), [SurpriseCause::Chat]);

    let carried = |edit: &str| {
        Kandev::new().task("t", "plan=sol implement=luna review=luna").sql(edit).causes()
    };
    assert_eq!(carried(""), [SurpriseCause::Drag]);
    assert_eq!(
        carried(
            "UPDATE task_step_transitions SET trigger = 'engine_transition' WHERE to_workflow_step_id = 'review'"
        ),
        [SurpriseCause::Carried]
    );
    assert_eq!(
        carried(
            "UPDATE workflow_steps SET updated_at = '2027-02-01 00:00:00+00:00' WHERE id = 'implement'"
        ),
        [SurpriseCause::Unknown]
    );
}

#[test]
fn the_guards_corrections_count_and_a_held_prompt_is_no_turn() {
    let kandev = Kandev::new();
    kandev.task("t", "plan=sol review=luna review=luna").sql(
        "UPDATE agent_profiles SET command_prefix = 'kandev-workflow guard --'; DELETE FROM task_usage_events WHERE turn_id <> 't0'",
    );
    let line = "`kandev-workflow: in 'Review', the model is set to 'sol' in place of 'luna'.`";
    kandev.message("t1", ["agent", "message", line], json!({}));
    kandev.message("t2", ["user", "message", ""], json!({}));
    kandev.message(
        "t2",
        ["agent", "error", "Internal error: kandev-workflow: the prompt is held"],
        json!({}),
    );
    let audit = kandev.audit();
    assert_eq!((audit.passes(), audit.total.turns, audit.turns_judged), (true, 2, 1), "{audit}");
}

#[test]
fn a_restart_of_kandev_erases_no_surprise() {
    let restart =
        "UPDATE agent_profiles SET user_modified = 0, updated_at = '2027-02-01 00:00:00+00:00'";
    assert_eq!(Kandev::new().task("t", "docs=sol").sql(restart).audit().surprises.len(), 1);
}

#[test]
fn no_surprises_is_said_only_of_turns_that_were_judged() {
    let verdict = |words: &str, edit: &str| {
        let audit = Kandev::new().task("t", words).sql(edit).audit();
        (audit.to_string().contains("No surprises"), audit.passes())
    };
    assert_eq!(verdict("plan=sol review=sol", ""), (true, true));
    assert_eq!(verdict("plan=sol", ""), (false, true));
    assert_eq!(verdict("plan=sol implement=luna review=", ""), (false, false));
    assert_eq!(
        verdict(
            "plan=sol implement=luna",
            "UPDATE workflow_steps SET name = 'Check' WHERE id = 'review'"
        ),
        (false, false)
    );
    // A quick chat is in no step, so no requirement covers it.
    let quick_chat = "DELETE FROM task_step_transitions; UPDATE task_session_turns SET metadata = '{}'; UPDATE tasks SET workflow_id = ''";
    assert_eq!(verdict("plan=luna", quick_chat), (false, true));
}

#[test]
fn each_token_is_counted_once() {
    let counts = |family: &str, [input, output, thought, cached, total]: [u64; 5]| {
        let edit = format!(
            "UPDATE task_usage_events SET agent_type = '{family}', tokens_in = {input}, tokens_out = {output}, tokens_thought = {thought},
            tokens_cached_read = {cached}, tokens_cached_write = NULL, tokens_total = {input} + {output} + {thought} + {cached};
            UPDATE task_session_turns SET metadata = json_object('prompt_usage', json_object('total_tokens', {total}))"
        );
        Kandev::new().task("t", "plan=sol").sql(&edit).audit().total.tokens.unwrap().counts()
    };
    // What each reports for 1,000 tokens in, 200 of them cached, and 50 out, 10 of them thinking.
    assert_eq!(counts("codex-acp", [800, 50, 10, 200, 1050]), [800, 40, 10, 200, 0]);
    assert_eq!(counts("opencode-acp", [800, 40, 10, 200, 1050]), [800, 40, 10, 200, 0]);
    assert_eq!(counts("copilot-acp", [1000, 50, 10, 200, 1050]), [800, 40, 10, 200, 0]);
    assert_eq!(counts("unheard-of", [1000, 50, 10, 200, 1050]), [800, 40, 10, 200, 0]);
    assert_eq!(counts("qwen-acp", [1000, 50, 10, 200, 0]), [800, 40, 10, 200, 0]);
    assert_eq!(counts("gemini", [1000, 40, 10, 200, 1040]), [800, 40, 10, 200, 0]);
}

#[test]
fn groups_are_the_dearest_first_and_days_are_local() {
    let kandev = Kandev::new();
    kandev.task("a", "plan=sol").task("b", "plan=sol implement=luna").sql(
        "UPDATE task_session_turns SET started_at = '2027-01-01 12:00:00+00:00' WHERE id = 'b1';
        UPDATE task_usage_events SET cost_subcents = 5000 WHERE turn_id = 'b1'",
    );
    let mut options = AuditOptions::default();
    options.time_zone = Some(TimeZone::fixed(jiff::tz::offset(-5)));
    let mut groups = |by: GroupBy| {
        options.by = by;
        let audit = kandev.audit_with(&options);
        assert_eq!((audit.total.turns, audit.total.cost.unwrap().amount()), (3, 0.6));
        Vec::from_iter(
            audit.groups.iter().map(|group| format!("{} {}", group.name, group.tally.turns)),
        )
        .join(", ")
    };
    assert_eq!(groups(GroupBy::Step), "Implement 1, Plan 2");
    assert_eq!(groups(GroupBy::Model), "luna 1, sol 2");
    assert_eq!(groups(GroupBy::Workflow), "Ship 3");
    assert_eq!(groups(GroupBy::Task), "Task b 2, Task a 1");
    assert_eq!(groups(GroupBy::Day), "2027-01-01 1, 2026-12-31 2");

    options.until = Some(SystemTime::UNIX_EPOCH + Duration::from_secs(1_798_761_600 + 3_600));
    let mut csv = Vec::new();
    kandev.audit_with(&options).write_csv(&mut csv).unwrap();
    let rows = Vec::from_iter(str::from_utf8(&csv).unwrap().lines().skip(1));
    assert_eq!(rows, ["2026-12-31,,2,200,100,1200,600,0.1,USD,0,0,0,2026-12-31,2026-12-31"]);
}

#[test]
fn savings_need_the_rates_of_both_models() {
    let kandev = Kandev::new();
    let give_rates = |model: &str, rate: u64| {
        let edit = format!(
            "UPDATE task_usage_events SET rate_input_per_million = {rate}, rate_output_per_million = 4 * {rate} WHERE model = '{model}'"
        );
        kandev.sql(&edit).audit().savings.map(|savings| (savings.saved.amount(), savings.turns))
    };
    // The cheap review is a surprise, and no saving.
    kandev.task("t", "plan=sol implement=luna implement=luna review=luna");
    assert_eq!(give_rates("luna", 1_000), None);
    assert_eq!(give_rates("sol", 5_000), Some((0.4, 2)));
}

#[test]
fn a_task_that_loops_has_its_returns_and_their_cost() {
    let kandev = Kandev::new();
    kandev.task("straight", "plan=sol implement=luna implement=luna review=sol");
    kandev.task(
        "t",
        "implement=luna review=sol implement=luna implement=luna review=sol implement=luna",
    );
    let loops = json!(kandev.audit().loops);
    assert_eq!(
        [&loops["tasks"], &loops["turns"], &loops["cost"]["amount"]],
        [&json!(1), &json!(4), &json!(0.2)]
    );
    assert_eq!(
        loops["dearest"][0]["returns"],
        json!([{"step": "Implement", "times": 2}, {"step": "Review", "times": 1}])
    );
}

#[test]
fn switching_is_compared_within_one_model() {
    let kandev = Kandev::new();
    kandev.task("t", "plan=sol plan=sol plan=sol implement=luna implement=luna review=sol");
    assert_eq!(kandev.audit().switching.dearer_on.len(), 2);
    // Switches are free, and one model is dearer than the other.
    let audit = kandev.sql("UPDATE task_usage_events SET tokens_cached_write = 30, cost_subcents = iif(model = 'sol', 100, 9000)").audit();
    assert!(!audit.to_string().contains("switching"), "{audit}");
}

#[test]
fn the_page_has_no_script_nothing_to_fetch_and_no_markup_of_a_users() {
    let kandev = Kandev::new();
    kandev.task("t", "plan=sol implement=luna review=luna implement=luna").sql(
        "UPDATE tasks SET title = '<script>alert(1)</script> `<img src=x>`';
        UPDATE task_usage_events SET model = '\"><img src=y>' WHERE turn_id = 't2'; UPDATE workflows SET name = '<img src=z>'",
    );
    let mut page = Vec::new();
    kandev.audit().write_html(&mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    assert!(
        page.contains("alert(1)")
            && page.contains("0.20 USD")
            && page.contains("<h2>Surprises</h2>"),
        "{page}"
    );
    assert!(
        ["<script", "<img", "<link", "url(", "http:", "https:"]
            .iter()
            .all(|markup| !page.contains(markup)),
        "{page}"
    );
}

#[test]
fn a_cheap_review_is_never_hidden_by_other_records() {
    let outcome = |words: &str, edit: &str| {
        let audit = Kandev::new().task("a", words).sql(edit).audit();
        (audit.has_broken_policy(), audit.turns_not_checked)
    };
    let also_on_sol = "INSERT INTO task_usage_events (turn_id, task_id, session_id, model) VALUES ('a2', 'a', 'a', 'sol')";
    assert_eq!(outcome("plan=sol implement=luna review=luna", also_on_sol), (true, 0));

    let original_is_deleted = "DELETE FROM task_session_turns WHERE id = 'a0';
        UPDATE task_usage_events SET session_id = 'gone' WHERE turn_id = 'a0';
        UPDATE task_sessions SET agent_profile_id = 'cheap', started_at = '2027-01-01 00:01:00+00:00'";
    assert_eq!(outcome("plan=sol review=luna", original_is_deleted), (true, 0));

    let first_turn_fell_back = "UPDATE agent_profiles SET updated_at = '2027-02-01 00:00:00+00:00';
        UPDATE task_usage_events SET model = 'luna'";
    assert_eq!(outcome("plan=sol review=luna", first_turn_fell_back), (true, 0));

    let dragged_away_and_deleted = "DELETE FROM task_session_turns WHERE id > 'a0';
        DELETE FROM task_usage_events WHERE turn_id = 'a1'";
    assert_eq!(outcome("plan=sol review=luna plan=luna", dragged_away_and_deleted), (false, 1));

    let no_step =
        "DELETE FROM task_step_transitions; UPDATE task_session_turns SET metadata = '{}'";
    assert_eq!(outcome("review=luna", no_step), (false, 1));
    assert_eq!(
        outcome("review=luna", &format!("{no_step}; UPDATE tasks SET workflow_id = ''")),
        (false, 0)
    );
}

#[test]
fn a_rule_that_kandev_skipped_is_not_named_as_the_cause() {
    let kandev = Kandev::new();
    kandev
        .task("a", "implement=luna review=luna")
        .sql("UPDATE task_sessions SET agent_profile_id = 'cheap'");
    let story = block_on(kandev.open().story("a")).unwrap().unwrap();
    assert!(!format!("{story:?}").contains("the rule of `Implement`"), "{story:?}");
}

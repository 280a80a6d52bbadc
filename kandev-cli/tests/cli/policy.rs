//! `kandev-workflow.toml`, `init`, `schema` and SARIF.

use serde_json::{Value, json};

use crate::support::Folder;

const FORGOTTEN: &str = include_str!("../../../examples/forgotten-restore.yml");
const PINNED: &str = include_str!("../../../examples/pinned-profiles.yml");
const CAPABILITIES: &str = include_str!("../../../examples/capabilities.json");

fn found(folder: &Folder, line: &str) -> (i32, String) {
    let finished = folder.run(&format!("check {line} --allow carry-on-drag --format json"));
    let findings = finished.json()["findings"].take();
    let one = |finding: &Value| {
        ["severity", "code", "file"].map(|key| finding[key].as_str().unwrap()).join(" ")
    };
    (finished.code, Vec::from_iter(findings.as_array().unwrap().iter().map(one)).join("; "))
}

#[test]
fn the_nearest_policy_applies_and_flags_win() {
    let folder = Folder::with(&[
        (
            "kandev-workflow.toml",
            "\u{feff}[severity]\r\ncarry-forward = 'error'\r\n[[allow]]\r\ncode = 'carry-forward'\r\nfiles = ['old']\r\n",
        ),
        ("a.yml", FORGOTTEN),
        ("old/b.yml", FORGOTTEN),
        (
            "own/kandev-workflow.toml",
            "capabilities = ['agents/all.json']\nseverity.carry-forward = 'off'",
        ),
        ("own/agents/all.json", CAPABILITIES),
        ("own/c.yml", &FORGOTTEN.replace("gpt-6-luna", "retired")),
    ]);
    assert_eq!(
        found(&folder, "."),
        (1, "error carry-forward ./a.yml; warning unknown-model ./own/c.yml".into())
    );
    assert_eq!(found(&folder, "a.yml --allow carry-forward"), (0, String::new()));
    assert_eq!(found(&folder, "a.yml --no-config"), (0, "warning carry-forward a.yml".into()));
    assert_eq!(found(&folder, "a.yml --config own/kandev-workflow.toml"), (0, String::new()));
    assert_eq!(folder.run("fix . --with keep --moves board").code, 0);
    assert_eq!(
        [folder.read("a.yml") == FORGOTTEN, folder.read("old/b.yml") == FORGOTTEN],
        [false, true]
    );
}

#[test]
fn an_entry_is_unused_only_if_no_file_under_the_policy_needs_it() {
    let require = |step: &str| format!("[[require]]\nsteps = ['{step}']\nmodels = ['*']\n");
    let policy = require("Done") + &require("Reveiw");
    let folder = Folder::with(&[
        ("kandev-workflow.toml", &policy),
        ("a.yml", FORGOTTEN),
        ("deep/b.yml", PINNED),
    ]);
    let findings = folder
        .run("check a.yml --allow carry-forward,carry-on-drag --format json")
        .json()["findings"]
        .take();
    assert_eq!(findings.as_array().unwrap().len(), 1);
    assert_eq!(
        json!(["code", "file", "line"].map(|key| &findings[0][key])),
        json!(["unused-requirement", "kandev-workflow.toml", 4])
    );
    assert_eq!(findings[0]["severity"], "error");
}

#[test]
fn a_mistake_in_the_policy_is_exit_2_with_its_line_once() {
    let folder = Folder::with(&[
        ("kandev-workflow.toml", "[[require]]\nmodles = ['opus']"),
        ("a.yml", FORGOTTEN),
        ("b.yml", PINNED),
    ]);
    let finished = folder.run("check .");
    assert_eq!(
        (finished.code, &*finished.stderr),
        (2, "error: kandev-workflow.toml:2:1: there is no key `modles`; did you mean `models`?\n")
    );
    assert_eq!((folder.run("fix a.yml --with keep").code, &*folder.read("a.yml")), (2, FORGOTTEN));
}

#[test]
fn init_writes_a_policy_whose_examples_work_and_never_overwrites_one() {
    let folder = Folder::with(&[
        ("a.yml", FORGOTTEN),
        ("b.yml", &PINNED.replace("name: Done", r#"name: "review \"x\"\n[""#)),
    ]);
    assert_eq!(folder.run("init").code, 0);
    let policy = folder.read("kandev-workflow.toml");
    insta::assert_snapshot!(policy);
    assert_eq!((folder.run("check .").code, folder.run("init").code), (0, 1));
    let is_example = |line: &&str| {
        line.starts_with("# [") || line.contains(" = ") && !line.contains("agents.json")
    };
    let uncommented = policy
        .lines()
        .filter(|line| is_example(line) || !line.starts_with('#'))
        .map(|line| line.trim_start_matches("# "));
    std::fs::write(folder.path("kandev-workflow.toml"), Vec::from_iter(uncommented).join("\n"))
        .unwrap();
    assert_eq!(
        found(&folder, ". --allow carry-forward,split-conversation"),
        (1, "error unmet-requirement ./a.yml".into())
    );
}

#[test]
fn a_schema_with_capabilities_lists_the_real_models() {
    let folder = Folder::with(&[("all.json", CAPABILITIES)]);
    let schema =
        jsonschema::validator_for(&folder.run("schema --capabilities all.json").json()).unwrap();
    let is_valid =
        |text: &str| schema.is_valid(&json!(text.parse::<kandev_rules::Document>().unwrap()));
    for board in [FORGOTTEN, PINNED] {
        assert!(is_valid(board) && !is_valid(&board.replace("gpt-6-luna", "retired")));
    }
    assert!(folder.run("schema policy").json()["properties"]["require"].is_object());
}

#[test]
fn sarif_names_files_from_the_repositorys_top_and_outlives_an_edit_above() {
    let folder = Folder::with(&[(".git/HEAD", ""), ("boards/a.yml", FORGOTTEN)]);
    let result = || {
        let mut command = folder.command(&format!(
            "check '{}' --allow carry-on-drag --format sarif",
            folder.path("boards/a.yml").display()
        ));
        command.current_dir(folder.path("boards"));
        crate::support::finish(command, "").json()["runs"][0].take()
    };
    let before = result();
    assert_eq!(
        before["results"][0]["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "boards/a.yml"}, "region": {"startLine": 31, "startColumn": 15, "endLine": 31, "endColumn": 21}})
    );
    std::fs::write(
        folder.path("boards/a.yml"),
        FORGOTTEN.replace("    steps:\n", "    steps:\n      - {name: New, position: -1}\n"),
    )
    .unwrap();
    assert_eq!(
        result()["results"][0]["partialFingerprints"],
        before["results"][0]["partialFingerprints"]
    );
}

#[test]
fn a_policy_names_files_outside_its_folder_and_ci_those_in_a_submodule() {
    let policy = "[[require]]\nfiles = ['../sub/*.yml']\nsteps = ['Review']\noriginal = true";
    let folder = Folder::with(&[
        (".git/HEAD", ""),
        ("sub/.git", ""),
        ("ci/policy.toml", policy),
        ("sub/a.yml", FORGOTTEN),
    ]);
    let finished = folder.run("check sub --config ci/policy.toml --format github");
    assert!(finished.stdout.contains("::error file=sub/a.yml"), "{}", finished.stdout);
}

#[test]
fn the_language_server_shows_an_idle_requirement_and_ends_as_the_protocol_says() {
    use std::io::{BufReader, Write};
    use std::process::Stdio;

    use kandev_lsp::lsp_server::Message;

    let policy = "[[require]]\nsteps = ['Plan', 'Reveiw']\nmodels = ['*']";
    let folder = Folder::with(&[("kandev-workflow.toml", policy), ("other.yml", PINNED)]);
    for (last_words, code) in [(&["shutdown", "shutdown"][..], 0), (&[], 1)] {
        let mut server =
            folder.command("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut input, mut output) =
            (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
        let mut send = |message: Value| {
            let text = message.to_string();
            write!(input, "Content-Length: {}\r\n\r\n{text}", text.len()).unwrap();
        };
        let mut next = || json!(Message::read(&mut output).unwrap().unwrap());
        let uri = format!("file://{}", folder.path("a.yml").display());
        send(json!({"id": 1, "method": "initialize", "params": {}}));
        send(json!({"method": "initialized"}));
        send(
            json!({"method": "textDocument/didOpen", "params": {"textDocument": {"uri": uri, "text": FORGOTTEN}}}),
        );
        let published = [next(), next()][1].to_string();
        assert!(
            published.contains("steps `Reveiw` matches no") && !published.contains("steps `Plan`"),
            "{published}"
        );
        for (index, method) in last_words.iter().enumerate() {
            send(json!({"id": 2 + index, "method": method}));
            assert_eq!(
                next()["error"]["code"],
                if index == 0 { json!(null) } else { json!(-32600) }
            );
        }
        send(json!({"method": "exit"}));
        assert_eq!(server.wait().unwrap().code(), Some(code));
    }
}

#[test]
fn standard_input_needs_a_name_for_requirements_with_files() {
    let folder = Folder::with(&[(
        "kandev-workflow.toml",
        "[[require]]\nfiles = ['boards']\nsteps = ['Review']\noriginal = true",
    )]);
    let check = |flags: &str| {
        let command = folder.command(&format!(
            "check - --allow carry-forward,carry-on-drag,unused-requirement --format json {flags}"
        ));
        crate::support::finish(command, FORGOTTEN).json()["findings"][0]["code"].clone()
    };
    let codes = ["", "--stdin-name boards/a.yml", "--stdin-name other.yml"].map(check);
    assert_eq!(json!(codes), json!(["unchecked-requirement", "unmet-requirement", null]));
}

const FOR_BOARDS: &str = "[[require]]\nfiles = ['boards']\nsteps = ['Review']\noriginal = true";

#[test]
fn no_command_passes_over_a_requirement_with_files() {
    let folder = Folder::with(&[("team/policy.toml", FOR_BOARDS), ("a.yml", FORGOTTEN)]);
    let kandev = rusqlite::Connection::open(folder.path("kandev.db")).unwrap();
    kandev.execute_batch(include_str!("../../../kandev-live/tests/kandev.sql")).unwrap();
    let (any, only_files) = (&["-", "a.yml", "kandev.db"][..], &["-", "a.yml"][..]);
    for (line, paths, code) in [
        ("check PATH", any, 1),
        ("explain PATH", any, 2),
        ("graph PATH", any, 2),
        ("diff a.yml PATH", only_files, 2),
        ("diff kandev.db PATH", &["kandev.db"], 2),
        ("fix PATH", only_files, 2),
        ("migrate PATH", only_files, 2),
        ("set PATH --step Review --family codex --keep", only_files, 2),
        ("replace PATH --family codex --model gpt-6-luna --with mini", only_files, 2),
        ("run PATH --family codex", only_files, 2),
    ] {
        for path in paths {
            let line = line.replace("PATH", path) + " --config team/policy.toml";
            let finished = crate::support::finish(folder.command(&line), FORGOTTEN);
            let printed = finished.stdout + &finished.stderr;
            assert!(finished.code == code && printed.contains("has `files`"), "{line}: {printed}");
        }
    }
    assert_eq!(folder.read("a.yml"), FORGOTTEN);
    let explain = "explain kandev.db --config team/policy.toml";
    assert_eq!(folder.run(&format!("{explain} --allow unchecked-requirement")).code, 0);
    kandev
        .execute_batch("UPDATE workflows SET source = 'git', source_path = 'boards/a.yml'")
        .unwrap();
    assert_eq!(folder.run(explain).code, 0);
}

#[cfg(unix)]
#[test]
fn a_file_keeps_its_requirements_by_an_absolute_path_and_through_links() {
    let folder = Folder::with(&[
        ("team/kandev-workflow.toml", FOR_BOARDS),
        ("team/boards/a.yml", FORGOTTEN),
        ("shared/b.yml", FORGOTTEN),
    ]);
    for (link, target) in [
        ("outside.yml", "team/boards/a.yml"),
        ("shortcut", "team/boards"),
        ("team/inside.yml", "team/boards/a.yml"),
        ("team/boards/b.yml", "shared/b.yml"),
        ("team/boards/shared", "shared"),
    ] {
        std::os::unix::fs::symlink(folder.path(target), folder.path(link)).unwrap();
    }
    let absolute = folder.path("team/boards/a.yml").display().to_string();
    let links =
        "outside.yml shortcut/a.yml team/inside.yml team/boards/b.yml team/boards/shared/b.yml";
    for path in links.split(' ').chain([absolute.as_str()]) {
        for flags in ["", "--config team/kandev-workflow.toml"] {
            let printed = folder.run(&format!("check '{path}' {flags}")).stdout;
            assert!(printed.contains("error[unmet-requirement]"), "{path} {flags}: {printed}");
        }
    }
}

#[test]
fn naming_the_policy_or_its_capabilities_checks_the_workflows_under_it() {
    let policy = (
        "team/kandev-workflow.toml",
        "capabilities = ['../agents.json']\nseverity.carry-forward = 'error'",
    );
    let folder = Folder::with(&[
        policy,
        ("agents.json", CAPABILITIES),
        ("team/a.yml", FORGOTTEN),
        ("b.yml", FORGOTTEN),
    ]);
    for paths in ["team/kandev-workflow.toml", "agents.json", "agents.json team/a.yml"] {
        assert_eq!(
            found(&folder, &format!("--only-workflows {paths}")),
            (1, "error carry-forward team/a.yml".into())
        );
    }
    std::fs::remove_file(folder.path("team/a.yml")).unwrap();
    assert_eq!(folder.run("check --only-workflows team/kandev-workflow.toml").code, 2);
}

#[test]
fn explain_diff_and_fix_follow_the_policy_s_moves_unless_a_flag_says_otherwise() {
    let folder = Folder::with(&[
        ("kandev-workflow.toml", "moves = 'board'"),
        ("a.yml", FORGOTTEN),
        ("b.yml", &FORGOTTEN.replace("gpt-6-luna", "mini")),
    ]);
    for line in ["explain a.yml --step Plan", "diff a.yml b.yml", "fix a.yml --diff"] {
        let tells_of_plan = |flags: &str| {
            let finished = folder.run(&format!("{line} {flags}"));
            ["rule of Implement", "Plan: ", "add to `Plan`"]
                .iter()
                .any(|text| (finished.stdout.clone() + &finished.stderr).contains(text))
        };
        assert_eq!(
            ["", "--moves any", "--no-config"].map(tells_of_plan),
            [false, true, true],
            "{line}"
        );
    }
}

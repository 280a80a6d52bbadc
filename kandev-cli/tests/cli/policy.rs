//! `kandev-workflow.toml`, `init`, `schema` and SARIF.

use serde_json::{Value, json};

use crate::support::Folder;

const FORGOTTEN: &str = include_str!("../../../examples/forgotten-restore.yml");
const PINNED: &str = include_str!("../../../examples/pinned-profiles.yml");
const CAPABILITIES: &str = include_str!("../../../examples/capabilities.json");

fn found(folder: &Folder, line: &str) -> (i32, String) {
    let finished = folder.run(&format!("check {line} --format json"));
    let findings = finished.json()["findings"].take();
    let one =
        |own: &Value| ["severity", "code", "file"].map(|key| own[key].as_str().unwrap()).join(" ");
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
    assert_eq!(folder.run("fix . --with keep").code, 0);
    assert_eq!(
        [folder.read("a.yml") == FORGOTTEN, folder.read("old/b.yml") == FORGOTTEN],
        [false, true]
    );
}

#[test]
fn an_entry_is_unused_only_if_no_file_under_the_policy_needs_it() {
    let require = |step: &str| format!("[[require]]\nsteps = ['{step}']\nmodels = ['*']\n");
    let policy = require("Plan") + &require("Reveiw");
    let folder = Folder::with(&[
        ("kandev-workflow.toml", &policy),
        ("a.yml", FORGOTTEN),
        ("deep/b.yml", PINNED),
    ]);
    let findings =
        folder.run("check a.yml --allow carry-forward --format json").json()["findings"].take();
    assert_eq!(findings.as_array().unwrap().len(), 1);
    assert_eq!(
        json!(["code", "file", "line"].map(|key| &findings[0][key])),
        json!(["unused-requirement", "kandev-workflow.toml", 4])
    );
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
    std::fs::write(
        folder.path("kandev-workflow.toml"),
        Vec::from_iter(uncommented).join("\n").replace(r#""gpt-6-luna", "#, ""),
    )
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
        let mut command = folder
            .command(&format!("check '{}' --format sarif", folder.path("boards/a.yml").display()));
        command.current_dir(folder.path("boards"));
        crate::support::finish(command, "").json()["runs"][0].take()
    };
    let before = result();
    assert_eq!(
        before["results"][0]["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "boards/a.yml"}, "region": {"startLine": 23, "startColumn": 15, "endLine": 23, "endColumn": 21}})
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

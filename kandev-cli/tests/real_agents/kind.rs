//! How each agent is started, and kept offline.

use std::path::PathBuf;

use serde_json::json;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Codex,
    Claude,
    OpenCode,
    Copilot,
    /// With one model in its environment, and no list.
    BareCopilot,
    Gemini,
    Qwen,
}

pub fn setting(name: &str) -> PathBuf {
    std::env::var_os(name)
        .unwrap_or_else(|| panic!("{name} is not set: run `scripts/test agents`"))
        .into()
}

impl Kind {
    pub fn family(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::OpenCode => "opencode",
            Self::Copilot | Self::BareCopilot => "copilot",
            Self::Gemini => "gemini",
            Self::Qwen => "qwen",
        }
    }

    /// Its npm package, and the arguments that make it speak ACP.
    pub fn package(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Codex => ("@agentclientprotocol/codex-acp", &[]),
            Self::Claude => ("@agentclientprotocol/claude-agent-acp", &[]),
            Self::OpenCode => ("opencode-ai", &["acp"]),
            Self::Copilot | Self::BareCopilot => ("@github/copilot", &["--acp"]),
            Self::Gemini => ("@google/gemini-cli", &["--acp"]),
            Self::Qwen => ("@qwen-code/qwen-code", &["--acp"]),
        }
    }

    /// Packages are installed without their scripts, so a native program is named directly.
    pub fn words(self, mock: &str) -> Vec<String> {
        let (package, arguments) = self.package();
        let machine = if cfg!(target_arch = "aarch64") { "linux-arm64" } else { "linux-x64" };
        let program = match self {
            Self::Codex | Self::Claude => format!("{package}/dist/index.js"),
            Self::OpenCode => format!("opencode-{machine}/bin/opencode"),
            Self::Copilot | Self::BareCopilot => format!("{package}-{machine}/copilot"),
            Self::Gemini | Self::Qwen => format!(".bin/{}", self.family()),
        };
        let program = setting("KANDEV_TEST_AGENTS").join("node_modules").join(program);
        let variables = self.variables().iter().map(|variable| variable.replace("MOCK", mock));
        let node =
            (!matches!(self, Self::OpenCode | Self::Copilot | Self::BareCopilot)).then_some("node");
        let rest = node.into_iter().chain(program.to_str()).chain(arguments.iter().copied());
        ["env".to_owned()].into_iter().chain(variables).chain(rest.map(str::to_owned)).collect()
    }

    fn variables(self) -> &'static [&'static str] {
        match self {
            Self::Codex | Self::Qwen => &["DUMMY_KEY=dummy"],
            Self::Claude => &[
                "ANTHROPIC_BASE_URL=MOCK",
                "ANTHROPIC_API_KEY=dummy",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
                "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1",
                "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION=false",
                "CLAUDE_CODE_MAX_RETRIES=0",
                "DISABLE_AUTOUPDATER=1",
                "DISABLE_ERROR_REPORTING=1",
                "DISABLE_TELEMETRY=1",
            ],
            Self::OpenCode => &[
                "OPENCODE_DISABLE_AUTOUPDATE=1",
                "OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
                "OPENCODE_DISABLE_LSP_DOWNLOAD=1",
                "OPENCODE_DISABLE_MODELS_FETCH=1",
                "npm_config_offline=true",
                "npm_config_registry=MOCK",
            ],
            Self::Copilot => {
                &["COPILOT_OFFLINE=true", "COPILOT_AUTO_UPDATE=false", "COPILOT_MODEL=mock/gpt-5.4"]
            }
            Self::BareCopilot => &[
                "COPILOT_OFFLINE=true",
                "COPILOT_AUTO_UPDATE=false",
                "COPILOT_MODEL=gpt-5.4",
                "COPILOT_PROVIDER_BASE_URL=MOCK/v1",
                "COPILOT_PROVIDER_API_KEY=dummy",
            ],
            Self::Gemini => &["GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL=MOCK"],
        }
    }

    /// The user's own settings: a path under the home folder, and its text.
    pub fn settings(self, mock: &str) -> (&'static str, String) {
        let url = format!("{mock}/v1");
        let mut quiet = json!({
            "privacy": {"usageStatisticsEnabled": false},
            "telemetry": {"enabled": false},
            "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        });
        let (path, settings) = match self {
            Self::Codex => {
                return (
                    ".codex/config.toml",
                    include_str!("codex.toml").replace("MOCK_URL", mock),
                );
            }
            Self::Claude => (".claude/settings.json", json!({})),
            Self::OpenCode => {
                let provider = json!({"options": {"baseURL": url, "apiKey": "dummy"}});
                let settings = json!({
                    "$schema": "https://opencode.ai/config.json",
                    "model": "anthropic/claude-sonnet-4-6",
                    "share": "disabled",
                    "enabled_providers": ["anthropic", "openai"],
                    "provider": {"anthropic": provider, "openai": provider},
                });
                (".config/opencode/opencode.json", settings)
            }
            Self::Copilot => {
                let models = ["gpt-5.4", "gpt-5.4-mini"]
                    .map(|id| json!({"id": id, "provider": "mock", "modelId": id}));
                let provider =
                    json!({"name": "mock", "type": "openai", "baseUrl": url, "apiKey": "dummy"});
                (".copilot/providers.json", json!({"providers": [provider], "models": models}))
            }
            Self::BareCopilot => (".copilot/config.json", json!({})),
            Self::Gemini => {
                quiet["security"] = json!({"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}});
                (".gemini/settings.json", quiet)
            }
            Self::Qwen => {
                let models = ["gpt-5.4", "gpt-5.4-mini"]
                    .map(|id| json!({"id": id, "envKey": "DUMMY_KEY", "baseUrl": url}));
                quiet["security"] = json!({"auth": {"selectedType": "openai"}});
                (quiet["model"], quiet["modelProviders"]) =
                    (json!({"name": "gpt-5.4"}), json!({"openai": models}));
                // These would follow each turn with requests that look like it.
                quiet["ui"] = json!({"enableFollowupSuggestions": false});
                quiet["memory"] =
                    json!({"enableManagedAutoMemory": false, "enableManagedAutoDream": false});
                (".qwen/settings.json", quiet)
            }
        };
        (path, settings.to_string())
    }
}

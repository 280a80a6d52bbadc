//! Agent families, and how a typed name reaches one.

use foldhash::HashMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// Kandev's built-in agents: id, display name, long name.
const BUILTIN: [(&str, &str, &str); 28] = [
    ("claude-acp", "Claude", "Claude ACP Agent"),
    ("codex-acp", "Codex", "Codex ACP Agent"),
    ("copilot-acp", "Copilot", "Copilot ACP Agent"),
    ("gemini", "Gemini", "Google Gemini CLI Agent"),
    ("auggie", "Auggie", "Augment Coding Agent"),
    ("opencode-acp", "OpenCode", "OpenCode AI Agent (ACP)"),
    ("amp-acp", "Amp", "Amp ACP Agent"),
    ("qwen-acp", "Qwen", "Qwen Code ACP Agent"),
    ("iflow-acp", "iFlow (beta)", "iFlow ACP Agent"),
    ("droid-acp", "Droid", "Factory Droid ACP Agent"),
    ("kilocode-acp", "Kilocode", "Kilocode ACP Agent"),
    ("pi-acp", "Pi", "Pi Coding Agent ACP"),
    ("cursor-acp", "Cursor", "Cursor ACP Agent"),
    ("kimi-acp", "Kimi", "Kimi ACP Agent"),
    ("kiro-acp", "Kiro", "Kiro ACP Agent"),
    ("qoder-acp", "Qoder", "Qoder ACP Agent"),
    ("trae-acp", "Trae", "Trae ACP Agent"),
    ("omp-acp", "omp", "Oh My Pi ACP Agent"),
    ("devin-acp", "Devin", "Devin ACP Agent"),
    ("grok-acp", "Grok", "Grok ACP Agent"),
    ("hermes-acp", "Hermes", "Hermes ACP Agent"),
    ("antigravity-acp", "Antigravity", "Antigravity ACP Agent"),
    ("goose-acp", "Goose", "Goose ACP Agent"),
    ("muse-acp", "Muse", "Muse Code ACP"),
    ("minimax-acp", "MiniMax", "MiniMax Code ACP"),
    ("codex-app-server", "Codex app server", "OpenAI Codex app-server"),
    ("dynamic", "Dynamic", "Dynamic"),
    ("mock-agent", "Mock", "Mock Agent"),
];

/// A kind of agent, whatever profile it runs with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Family {
    /// The stable id, such as `codex-acp`.
    pub id: String,
    /// The short name that people see, such as `Codex`.
    #[serde(default)]
    pub display_name: String,
    /// The full name, such as `Codex ACP Agent`.
    #[serde(default)]
    pub long_name: String,
}

impl Family {
    /// Whether a rule can match the family with this id. Kandev routes a `Dynamic` profile to another
    /// agent, and its session then has no agent name.
    #[doc(hidden)]
    pub fn takes_rules(id: &str) -> bool {
        id != "dynamic"
    }

    /// A family that answers to these three names.
    pub fn new(
        id: impl Into<String>,
        display_name: impl Into<String>,
        long_name: impl Into<String>,
    ) -> Self {
        Self { id: id.into(), display_name: display_name.into(), long_name: long_name.into() }
    }
}

/// The families that a host knows. In JSON, a list of [`Family`] objects.
///
/// An empty catalogue compares trimmed names verbatim. To add custom agents, collect them together
/// with [`Catalogue::families`] of the built-in one; of two families with one id, the first counts.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(from = "Vec<Family>")]
pub struct Catalogue {
    families: Vec<Family>,
    by_id: HashMap<String, usize>,
    by_lowercase_name: HashMap<String, Vec<usize>>,
}

/// What a typed name stands for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Resolution<'a> {
    /// Exactly one family.
    Known(&'a Family),
    /// Nothing in the catalogue: the trimmed name is a family of its own.
    Unknown(&'a str),
    /// Several families.
    Ambiguous(Vec<&'a Family>),
}

impl<'a> Resolution<'a> {
    /// The family's id, unless the name is ambiguous.
    pub fn id(&self) -> Option<&'a str> {
        match self {
            Self::Known(family) => Some(&family.id),
            Self::Unknown(name) => Some(name),
            Self::Ambiguous(_) => None,
        }
    }
}

impl Catalogue {
    /// Kandev's built-in agents.
    pub fn builtin() -> &'static Self {
        static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
            BUILTIN
                .iter()
                .map(|&(id, display_name, long_name)| Family::new(id, display_name, long_name))
                .collect()
        });
        &CATALOGUE
    }

    /// Every family, in the order given.
    pub fn families(&self) -> &[Family] {
        &self.families
    }

    /// The id that a name resolves to; for an ambiguous name, the name.
    pub fn family_id<'a>(&'a self, name: &'a str) -> &'a str {
        self.resolve(name).id().unwrap_or(name)
    }

    /// Resolves a name as Kandev does: trimmed, an exact id wins; otherwise every family whose id,
    /// display name or long name equals it, ignoring case, is a candidate.
    pub fn resolve<'a>(&'a self, name: &'a str) -> Resolution<'a> {
        let name = name.trim();
        if let Some(&index) = self.by_id.get(name) {
            return Resolution::Known(&self.families[index]);
        }
        match self.by_lowercase_name.get(&name.to_lowercase()).map(Vec::as_slice) {
            None => Resolution::Unknown(name),
            Some(&[index]) => Resolution::Known(&self.families[index]),
            Some(several) => {
                Resolution::Ambiguous(several.iter().map(|&index| &self.families[index]).collect())
            }
        }
    }
}

impl FromIterator<Family> for Catalogue {
    fn from_iter<I: IntoIterator<Item = Family>>(families: I) -> Self {
        let mut catalogue = Self {
            families: Vec::new(),
            by_id: HashMap::default(),
            by_lowercase_name: HashMap::default(),
        };
        for family in families {
            if catalogue.by_id.contains_key(&family.id) {
                continue;
            }
            let index = catalogue.families.len();
            catalogue.by_id.insert(family.id.clone(), index);
            let names = [&family.id, &family.display_name, &family.long_name];
            for name in names.into_iter().filter(|name| !name.is_empty()) {
                let candidates =
                    catalogue.by_lowercase_name.entry(name.to_lowercase()).or_default();
                if candidates.last() != Some(&index) {
                    candidates.push(index);
                }
            }
            catalogue.families.push(family);
        }
        catalogue
    }
}

impl From<Vec<Family>> for Catalogue {
    fn from(families: Vec<Family>) -> Self {
        families.into_iter().collect()
    }
}

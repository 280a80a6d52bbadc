//! An agent together with its settings.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use crate::{Configuration, Printable};

/// An agent and its settings: what a prompt runs with, or may run with. An absent value is not known.
///
/// It displays as `codex-acp: model=luna, effort=max, mode=plan`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RunsWith {
    /// The agent's family.
    pub family: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// The permission mode.
    pub mode: Option<String>,
    /// The other options, by id.
    #[serde(default)]
    pub config_options: BTreeMap<String, String>,
}

impl RunsWith {
    /// An agent of this family, with this model and these options, in this permission mode.
    pub fn new(family: Option<&str>, values: Configuration, mode: Option<&str>) -> Self {
        Self {
            family: family.map(str::to_owned),
            model: values.model,
            mode: mode.map(str::to_owned),
            config_options: values.config_options,
        }
    }

    /// The model and the options.
    pub fn values(&self) -> Configuration {
        Configuration { model: self.model.clone(), config_options: self.config_options.clone() }
    }
}

impl Display for RunsWith {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let family = self.family.as_deref().unwrap_or("unknown");
        let model = self.model.as_deref().unwrap_or("unknown");
        write!(f, "{}: model={}", Printable(family), Printable(model))?;
        for (id, value) in &self.config_options {
            write!(f, ", {}={}", Printable(id), Printable(value))?;
        }
        if let Some(mode) = &self.mode {
            write!(f, ", mode={}", Printable(mode))?;
        }
        Ok(())
    }
}

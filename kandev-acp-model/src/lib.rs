//! The vocabulary that the other Kandev workflow crates share.
//!
//! - A [`Catalogue`] resolves the names that authors type to agent [`Family`] ids.
//! - [`Capabilities`] are the models and [`SelectOption`]s that an agent offers.
//! - A [`Configuration`] holds a model and option values; [`Layers`] merges a session's.
//!
//! A session runs with its profile's snapshot, and its overrides on top of that:
//!
//! ```
//! use kandev_acp_model::{Catalogue, Configuration, Layers};
//!
//! assert_eq!(Catalogue::builtin().resolve("Codex").id(), Some("codex-acp"));
//!
//! let mut layers = Layers::default();
//! layers.profile = Configuration::new().with_model("sol").with_option("effort", "high");
//! layers.overrides = Configuration::new().with_model("luna");
//! assert_eq!(layers.effective().to_string(), "model=luna, effort=high");
//! ```

mod capabilities;
mod catalogue;
mod configuration;
#[cfg(feature = "schemars")]
mod json_schema;
mod layers;
mod runs_with;
mod surrogates;
mod text;
mod wire;

pub use capabilities::{Capabilities, Choice, SelectOption};
pub use catalogue::{Catalogue, Family, Resolution};
pub use configuration::{Configuration, Field};
pub use layers::Layers;
pub use runs_with::RunsWith;
pub use wire::{CapabilitiesError, Probe, ProbeStatus};

// For the other crates of this workspace, and not part of the API.
#[doc(hidden)]
pub use {
    surrogates::without_lone_surrogates,
    text::{Printable, Quoted},
};

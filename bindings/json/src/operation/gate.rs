//! A policy's requirements, as the runtime asks for them.

use kandev_acp_model::Catalogue;
use kandev_lint::{Observed, Requirements, Shortfall};
use kandev_session::{Gate, Standing};

pub(super) struct PolicyGate {
    pub(super) requirements: Requirements,
    pub(super) catalogue: Catalogue,
    pub(super) takes_acknowledgements: bool,
}

impl Gate for PolicyGate {
    fn shortfalls(&self, standing: &Standing) -> Vec<String> {
        let (Standing { family, values, mode, original_model, .. }, mut observed) =
            (standing.clone(), Observed::default());
        (observed.family, observed.mode, observed.original_model) = (family, mode, original_model);
        (observed.model, observed.config_options) = (values.model, values.config_options);
        self.requirements
            .shortfalls(&observed, &self.catalogue)
            .iter()
            .map(Shortfall::to_string)
            .collect()
    }

    fn fallbacks(&self) -> Vec<&str> {
        self.requirements.fallbacks()
    }

    fn takes_acknowledgements(&self) -> bool {
        self.takes_acknowledgements
    }
}

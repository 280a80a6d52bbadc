//! The fields that every method which checks, explains or mends a document takes, as one `Checker`.

use kandev_acp_model::{Catalogue, ProbeStatus};
use kandev_lint::Checker;
use kandev_rules::Descriptor;

use crate::reply::{Answered, ErrorCode, or_builtin};

/// As `requests!`, with the set-up's fields added. Serde's `flatten` can't refuse unknown fields.
macro_rules! requests_with_setup {
    ($(struct $name:ident { $($fields:tt)* })*) => {$(
        requests! {
            pub(crate) struct $name {
                $($fields)*
                /// The host's agents. The default is Kandev's built-in ones.
                pub(crate) catalogue: Option<kandev_acp_model::Catalogue>,
                /// What the profile ids of stored steps stand for.
                pub(crate) profiles: Option<Vec<$crate::setup::DescribedProfile>>,
                /// By family: what `kandev-workflow probe` prints, or Kandev's `model_config`. A failed probe is passed over.
                pub(crate) capabilities: Option<std::collections::BTreeMap<String, kandev_acp_model::Probe>>,
                /// The codes of warnings and notes to leave out.
                #[cfg_attr(feature = "schemars", schemars(with = "Option<Vec<String>>"))]
                pub(crate) allow: Option<Vec<kandev_lint::Lint>>,
                /// The team's policy. Its `capabilities` are not read.
                pub(crate) policy: Option<kandev_lint::Policy>,
                /// The document's name in findings. If a requirement has `files`, this must be the path from the policy's folder.
                pub(crate) file: Option<String>,
                /// What runs the workflow. The default is the policy's, or `both`.
                pub(crate) host: Option<kandev_pathflow::Host>,
                /// How cards move. The default is the policy's, or `any`.
                pub(crate) moves: Option<kandev_pathflow::Moves>,
            }
        }

        impl $crate::setup::HasSetup for $name {
            fn setup(&mut self) -> $crate::setup::Setup {
                $crate::setup::Setup {
                    catalogue: self.catalogue.take(),
                    profiles: self.profiles.take(),
                    capabilities: self.capabilities.take(),
                    allow: self.allow.take(),
                    // An empty policy stays behind, so that `check` can tell that one was given.
                    policy: self.policy.as_mut().map(std::mem::take),
                    file: self.file.clone(),
                    host: self.host,
                    moves: self.moves,
                }
            }
        }
    )*};
}

requests! {
    pub(crate) struct DescribedProfile {
        pub(crate) id: String,
        pub(crate) descriptor: Descriptor,
    }
}

requests_with_setup! { struct Setup {} }

pub(crate) trait HasSetup {
    /// Takes the set-up's values out of a request.
    fn setup(&mut self) -> Setup;
}

/// Calls `handle` with the request's checker. Refuses a `file` that the policy's `files` can't be matched with, since
/// the answer would leave requirements out.
pub(crate) fn with_checker<R: HasSetup, T>(
    request: R,
    handle: fn(R, Checker<'_>) -> Answered<T>,
) -> Answered<T> {
    with_checker_for_any_file(request, |request, checker| match checker.check_file() {
        Ok(()) => handle(request, checker),
        Err(cause) => Err(ErrorCode::InvalidRequest
            .because(format_args!("{cause}; give its path from the policy's folder in `file`"))),
    })
}

/// As [`with_checker`], but takes any `file`. `check` needs this, since it reports a wrong `file` among its findings.
pub(crate) fn with_checker_for_any_file<R: HasSetup, T>(
    mut request: R,
    handle: impl FnOnce(R, Checker<'_>) -> Answered<T>,
) -> Answered<T> {
    let mut setup = request.setup();
    let catalogue = setup.catalogue.take();
    handle(request, setup.checker(or_builtin(catalogue.as_ref())))
}

impl Setup {
    fn checker(self, catalogue: &Catalogue) -> Checker<'_> {
        let mut checker = Checker::new(catalogue)
            .with_policy(self.policy.unwrap_or_default(), &self.file.unwrap_or_default());
        if let Some(host) = self.host {
            checker = checker.with_host(host);
        }
        if let Some(moves) = self.moves {
            checker = checker.with_moves(moves);
        }
        for profile in self.profiles.unwrap_or_default() {
            checker = checker.with_profile(profile.id, profile.descriptor);
        }
        for (family, probe) in self.capabilities.unwrap_or_default() {
            // A failed probe rules nothing out, and `unchecked-model` says so.
            let list = match probe.status {
                ProbeStatus::Ok => probe.capabilities,
                _ => kandev_acp_model::Capabilities::default().partial(),
            };
            checker = checker.with_capabilities(&family, list);
        }
        for lint in self.allow.unwrap_or_default() {
            checker = checker.allowing(lint);
        }
        checker
    }
}

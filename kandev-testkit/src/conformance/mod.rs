//! Suites that tell whether a host's own store or transport keeps the engine's promises.
//!
//! ```
//! use kandev_acp_model::SelectOption;
//! use kandev_testkit::{MemoryStore, SimulatedAgent, conformance};
//!
//! conformance::check_store(&MemoryStore::new())?;
//!
//! let models = SelectOption::new("model", "sol", ["sol", "luna"]);
//! let agent = SimulatedAgent::new([models].into_iter().collect());
//! pollster::block_on(conformance::check_agent(&agent))?;
//! # Ok::<(), conformance::Broken>(())
//! ```

mod agent;
mod store;

use std::error::Error;
use std::fmt::{self, Debug, Formatter};

pub use agent::check_agent;
pub use store::{StoreFixture, check_store};

/// Every promise that an implementation broke, each with what was seen.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().map(|(promise, seen)| format!("broken promise: {promise}\n  {seen}\n")).collect::<String>())]
pub struct Broken(Vec<(&'static str, String)>);

impl Broken {
    /// The promises, such as `the snapshot is written once`.
    pub fn promises(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|&(promise, _)| promise)
    }

    fn among(cases: impl IntoIterator<Item = (&'static str, Verdict)>) -> Result<(), Self> {
        let broken = cases
            .into_iter()
            .filter_map(|(promise, verdict)| Some((promise, verdict.err()?.to_string())));
        let broken: Vec<_> = broken.collect();
        if broken.is_empty() { Ok(()) } else { Err(Self(broken)) }
    }
}

/// The same as `Display`, so that `unwrap` in a test is readable.
impl Debug for Broken {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

type Verdict<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

fn expect<T: PartialEq + Debug>(what: &str, found: T, expected: T) -> Verdict {
    if found == expected {
        return Ok(());
    }
    Err(format!("{what}: expected {expected:?}, found {found:?}").into())
}

//! Suites that tell whether a host's own store or transport keeps the engine's promises.
//!
//! ```
//! use kandev_acp_model::SelectOption;
//! use kandev_testkit::{MemoryStore, SimulatedAgent, conformance};
//!
//! conformance::check_store(&MemoryStore::new())?;
//! conformance::check_task_store(&MemoryStore::new().with_history())?;
//!
//! let models = SelectOption::new("model", "sol", ["sol", "luna"]);
//! let agent = SimulatedAgent::new([models].into_iter().collect());
//! pollster::block_on(conformance::check_agent(&agent))?;
//! # Ok::<(), conformance::Broken>(())
//! ```

mod agent;
mod host;
mod store;
mod task_store;

use std::error::Error;
use std::fmt::{self, Debug, Formatter};
use std::sync::Barrier;
use std::thread;

use similar::{ChangeTag, TextDiff};

pub use agent::check_agent;
pub use host::check_host;
pub use store::{StoreFixture, check_store};
pub use task_store::{TaskStoreFixture, check_task_store};

const WRITERS: usize = 4;
/// A mismatch that takes more characters than this shows only the fields that differ.
const LONGEST_WHOLE: usize = 160;

/// Every promise that an implementation broke, each with what was seen.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().map(|(promise, seen)| format!("broken promise: {promise}\n  {seen}\n")).collect::<String>())]
pub struct Broken(Vec<(&'static str, String)>);

impl Broken {
    /// The promises, such as `the snapshot is written once`.
    pub fn promises(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|&(promise, _)| promise)
    }

    /// An error with each promise whose check failed, if any did.
    fn among(cases: impl IntoIterator<Item = (&'static str, Verdict)>) -> Result<(), Self> {
        let mut broken = Vec::new();
        for (promise, verdict) in cases {
            if let Err(seen) = verdict {
                broken.push((promise, seen.to_string()));
            }
        }
        if broken.is_empty() { Ok(()) } else { Err(Self(broken)) }
    }
}

/// The same as `Display`, so that `unwrap` in a test is readable.
impl Debug for Broken {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

/// The result of checking one promise. An error says what was seen.
type Verdict<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// Like `assert_eq!`, but gives an error and doesn't panic.
fn expect<T: PartialEq + Debug>(what: &str, found: T, expected: T) -> Verdict {
    if found == expected {
        return Ok(());
    }
    let whole = format!("{what}: expected {expected:?}, found {found:?}");
    if whole.len() <= LONGEST_WHOLE {
        return Err(whole.into());
    }
    let expected = format!("{expected:#?}\n");
    let found = format!("{found:#?}\n");
    let mut message = format!("{what}:");
    for change in TextDiff::from_lines(&expected, &found).iter_all_changes() {
        let side = match change.tag() {
            ChangeTag::Equal => continue,
            ChangeTag::Delete => "expected",
            ChangeTag::Insert => "found   ",
        };
        message += &format!("\n    {side} {}", change.value().trim());
    }
    Err(message.into())
}

/// Runs `work` on a thread for each writer, with a barrier for all of them.
fn race<T: Send>(work: impl Fn(usize, &Barrier) -> T + Sync) -> Verdict<Vec<T>> {
    let work = &work;
    let barrier = &Barrier::new(WRITERS);
    thread::scope(|scope| {
        let start = |writer| scope.spawn(move || work(writer, barrier));
        let threads: Vec<_> = (0..WRITERS).map(start).collect();
        threads
            .into_iter()
            .map(|thread| Ok(thread.join().map_err(|_| "a writer panicked")?))
            .collect()
    })
}

//! What this crate offers of the other crates. A name is API only if it is listed here or in `lib.rs`.

/// The vocabulary: agent families, what an agent offers, and a model with its options.
pub mod model {
    pub use kandev_acp_model::{
        Capabilities, CapabilitiesError, Catalogue, Choice, Configuration, Family, Field, Layers,
        Probe, ProbeStatus, Resolution, RunsWith, SelectOption,
    };
}

/// Workflows and their rules: reading, validating, editing and writing them.
pub mod rules {
    // Documents, and what is wrong with one.
    pub use kandev_rules::{
        Code, Document, Invalid, Location, Path, Problem, Reading, Severity, Shape, limits, schema,
    };
    // Steps and rules.
    pub use kandev_rules::{
        Descriptor, Operation, Profile, Rule, RuleError, Rules, Selection, Settings, State, Step,
        Workflow,
    };
    // Editing and writing.
    pub use kandev_rules::{EditError, RewriteError, WriteError};
    // Which step comes next, and which session runs it.
    pub use kandev_rules::{
        Admission, BrokenMove, Candidate, Demand, Earlier, Ledger, MoveGuard, Next, Route, Stay,
        Via,
    };
}

/// Where changed settings carry forward, and what each step may run with.
pub mod pathflow {
    // Carried settings.
    pub use kandev_pathflow::{
        Analysis, CarriedValue, Carry, Edge, EdgeKind, EdgePolicy, Explanation, Resolutions,
    };
    // What a step may run with.
    pub use kandev_pathflow::{
        Assumptions, Basis, Host, KnownProfile, Moves, NamedStep, Quirk, RuleValue, Run, RunCause,
        Runs, Seen, Setup, TooLarge,
    };
}

/// Checks a document against a policy, explains it and fixes it. Start from [`Checker`](lint::Checker).
pub mod lint {
    // Checking.
    pub use kandev_lint::{
        Checker, Finding, Label, Lint, ProfileState, StoredProfile, UnknownLint, render,
    };
    // The policy.
    pub use kandev_lint::{
        Policy, PolicyError, PolicyUsage, Requirements, StarterPolicy, UnplacedFile,
    };
    // What each step runs with, and where that has changed.
    pub use kandev_lint::{
        FamilyRow, InSession, MayRunWith, Overview, PathChange, Possibility, SeenStep, StepChange,
        StepOverview,
    };
    // Edits to a file's text.
    pub use kandev_lint::{
        Addition, ChangeError, Edited, EditedPlace, FixError, FixScope, Fixed, MigrateOptions,
        Migrated, Migration, Remedy, StayingPin, Unfixed, replace_model, set_rule,
    };
}

/// The runtime under the engine, and the traits that a store or an agent of your own implements.
pub mod session {
    // The runtime.
    pub use kandev_session::{Booking, Cancellation, Session, Start, TurnEnd, spawn};
    // What an operation gives.
    pub use kandev_session::{
        Effect, FieldOutcome, Outcome, Reason, Status, Warning, WarningCause, sanitize,
    };
    // Enforcing a policy.
    pub use kandev_session::{Gate, Held, Observed, Retry, Shortfall};
    // Agents.
    pub use kandev_session::{
        Agent, AgentError, AgentProfile, Agents, Launch, OptionList, Reply, RunningAgent,
    };
    // Stores.
    pub use kandev_session::{
        Layer, NewRow, Original, Patch, SNAPSHOT_KEY, SessionRecord, SessionState, StoreError,
        Switch, TaskStore, find_original,
    };
    // History and usage.
    pub use kandev_session::{
        Cost, Event, EventCause, FieldChange, Occasion, Recorded, Tokens, Total, Totals, Usage,
    };
}

/// Ready stores, and agents over ACP.
#[cfg(any(feature = "acp", feature = "postgres", feature = "sqlite"))]
pub mod host {
    #[cfg(feature = "sqlite")]
    pub use kandev_host::SqliteStore;
    #[cfg(feature = "acp")]
    pub use kandev_host::acp;
    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    pub use kandev_host::{Address, AddressError, AnyStore, TaskSummary};
    #[cfg(feature = "postgres")]
    pub use kandev_host::{PostgresStore, deadpool_postgres};
}

/// A running Kandev: its boards, changes to them, and audits of what its tasks ran on.
#[cfg(feature = "live")]
pub mod live {
    // A running Kandev's boards.
    pub use kandev_live::{Kandev, Server, ServerError, StoredBoard, Workspace};
    // Changing them.
    pub use kandev_live::{
        ApplyError, BoardChange, EditedWorkspace, Leftover, LeftoverError, Repinned, Reversal,
        TaskUnderWay,
    };
    // A running Kandev's database, and audits.
    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    pub use kandev_live::{
        Audit, AuditOptions, AuditScope, Database, DatabaseError, DayUsage, Group, GroupBy,
        LoopingTask, Loops, Pattern, Return, Savings, StepUsage, Story, Surprise, SurpriseCause,
        Switching, SwitchingOnModel, Tally,
    };
}

// Package kandev validates a Kandev workflow's session rules, applies them to a running agent, and
// decides a spawned session's profile. It links the Rust engine statically through cgo.
//
// Start from [ValidateStep] and [Validate] for saving and importing, [Session] for the runtime, and
// [Spawn] for the spawn_session_kandev tool. Everything is safe for concurrent use, except that the
// host runs one [Session] operation at a time for each session.
//
// Where a function takes a step as any, it is whatever encoding/json turns into Kandev's step: the
// host's own struct, a [Step], or JSON bytes. A nil catalogue is Kandev's built-in agents.
package kandev

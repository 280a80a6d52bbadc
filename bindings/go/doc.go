// Package kandev validates a Kandev workflow's session rules, applies them to a running agent, and
// decides a spawned session's profile. It is pure Go: the engine runs as WebAssembly, which is compiled
// at the first call. The build tag kandev_cgo links it natively instead.
//
// Start from [ValidateStep] and [Validate] for saving and importing, [Session] for the runtime, and
// [Spawn] for the spawn_session_kandev tool. Everything is safe for concurrent use, except that the
// host runs one [Session] operation at a time for each session.
//
// Where a function takes a step as any, it is whatever encoding/json turns into Kandev's step: the
// host's own struct, a [Step], or JSON bytes. A nil catalogue is Kandev's built-in agents; an empty one has none.
package kandev

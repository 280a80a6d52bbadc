// Package kandev validates a Kandev workflow's session rules, applies them to a running agent, and decides a
// spawned session's profile.
//
// Start from [ValidateStep] and [Validate] for saving and importing, [Session] for the runtime, and [Spawn] for
// the spawn_session_kandev tool. Everything is safe for concurrent use, except that the host runs one [Session]
// operation at a time for each session.
//
// A step parameter of type any takes whatever encoding/json turns into Kandev's step: the host's own struct, a
// [Step], or JSON bytes. A nil catalogue means Kandev's built-in agents, and an empty one means no agents.
//
// # Installing
//
// The import path names no host, so a module that uses this package needs a replace directive. So does every
// module that depends on that module.
//
// # How the engine runs
//
// The package is pure Go: wazero runs the Rust engine as WebAssembly. The build tag kandev_cgo links the engine
// natively instead, and then none of the following applies.
//
//   - The first call compiles the engine, so a server should call [Version] as it starts.
//   - Each call has an instance of the engine to itself, of about 2 MB. No lock is held while the host's code
//     runs.
//   - An instance may grow to 1 GiB. An instance that has passed 32 MiB is discarded after its call.
//   - An instance that crashes is discarded too, and the caller gets an [*Error] with the code panic.
//   - wazero compiles for amd64 and arm64. On other processors it interprets, which is much slower.
package kandev

package kandev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
)

// Error is a call that the library could not carry out.
type Error struct {
	// Code is stable: invalid_request, unreadable, refused, panic and a few more.
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return "kandev: " + e.Message }

// ValidationError is a document or step that Kandev must reject.
type ValidationError struct {
	// Problems holds every error, and any warnings.
	Problems []Problem
}

func (e *ValidationError) Error() string {
	var lines []string
	for _, problem := range e.Problems {
		if problem.Severity == SeverityError {
			lines = append(lines, problem.String())
		}
	}
	return strings.Join(lines, "\n")
}

// AgentErrorKind says what a failed agent call means for the value.
type AgentErrorKind string

const (
	// AgentRefused is an error answer. Like every other kind, it never erases a stored value.
	AgentRefused AgentErrorKind = "refused"
	// AgentUnavailable is an error that every call would get, whatever the value, such as a missing login.
	// Use it for ACP's codes -32000 and -32002. The operation then makes no further calls.
	AgentUnavailable AgentErrorKind = "unavailable"
	// AgentTimedOut is no answer in time.
	AgentTimedOut AgentErrorKind = "timed_out"
	// AgentUnreadable is an answer that could not be understood.
	AgentUnreadable AgentErrorKind = "unreadable"
	// AgentDisconnected is a process or connection that is gone.
	AgentDisconnected AgentErrorKind = "disconnected"
	// AgentCancelled is a wait that the host gave up.
	AgentCancelled AgentErrorKind = "cancelled"
)

// AgentError lets an [Agent] say what a failure means.
//
// Any other error is classified by what it wraps. A deadline or a network timeout is [AgentTimedOut], a cancelled
// context is [AgentCancelled], and a closed stream or failed network call is [AgentDisconnected]. All the rest are
// [AgentRefused].
type AgentError struct {
	// Kind is [AgentUnavailable] if it is empty.
	Kind AgentErrorKind
	Err  error
}

func (e *AgentError) Error() string {
	if e.Err == nil {
		return string(e.Kind)
	}
	return e.Err.Error()
}

func (e *AgentError) Unwrap() error { return e.Err }

func agentErrorKind(err error) AgentErrorKind {
	var (
		sorted  *AgentError
		timeout interface{ Timeout() bool }
		network *net.OpError
	)
	switch {
	case errors.As(err, &sorted):
		return cmp.Or(sorted.Kind, AgentUnavailable)
	case errors.Is(err, context.DeadlineExceeded), errors.As(err, &timeout) && timeout.Timeout():
		return AgentTimedOut
	case errors.Is(err, context.Canceled):
		return AgentCancelled
	case errors.As(err, &network):
		return AgentDisconnected
	}
	for _, closed := range []error{io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, net.ErrClosed, os.ErrClosed, syscall.EPIPE} {
		if errors.Is(err, closed) {
			return AgentDisconnected
		}
	}
	return AgentRefused
}

func agentFailure(err error) any {
	if err == nil {
		return nil
	}
	switch kind := agentErrorKind(err); kind {
	case AgentTimedOut, AgentCancelled:
		return object{"kind": kind}
	case AgentUnavailable, AgentUnreadable, AgentDisconnected:
		return object{"kind": kind, "detail": err.Error()}
	default:
		return object{"kind": AgentRefused, "detail": err.Error()}
	}
}

// Conflict is why a task's workspace cannot be attached. A [Launcher] returns one, wrapped or not.
type Conflict string

// The reasons for a [Conflict].
const (
	WorkspacePreparing        Conflict = "workspace_preparing"
	WorkspaceReuseUnsafe      Conflict = "workspace_reuse_unsafe"
	WorkspaceReuseUnsupported Conflict = "workspace_reuse_unsupported"
)

func (c Conflict) Error() string { return string(c) }

// SpawnError is the spawn tool's error. It encodes as Kandev's error JSON, so send it to the agent unchanged.
type SpawnError struct {
	// Code is BAD_REQUEST, VALIDATION_ERROR, NOT_FOUND, FORBIDDEN, CONFLICT or INTERNAL_ERROR.
	Code    string           `json:"code"`
	Message string           `json:"message"`
	Details *ConflictDetails `json:"details,omitempty"`

	cause error
}

// ConflictDetails comes with the code CONFLICT.
type ConflictDetails struct {
	Reason      Conflict `json:"reason"`
	Recoverable bool     `json:"recoverable"`
	Retry       string   `json:"retry"`
}

func (e *SpawnError) Error() string { return fmt.Sprintf("%s: %s", e.Code, e.Message) }

// Unwrap gives the [Launcher]'s own error, if that is what failed.
func (e *SpawnError) Unwrap() error { return e.cause }

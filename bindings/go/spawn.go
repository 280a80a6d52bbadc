package kandev

import (
	"context"
	"encoding/json"
	"errors"

	"kandev-workflow/kandev/spawntool"
)

// Candidates are the profile ids that a spawned session may get, in order of precedence. An empty id is skipped.
type Candidates struct {
	Step            string `json:"step"`
	WorkflowDefault string `json:"workflow_default"`
	Requested       string `json:"requested"`
	// Caller counts only if the target is the calling session's own task.
	Caller  string `json:"caller"`
	Primary string `json:"primary"`
}

// LaunchProfile is the candidate that won.
type LaunchProfile struct {
	ID string `json:"id"`
	// Source is step, workflow_default, requested, caller or primary.
	Source string `json:"source"`
	// IsWorkflowSwitch says that the session's metadata gets "created_by": "workflow_switch".
	IsWorkflowSwitch bool `json:"is_workflow_switch"`
}

// LaunchProfile gives the first candidate that isn't empty, or nil.
func (c Candidates) LaunchProfile() (*LaunchProfile, error) {
	reply, err := call[struct{ Profile *LaunchProfile }]("launch_profile", c)
	return reply.Profile, err
}

// Caller is the session that calls the tool.
type Caller struct {
	TaskID    string `json:"task_id"`
	SessionID string `json:"session_id"`
}

// Task is what [Spawn] needs to know about a task. Leave an id empty if there is none.
type Task struct {
	WorkspaceID string `json:"workspace_id"`
	// Step is nil if the task has none, or it cannot be loaded.
	Step             *StepProfiles `json:"step"`
	PrimaryProfileID string        `json:"primary_profile_id"`
}

// StepProfiles are a step's own profile and its workflow's default.
type StepProfiles struct {
	Pinned          string `json:"pinned"`
	WorkflowDefault string `json:"workflow_default"`
}

// SessionProfile says where a session belongs, and what it runs with.
type SessionProfile struct {
	TaskID         string `json:"task_id"`
	AgentProfileID string `json:"agent_profile_id"`
}

// Launch is the session to start.
type Launch struct {
	TaskID  string        `json:"task_id"`
	Prompt  string        `json:"prompt"`
	Profile LaunchProfile `json:"profile"`
	Caller  Caller        `json:"caller"`
}

// Spawned is a started session: the launcher's result, and the tool's response.
type Spawned struct {
	TaskID    string `json:"task_id"`
	SessionID string `json:"session_id"`
	State     string `json:"state"`
	// AgentProfileID is the one in the session's row, not its execution_profile_id.
	AgentProfileID string `json:"agent_profile_id"`
}

// Launcher is the host's tasks and sessions. A look-up gives nil for what doesn't exist.
type Launcher interface {
	Task(ctx context.Context, taskID string) (*Task, error)
	Session(ctx context.Context, sessionID string) (*SessionProfile, error)
	// Launch starts a session in the task's existing workspace. It never makes a replacement
	// checkout: a workspace that cannot be attached is a [Conflict].
	Launch(ctx context.Context, launch Launch) (Spawned, error)
	// Rename may fail without failing the spawn.
	Rename(ctx context.Context, sessionID, name string) error
}

// Tool is spawn_session_kandev as MCP lists it.
type Tool struct {
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	OutputSchema json.RawMessage `json:"outputSchema"`
}

// SpawnTool gives the tool's name, description and schemas, and never fails. Package spawntool has the same values
// as constants, for a program that only lists the tool and need not link the engine.
func SpawnTool() (Tool, error) {
	return Tool{spawntool.Name, spawntool.Description, []byte(spawntool.InputSchema), []byte(spawntool.OutputSchema)}, nil
}

// Spawn runs the tool with the arguments that the agent sent, as a map or as JSON bytes. The tool's own errors are
// a [*SpawnError]. Once the context is cancelled, no session is launched.
//
// Kandev's handler gets the arguments with sender_task_id and sender_session_id added: pass that payload with an
// empty [Caller]. If the sender's session is not found in the sender's task, its profile is not a candidate and
// [Launch] doesn't name it. An empty task_id means the sender's task.
func Spawn(ctx context.Context, launcher Launcher, caller Caller, arguments any) (Spawned, error) {
	if launcher == nil {
		return Spawned{}, &Error{Code: "invalid_argument", Message: "the launcher is nil"}
	}
	arguments = asJSON(arguments)
	if _, err := json.Marshal(arguments); err != nil {
		return Spawned{}, &SpawnError{Code: "BAD_REQUEST", Message: "the arguments are not JSON", cause: err}
	}
	var cause error
	end, err := run(ctx, "spawn", object{"caller": caller, "arguments": arguments}, func(need *message) (result, failure any) {
		result, cause = askLauncher(ctx, launcher, need)
		var conflict Conflict
		if errors.As(cause, &conflict) {
			failure = object{"kind": "conflict", "detail": conflict}
		} else if cause != nil {
			failure = object{"kind": "failed", "detail": cause.Error()}
		}
		return result, failure
	})
	if end.Error != nil {
		end.Error.cause = cause
		return Spawned{}, end.Error
	}
	return end.Spawned, err
}

func askLauncher(ctx context.Context, launcher Launcher, need *message) (any, error) {
	switch need.Kind {
	case "task":
		return launcher.Task(ctx, need.TaskID)
	case "session":
		return launcher.Session(ctx, need.SessionID)
	case "rename":
		return nil, launcher.Rename(ctx, need.SessionID, need.Name)
	case "launch":
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return launcher.Launch(ctx, need.Launch)
	}
	return nil, errors.New("unknown request " + need.Kind)
}

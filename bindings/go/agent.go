package kandev

import (
	"cmp"
	"context"
	"encoding/json"
)

// Field is the model, or one option.
type Field struct {
	// Kind is model or option.
	Kind string `json:"kind"`
	// ID is the option's id. It is empty for the model.
	ID string `json:"id,omitempty"`
}

// IsModel reports whether this is the model.
func (f Field) IsModel() bool { return f.Kind == "model" }

// String gives "model", or the option's id.
func (f Field) String() string { return cmp.Or(f.ID, f.Kind) }

// Configuration is a model and option values, each of which may be absent.
type Configuration struct {
	Model         string            `json:"model,omitempty"`
	ConfigOptions map[string]string `json:"config_options,omitempty"`
}

// Option is one of an agent's settings, in Kandev's JSON. It also decodes from ACP's. The model is the
// one whose id or category is model.
type Option struct {
	// Type defaults to select. Options of other types are ignored.
	Type         string   `json:"type,omitempty"`
	ID           string   `json:"id"`
	Name         string   `json:"name,omitempty"`
	Description  string   `json:"description,omitempty"`
	Category     string   `json:"category,omitempty"`
	CurrentValue string   `json:"current_value"`
	Options      []Choice `json:"options,omitempty"`
}

// Choice is one value of an [Option].
type Choice struct {
	Value       string `json:"value"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
}

// MarshalJSON fills in the type.
func (o Option) MarshalJSON() ([]byte, error) {
	type plain Option
	o.Type = cmp.Or(o.Type, "select")
	return json.Marshal(plain(o))
}

// UnmarshalJSON takes Kandev's spelling and ACP's, and flattens groups of choices.
func (o *Option) UnmarshalJSON(data []byte) error {
	type plain Option
	var wire struct {
		plain
		ACPValue any `json:"currentValue"`
		Options  []struct {
			Choice
			Group []Choice `json:"options"`
		} `json:"options"`
	}
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	*o = Option(wire.plain)
	if value, isText := wire.ACPValue.(string); isText {
		o.CurrentValue = value
	}
	for _, entry := range wire.Options {
		if entry.Group == nil {
			o.Options = append(o.Options, entry.Choice)
		}
		o.Options = append(o.Options, entry.Group...)
	}
	return nil
}

// Transport makes the configuration calls of one agent session. The host owns the connection and bounds
// each wait. See [AgentError] for what an error means.
type Transport interface {
	// Capabilities gives the option list that the agent last sent, the model included, without asking the agent.
	// The list may be an out-of-date cache: it is trusted only where it agrees with what the agent has
	// acknowledged. If the list is nil, values are sent unchecked.
	Capabilities(ctx context.Context) ([]Option, error)

	// Set sets the model or one option, even if the agent seems to have that value. If the agent has no way to set
	// it, Set must return an error.
	//
	// Set returns the complete option list from the agent's reply, which confirms the value at once or shows that
	// the agent ignored it. That list is trusted, so never return a cached one. If the reply has no list, return
	// nil. The value is then stored as unconfirmed, and [Session.Enforce] holds a prompt that depends on it until
	// Capabilities shows it.
	Set(ctx context.Context, field Field, value string) ([]Option, error)
}

// Agent is a [Transport] that knows what its process was started with. Make one with [Lagging], or add
// AppliedProfile to your own type.
type Agent interface {
	Transport

	// AppliedProfile gives the model and options that the host gave this process at its start, without any that
	// failed. If the host used the profile's fallback_model, give that model: a restore returns to it.
	AppliedProfile() Configuration
}

// Lagging makes an [Agent] from a transport and the profile values that the host has applied to its process.
// Despite the name, it also suits a transport whose option list is always up to date.
func Lagging(transport Transport, applied Configuration) Agent { return lagging{transport, applied} }

type lagging struct {
	Transport
	applied Configuration
}

func (l lagging) AppliedProfile() Configuration { return l.applied }

package kandev_test

import (
	"context"
	"errors"
	"slices"
	"strings"

	"kandev-workflow/kandev"
)

// habits are those of Rust's test kit that the scenarios use.
type habits struct {
	ListLags       int    `json:"list_lags"`
	IgnoresModel   string `json:"ignores_model"`
	FallsBackTo    string `json:"falls_back_to"`
	CostsCents     int    `json:"costs_cents"`
	ReopensAtCents int    `json:"reopens_at_cents"`
	FailsTurnsOn   struct {
		Model       string
		AfterOutput bool `json:"after_output"`
	} `json:"fails_turns_on"`
	ServesWithOther struct{ Model, Other string } `json:"serves_with_other"`
	ModelOffers     struct {
		Model   string
		Options []kandev.Option
	} `json:"model_offers"`
}

// process is a simulated agent with the host's transport to it. The first of its options is the model.
type process struct {
	habits
	defaults, list []kandev.Option
	// earlier has the list before each change that the host has yet to hear of.
	earlier [][]kandev.Option
	mode    string
	calls   int
	cents   int
}

func find(list []kandev.Option, id string) int {
	return slices.IndexFunc(list, func(option kandev.Option) bool { return option.ID == id })
}

func offers(option kandev.Option, value string) bool {
	return slices.ContainsFunc(option.Options, func(choice kandev.Choice) bool { return choice.Value == value })
}

func (p *process) model() string { return p.list[0].CurrentValue }

// settings is what a prompt would meet now.
func (p *process) settings() string {
	return strings.TrimSuffix(p.model()+"/"+p.list[find(p.list, "effort")].CurrentValue+"/"+p.mode, "/")
}

func (p *process) Capabilities(context.Context) ([]kandev.Option, error) {
	if len(p.earlier) > 0 {
		return p.earlier[0], nil
	}
	return p.list, nil
}

func (p *process) Set(_ context.Context, field kandev.Field, value string) ([]kandev.Option, error) {
	p.calls++
	if err := p.take(field.String(), value); err != nil || p.ListLags > 0 {
		return nil, err
	}
	return p.list, nil
}

func (p *process) take(id, value string) error {
	index := find(p.list, id)
	if index < 0 || !offers(p.list[index], value) {
		return errors.New("invalid value " + value)
	}
	if id == "model" && value == p.IgnoresModel {
		return nil
	}
	list := slices.Clone(p.list)
	list[index].CurrentValue = value
	if id == "model" {
		list = p.afterSwitch(list[0])
	}
	p.announce(list)
	return nil
}

// afterSwitch has the new model's options, with their old values where it offers those.
func (p *process) afterSwitch(model kandev.Option) []kandev.Option {
	list, options := []kandev.Option{model}, p.defaults[1:]
	if model.CurrentValue == p.ModelOffers.Model {
		options = p.ModelOffers.Options
	}
	for _, option := range options {
		if old := find(p.list, option.ID); old >= 0 && offers(option, p.list[old].CurrentValue) {
			option.CurrentValue = p.list[old].CurrentValue
		}
		list = append(list, option)
	}
	return list
}

func (p *process) announce(list []kandev.Option) {
	p.earlier = append(p.earlier, p.list)
	p.earlier = p.earlier[max(0, len(p.earlier)-p.ListLags):]
	p.list = list
}

func (p *process) catchUp() { p.earlier = nil }

func (p *process) setMode(mode string) {
	if find(p.list, "mode") >= 0 {
		must(0, p.take("mode", mode))
	}
	p.mode = mode
}

func (p *process) resetContext() {
	p.announce(p.defaults)
	p.mode, p.cents = "", 0
}

func (p *process) takeTurn() (end kandev.TurnEnd, hadOutput bool) {
	if p.model() == p.ServesWithOther.Model {
		end.ServedBy = p.ServesWithOther.Other
	}
	if p.FallsBackTo != "" {
		must(0, p.take("model", p.FallsBackTo))
	}
	p.catchUp()
	if p.model() == p.FailsTurnsOn.Model {
		return kandev.TurnEnd{Failure: "429 Too Many Requests", WasRefused: true}, p.FailsTurnsOn.AfterOutput
	}
	if p.CostsCents > 0 {
		p.cents += p.CostsCents
		end.Usage = &kandev.Usage{Used: 1000, Size: 200000, Cost: &kandev.Cost{Amount: float64(p.cents) / 100, Currency: "USD"}}
	}
	end.StopReason = "end_turn"
	return end, true
}

//go:build !kandev_cgo

package kandev_test

import (
	"context"
	"runtime"
	"testing"

	"kandev-workflow/kandev"
	"kandev-workflow/kandev/internal/wasm"
)

func TestAnOperationFreesItsInstanceHoweverItEnds(t *testing.T) {
	for name, end := range map[string]func(cancel func()){
		"cancelled": func(cancel func()) { cancel() },
		"panicked":  func(func()) { panic("a bug in the host") },
		"abandoned": func(func()) { runtime.Goexit() },
	} {
		session, _ := newSession()
		ctx, cancel := context.WithCancel(t.Context())
		agent, during, done := newAgent(), 0, make(chan struct{})
		agent.onSet = func() error {
			// A lock around the operation would stop this call.
			must(kandev.Version())
			during = wasm.InUse()
			end(cancel)
			return nil
		}
		go func() {
			defer func() { _ = recover(); close(done) }()
			must(session.EnterStep(ctx, agent, lunaMax))
		}()
		<-done
		cancel()
		equal(t, []any{name, during, wasm.InUse()}, []any{name, 1, 0})
	}
}

package wasm

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func document(steps int) []byte {
	return fmt.Appendf(nil, `{"document": "%s"}`, strings.Repeat(`- {name: A, prompt: `+strings.Repeat("x", 1000)+`}\n`, steps))
}

// No input is known to trap within the real limit, so this pool has a lower one.
func TestAnInstanceThatTrappedOrGrewIsDropped(t *testing.T) {
	small, err := newPool(48 << 20)
	if err != nil {
		t.Fatal(err)
	}
	padded := func(megabytes int) []byte { return append(document(1), bytes.Repeat([]byte(" "), megabytes<<20)...) }
	for _, step := range []struct {
		request  []byte
		traps    bool
		expected int64
	}{{document(1), false, 1}, {padded(64), true, 0}, {document(1), false, 1}, {padded(33), false, 0}, {document(1), false, 1}} {
		reply, err := small.call("validate", step.request)
		if (err != nil) != step.traps || bytes.HasPrefix(reply, []byte(`{"ok"`)) == step.traps || small.open.Load() != step.expected {
			t.Errorf("%d bytes: %.80s, %v, %d instances", len(step.request), reply, err, small.open.Load())
		}
	}
}

func TestTheBinaryNamesNoMachine(t *testing.T) {
	if found := regexp.MustCompile(`/(home|root|Users|work|tmp)/.{20}|\.cargo|\.rustup|-[0-9a-f]{16}/`).Find(binary); found != nil {
		t.Errorf("it holds %q", found)
	}
}

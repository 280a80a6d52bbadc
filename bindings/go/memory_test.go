//go:build linux && !race

package kandev_test

import (
	"fmt"
	"os"
	"runtime/debug"
	"testing"

	"kandev-workflow/kandev"
)

func residentBytes() (resident int) {
	debug.FreeOSMemory()
	var total int
	must(fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))), &total, &resident))
	return resident * os.Getpagesize()
}

// The race detector's own memory grows, so this runs without it.
func TestAMillionCallsLeaveMemoryFlat(t *testing.T) {
	session, _ := newSession()
	agent := newAgent()
	calls := func(count int) {
		for number := range count {
			if number%20 == 0 {
				must(session.EnterStep(t.Context(), agent, lunaMax))
			} else {
				must(kandev.ResolveFamily("Codex", nil))
			}
		}
	}
	calls(50_000)
	before := residentBytes()
	calls(1_000_000)
	// The smallest allocation, leaked by each call, would add 32 MB.
	growth := residentBytes() - before
	if t.Logf("resident memory grew by %d KiB", growth>>10); growth > 4<<20 {
		t.Fail()
	}
}

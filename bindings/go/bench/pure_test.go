//go:build !kandev_cgo

package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

const jsonGoal, yamlGoal = 1.6, 1.8

// build compiles a program from an empty cache.
func build(b *testing.B, name string) (string, time.Duration) {
	program := filepath.Join(b.TempDir(), name)
	command := exec.Command("go", "build", "-o", program, "./testdata/"+name)
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOCACHE="+b.TempDir())
	return program, run(b, command)
}

func run(b *testing.B, command *exec.Cmd) time.Duration {
	start := time.Now()
	check(b, command.Run())
	return time.Since(start)
}

func BenchmarkColdBuildAndStart(b *testing.B) {
	ours, building := build(b, "ours")
	plain, buildingPlain := build(b, "http")
	var starting, startingPlain time.Duration
	for b.Loop() {
		starting += run(b, exec.Command(ours))
		startingPlain += run(b, exec.Command(plain))
	}
	judge(b, "build/net-http", float64(building)/float64(buildingPlain), 3)
	judge(b, "start/net-http", float64(starting)/float64(startingPlain), 1.25)
	b.ReportMetric(run(b, exec.Command(ours, "call")).Seconds(), "s/first-call")
}

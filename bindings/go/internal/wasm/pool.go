package wasm

import (
	"context"
	_ "embed"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

const (
	pageBytes = 1 << 16
	mostBytes = 1 << 30
	// WebAssembly's memory never shrinks, so an instance that has grown past this is not kept.
	mostKeptBytes = 32 << 20
)

//go:embed kandev.wasm
var binary []byte

type pool struct {
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
	idle     chan *instance
	open     atomic.Int64
}

// shared is compiled at the first call, so that a program that never calls doesn't wait.
var shared = sync.OnceValues(func() (*pool, error) { return newPool(mostBytes) })

func newPool(memoryBytes uint32) (*pool, error) {
	cores := runtime.GOMAXPROCS(0)
	ctx := experimental.WithCompilationWorkers(context.Background(), cores)
	engine := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithMemoryLimitPages(memoryBytes/pageBytes))
	// Go can't interrupt compiled WebAssembly, so a garbage collection would stall every goroutine until a long
	// call ends. The engine calls this empty function at every 1,024th allocation, which lets the scheduler and
	// the collector run.
	breathe := api.GoFunc(func(context.Context, []uint64) {})
	host := engine.NewHostModuleBuilder("host").NewFunctionBuilder().WithGoFunction(breathe, nil, nil).Export("breathe")
	if _, err := host.Instantiate(ctx); err != nil {
		return nil, fmt.Errorf("cannot prepare the engine: %w", err)
	}
	compiled, err := engine.CompileModule(ctx, binary)
	if err != nil {
		return nil, fmt.Errorf("cannot compile the engine: %w", err)
	}
	return &pool{runtime: engine, compiled: compiled, idle: make(chan *instance, 4*cores)}, nil
}

// get takes an idle instance or makes a new one, so it never waits for another caller.
func (p *pool) get() (*instance, error) {
	select {
	case idle := <-p.idle:
		return idle, nil
	default:
	}
	module, err := p.runtime.InstantiateModule(context.Background(), p.compiled, wazero.NewModuleConfig().WithName(""))
	if err != nil {
		return nil, fmt.Errorf("cannot start the engine: %w", err)
	}
	p.open.Add(1)
	return &instance{module: module, functions: map[string]api.Function{}}, nil
}

func (p *pool) put(used *instance) {
	if used.failure == nil && used.module.Memory().Size() <= mostKeptBytes {
		select {
		case p.idle <- used:
			return
		default:
		}
	}
	p.open.Add(-1)
	_ = used.module.Close(context.Background())
}

package wasm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tetratelabs/wazero/api"
)

// instance is one copy of the library, for one goroutine at a time.
type instance struct {
	module    api.Module
	functions map[string]api.Function
	stack     [2]uint64
	// failure is set for good by a trap, after which the memory is in an unknown state.
	failure error
}

// invoke calls an exported function. It does nothing once the instance has failed, so a caller can make several
// calls and check failure once.
func (i *instance) invoke(name string, arguments ...uint64) uint64 {
	if i.failure != nil {
		return 0
	}
	function := i.functions[name]
	if function == nil {
		function = i.module.ExportedFunction(name)
		i.functions[name] = function
	}
	copy(i.stack[:], arguments)
	if err := function.CallWithStack(context.Background(), i.stack[:]); err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		i.failure = fmt.Errorf("the engine ran out of memory or met a bug (%s)", cause)
		return 0
	}
	return uint64(uint32(i.stack[0]))
}

// from gives the engine's memory from an address onwards. The slice is valid until the next invoke.
func (i *instance) from(address uint64) []byte {
	memory := i.module.Memory()
	view, _ := memory.Read(uint32(address), memory.Size()-uint32(address))
	return view
}

// pass copies a method's name and its request into the engine's memory, and gives their addresses.
func (i *instance) pass(method string, request []byte) (methodAt, requestAt uint64) {
	length := len(method) + 1 + len(request) + 1
	if length > mostBytes {
		i.failure = errors.New("the request is larger than the engine's memory")
	}
	methodAt = i.invoke("kandev_arguments", uint64(length))
	if i.failure == nil {
		room := append(append(i.from(methodAt)[:0:length], method...), 0)
		_ = append(append(room, request...), 0)
	}
	return methodAt, methodAt + uint64(len(method)) + 1
}

// take copies a reply out, and frees it.
func (i *instance) take(address uint64) ([]byte, error) {
	if i.failure != nil {
		return nil, i.failure
	}
	reply, _, _ := bytes.Cut(i.from(address), []byte{0})
	reply = bytes.Clone(reply)
	i.invoke("kandev_free", address)
	return reply, nil
}

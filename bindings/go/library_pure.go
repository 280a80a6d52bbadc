//go:build !kandev_cgo

package kandev

import "kandev-workflow/kandev/internal/wasm"

func callLibrary(method string, request []byte) ([]byte, error) { return wasm.Call(method, request) }

func startOperation(method string, request []byte) (*wasm.Operation, error) {
	return wasm.Start(method, request)
}

//go:build kandev_cgo

package kandev

/*
#cgo LDFLAGS: ${SRCDIR}/libkandev.a -lm
#cgo linux LDFLAGS: -ldl -lpthread
// If this header is missing, run scripts/go-library --cgo from the top of the repository.
#include "kandev.h"
*/
import "C"

import "unsafe"

// cString gives a C string in Go's memory, which the library only reads during the call.
func cString(text []byte) *C.char {
	return (*C.char)(unsafe.Pointer(&append(text, 0)[0]))
}

func take(reply *C.char) ([]byte, error) {
	defer C.kandev_free(reply)
	return []byte(C.GoString(reply)), nil
}

func callLibrary(method string, request []byte) ([]byte, error) {
	return take(C.kandev_call(cString([]byte(method)), cString(request)))
}

type handle struct{ pointer *C.KandevOperation }

func startOperation(method string, request []byte) (handle, error) {
	return handle{C.kandev_start(cString([]byte(method)), cString(request))}, nil
}

func (h handle) Next() ([]byte, error) { return take(C.kandev_next(h.pointer)) }

func (h handle) Answer(answer []byte) ([]byte, error) {
	return take(C.kandev_answer(h.pointer, cString(answer)))
}

func (h handle) Cancel() { C.kandev_cancel(h.pointer) }

func (h handle) Drop() { C.kandev_drop(h.pointer) }

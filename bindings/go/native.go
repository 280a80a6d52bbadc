package kandev

/*
#cgo LDFLAGS: ${SRCDIR}/libkandev.a -lm
#cgo linux LDFLAGS: -ldl -lpthread
// If this header is missing, run scripts/go-library from the top of the repository.
#include "kandev.h"
*/
import "C"

import (
	"encoding/json"
	"fmt"
	"unsafe"
)

// cString gives a C string in Go's memory, which the library only reads during the call.
func cString(text []byte) *C.char {
	return (*C.char)(unsafe.Pointer(&append(text, 0)[0]))
}

func encode(request any) (*C.char, error) {
	text, err := json.Marshal(request)
	if err != nil {
		return nil, fmt.Errorf("kandev: cannot encode the request: %w", err)
	}
	return cString(text), nil
}

// decode frees the reply.
func decode[T any](reply *C.char) (T, error) {
	defer C.kandev_free(reply)
	var envelope struct {
		OK    T      `json:"ok"`
		Error *Error `json:"error"`
	}
	if err := json.Unmarshal([]byte(C.GoString(reply)), &envelope); err != nil {
		return envelope.OK, fmt.Errorf("kandev: cannot decode the reply: %w", err)
	}
	if envelope.Error != nil {
		return envelope.OK, envelope.Error
	}
	return envelope.OK, nil
}

// object is a request. A nil or absent member takes its default.
type object map[string]any

// asJSON takes bytes for JSON text, which encoding/json would turn into base64.
func asJSON(value any) any {
	if text, isBytes := value.([]byte); isBytes {
		return json.RawMessage(text)
	}
	return value
}

func call[T any](method string, request any) (T, error) {
	text, err := encode(request)
	if err != nil {
		var none T
		return none, err
	}
	return decode[T](C.kandev_call(cString([]byte(method)), text))
}

type handle struct{ pointer *C.KandevOperation }

func start(method string, request any) (handle, error) {
	text, err := encode(request)
	if err != nil {
		return handle{}, err
	}
	return handle{C.kandev_start(cString([]byte(method)), text)}, nil
}

func (h handle) next() (message, error) { return decode[message](C.kandev_next(h.pointer)) }

func (h handle) answer(answer any) (message, error) {
	text, err := encode(answer)
	if err != nil {
		return message{}, err
	}
	return decode[message](C.kandev_answer(h.pointer, text))
}

func (h handle) cancel() { C.kandev_cancel(h.pointer) }

func (h handle) drop() { C.kandev_drop(h.pointer) }

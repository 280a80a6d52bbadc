package kandev

import (
	"encoding/json"
	"fmt"
	"strings"
)

// object is a request. A nil or absent member takes its default.
type object map[string]any

// asJSON marks a []byte as JSON text. Otherwise encoding/json would turn it into base64.
func asJSON(value any) any {
	if text, isBytes := value.([]byte); isBytes {
		return json.RawMessage(text)
	}
	return value
}

// given turns a zero value into nil, so that the engine uses its default.
func given[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}

func encode(request any) ([]byte, error) {
	text, err := json.Marshal(request)
	if err != nil {
		return nil, fmt.Errorf("kandev: cannot encode the request: %w", err)
	}
	return text, nil
}

// crashed makes the error for an engine that stopped in the middle of a call.
func crashed(cause error) error { return &Error{Code: "panic", Message: cause.Error()} }

func decode[T any](reply []byte, crash error) (T, error) {
	var envelope struct {
		OK    T      `json:"ok"`
		Error *Error `json:"error"`
	}
	if crash != nil {
		return envelope.OK, crashed(crash)
	}
	if err := json.Unmarshal(reply, &envelope); err != nil {
		return envelope.OK, fmt.Errorf("kandev: cannot decode the reply: %w", err)
	}
	if envelope.Error != nil {
		if envelope.Error.Code == "invalid_request" {
			// Drop the line and column, which point into JSON that the caller never saw.
			envelope.Error.Message, _, _ = strings.Cut(envelope.Error.Message, " at line 1 column ")
		}
		return envelope.OK, envelope.Error
	}
	return envelope.OK, nil
}

func call[T any](method string, request any) (T, error) {
	text, err := encode(request)
	if err != nil {
		var none T
		return none, err
	}
	return decode[T](callLibrary(method, text))
}

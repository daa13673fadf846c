package events

import "encoding/json"

// Encoding turns arguments into payloads and back. Several goroutines may use it at once.
type Encoding[T any] interface {
	// Name travels with each event, so that no subscriber decodes what was meant for another encoding.
	Name() string
	// Append appends the payload to dst.
	Append(dst []byte, argument T) ([]byte, error)
	// Decode reads a payload, which may be any bytes, and is borrowed until the handler returns.
	Decode(payload []byte) (T, error)
}

// jsonName is also the encoding of an event that names none.
const jsonName = "json"

type jsonEncoding[T any] struct{}

func (jsonEncoding[T]) Name() string { return jsonName }

func (jsonEncoding[T]) Append(dst []byte, argument T) ([]byte, error) {
	text, err := json.Marshal(&argument) // by address, for a T whose MarshalJSON takes a pointer
	return append(dst, text...), err
}

func (jsonEncoding[T]) Decode(payload []byte) (argument T, err error) {
	err = json.Unmarshal(payload, &argument)
	return argument, err
}

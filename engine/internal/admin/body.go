package admin

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"io"
	"mime"
	"os"

	"github.com/gannetmq/gannet/codec"
)

// body returns all of it. Only a call that has a login may have a limit above smallBodyBytes.
func (c *call) body(limit int64) ([]byte, error) {
	var body bytes.Buffer
	readUpTo := func(size int64) error {
		_, err := body.ReadFrom(io.LimitReader(c.r.Body, size+1-int64(body.Len())))
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return tooSlow.because("the body has not arrived in %v", requestTime)
		case err != nil:
			return badRequest.because("the body cannot be read: %v", err)
		}
		return nil
	}
	var err error
	if c.r.Header.Get("Content-Encoding") != "" {
		err = wrongType.because("the body must have no Content-Encoding")
	} else if c.r.ContentLength <= limit {
		err = readUpTo(min(limit, smallBodyBytes))
	}
	if err == nil && body.Len() > smallBodyBytes {
		if err = c.hold(c.server.largeBodies); err == nil {
			body.Grow(int(max(c.r.ContentLength, 0)))
			err = readUpTo(limit)
		}
	}
	if err == nil && max(c.r.ContentLength, int64(body.Len())) > limit {
		err = codec.Errorf(codec.CodeTooLarge, "the body may have at most %d bytes", limit)
	}
	return body.Bytes(), err
}

// decode reads a body that is a JSON object.
func (c *call) decode[T any](limit int64) (value T, err error) {
	if mediaType, _, _ := mime.ParseMediaType(c.r.Header.Get("Content-Type")); mediaType != "application/json" {
		return value, wrongType.because("the Content-Type is %.80q, and must be application/json", mediaType)
	}
	text, err := c.body(limit)
	if err != nil {
		return value, err
	}
	var object *T
	switch err := json.Unmarshal(text, &object, decoding); {
	case err != nil:
		return value, explainJSON(err)
	case object == nil:
		return value, badRequest.because("the body is null, and must be an object")
	}
	return *object, nil
}

// explainJSON speaks of the body, where the library does of Go's types.
func explainJSON(err error) error {
	fault, isSemantic := errors.AsType[*json.SemanticError](err)
	switch {
	case !isSemantic:
		return badRequest.because("the body is not JSON: %.200v", err)
	case errors.Is(err, json.ErrUnknownName):
		return badRequest.because("there is no field %.200q", fault.JSONPointer)
	case errors.Is(err, codec.CodeOutOfRange):
		return fault.Err
	case fault.JSONPointer == "":
		return badRequest.because("the body must be an object")
	}
	return badRequest.because("the field %.200q has a value of the wrong type or size", fault.JSONPointer)
}

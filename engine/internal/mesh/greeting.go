package mesh

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gannetmq/gannet/codec"
)

const (
	// version is that of all that nodes say to each other.
	version = 1
	// greetingTime bounds the dialling, the TLS handshake and the greeting together.
	greetingTime     = SilenceLimit
	maxGreetingBytes = 4 << 10
)

// greeting is the first document on a connection. One who is no member gives only its version and purpose.
type greeting struct {
	Version int    `json:"version"`
	Purpose string `json:"purpose"`
	Cluster string `json:"cluster,omitempty"`
	From    ID     `json:"from,omitempty"`
	To      ID     `json:"to,omitempty"`
	// Address is where the caller listens.
	Address string `json:"address,omitempty"`
	// Run tells its process from any other. The answer's value is that of the callee.
	Run string `json:"run,omitempty"`
}

// answer is the last document of a greeting or a call.
type answer struct {
	Failure *codec.Error    `json:"failure,omitempty"`
	Value   json.RawMessage `json:"value,omitempty"`
}

func failed(err error) answer {
	if coded, ok := errors.AsType[*codec.Error](err); ok || err == nil {
		return answer{Failure: coded}
	}
	return answer{Failure: &codec.Error{Cause: err.Error()}}
}

func (a *answer) err() error {
	switch {
	case a.Failure == nil:
		return nil
	case a.Failure.Code == 0:
		return errors.New(a.Failure.Cause)
	}
	return a.Failure
}

// writeDocument sends a value as a message of JSON.
func writeDocument[T greeting | answer | call](w io.Writer, document *T) error {
	text, err := json.Marshal(document)
	if err == nil {
		_, err = w.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(text))), text...))
	}
	return err
}

// readDocument reads no byte beyond it.
func readDocument[T greeting | answer | call](r io.Reader, document *T, maxBytes int) error {
	text, err := readMessage(r, nil, maxBytes)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, document); err != nil {
		return fmt.Errorf("%w: %w", errForeign, err)
	}
	return nil
}

// within has the connection's reads and writes fail after a time, until lift is called.
func (c *Conn) within(limit time.Duration) (lift func()) {
	_ = c.SetDeadline(time.Now().Add(limit)) // if it fails, so do they
	return func() { _ = c.SetDeadline(time.Time{}) }
}

package admin

import (
	"cmp"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"time"
)

// The codec's types are spelled as in the native protocol, but a list without items is [] and not null.
var (
	durations = jsonv1.FormatDurationAsNano(true)
	encoding  = json.JoinOptions(durations, jsonv1.OmitEmptyWithLegacySemantics(true), jsontext.AllowInvalidUTF8(true))
	decoding  = json.JoinOptions(durations, json.RejectUnknownMembers(true))
)

func appendJSON[T any](dst []byte, value T) []byte {
	text, _ := json.Marshal(value, encoding) // which has nothing that JSON lacks
	return append(append(dst, text...), '\n')
}

func (c *call) answer[T any](status int, body T) {
	c.write(status, "application/json", appendJSON(nil, body))
}

// write sends a whole answer. Nobody is left to tell if that fails.
func (c *call) write(status int, contentType string, body []byte) {
	c.w.Header().Set("Content-Type", contentType)
	c.w.WriteHeader(status)
	_, _ = c.w.Write(body)
}

func (c *call) done() { c.w.WriteHeader(http.StatusNoContent) }

// stream is an answer that may take any time, as long as its reader keeps up.
type stream struct {
	w       http.ResponseWriter
	control *http.ResponseController
	// patience is for each write.
	patience time.Duration
}

func (c *call) stream(contentType string, patience time.Duration) stream {
	c.w.Header().Set("Content-Type", contentType)
	s := stream{c.w, http.NewResponseController(c.w), patience}
	s.rest()
	c.atEnd = append(c.atEnd, s.hurry) // for the end of the answer
	return s
}

// Write sends a part at once, and fails if the reader has stalled.
func (s stream) Write(part []byte) (int, error) {
	s.hurry()
	defer s.rest()
	n, err := s.w.Write(part)
	return n, cmp.Or(err, s.control.Flush())
}

// These fail only for a closed socket, as writes then do.
func (s stream) hurry() { _ = s.control.SetWriteDeadline(time.Now().Add(s.patience)) }
func (s stream) rest()  { _ = s.control.SetWriteDeadline(time.Time{}) }

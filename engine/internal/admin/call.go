package admin

import (
	"cmp"
	"context"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"net/http"
	"net/netip"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// call is a request on its way through the guards, the login and the query to its route's handler.
type call struct {
	server *Server
	w      http.ResponseWriter
	r      *http.Request
	peer   netip.AddrPort
	// ctx ends after requestTime.
	ctx   context.Context
	query query

	// These are set by identify. Session is nil for a login without a cookie.
	login   Login
	role    Role
	session *session

	// held gives back what the call has taken of quotas.
	held []func()
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), requestTime)
	defer cancel()
	c := &call{server: s, w: w, r: r, peer: peerOf(r.RemoteAddr), ctx: ctx}
	defer c.finish()
	maps.Copy(w.Header(), protectiveHeaders)
	if err := c.run(); err != nil {
		c.refuse(c.refusalOf(err))
	}
}

func (c *call) run() error {
	if err := cmp.Or(c.server.checkPeer(c.peer), c.server.checkHost(c.r)); err != nil {
		return err
	}
	route, err := c.route()
	if err != nil {
		return err
	}
	if route.access != anySite {
		if err := c.admit(route); err != nil {
			return err
		}
		if c.query, err = parseQuery(c.r.URL.RawQuery, route); err != nil {
			return err
		}
	}
	return route.handle(c)
}

func (c *call) route() (*route, error) {
	methods := c.server.routes[c.r.URL.Path]
	if methods == nil {
		return nil, codec.Errorf(codec.CodeNotFound, "there is nothing at %.255q; %s/openapi.json lists the paths", c.r.URL.Path, apiPrefix)
	}
	if route := methods[c.r.Method]; route != nil {
		return route, nil
	}
	allowed := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
	c.w.Header().Set("Allow", allowed)
	return nil, wrongMethod.because("%s takes %s, and not %.20q", c.r.URL.Path, allowed, c.r.Method)
}

// admit leaves to the broker all that the native protocol has too.
func (c *call) admit(route *route) error {
	if err := checkSite(c.r); err != nil || route.access == anybody {
		return err
	}
	switch err := c.identify(); {
	case err != nil:
		return err
	case route.access == administrators && c.role != Administrator:
		return codec.Errorf(codec.CodeForbidden, "%s is for administrators, and the user %q is none", route.path, c.login.User())
	case route.method != http.MethodGet && c.role == Viewer:
		return codec.Errorf(codec.CodeForbidden, "the user %q is a viewer, and may change nothing", c.login.User())
	}
	return c.hold(c.server.requests)
}

// hold takes a place until the call ends.
func (c *call) hold(q *quota) error {
	release, err := q.take(c.login.User())
	if err == nil {
		c.held = append(c.held, release)
	}
	return err
}

func (c *call) finish() {
	for _, release := range c.held {
		release()
	}
	if fault := recover(); fault != nil {
		if fault != http.ErrAbortHandler { //nolint:errorlint // as net/http compares it
			c.server.config.Logger.Error("an HTTP request has crashed", "path", c.r.URL.Path, "error", fault, "stack", string(debug.Stack()))
		}
		panic(http.ErrAbortHandler)
	}
}

func (c *call) refuse(r *refusal) {
	switch r.status {
	case http.StatusUnauthorized:
		c.w.Header().Set("WWW-Authenticate", challenge(c.r))
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		c.w.Header().Set("Retry-After", "1")
	case http.StatusInternalServerError:
		c.server.config.Logger.Error("an HTTP request has failed", "path", c.r.URL.Path, "error", r.Cause)
	}
	c.answer(r.status, errorBody{r})
}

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
	c.allowForWriting(requestTime)
	c.w.Header().Set("Content-Type", contentType)
	c.w.WriteHeader(status)
	_, _ = c.w.Write(body)
}

func (c *call) done() {
	c.allowForWriting(requestTime)
	c.w.WriteHeader(http.StatusNoContent)
}

func (c *call) allowForWriting(d time.Duration) {
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(d))
}

// Write sends a part of a long answer at once, and fails if the reader has stalled.
func (c *call) Write(part []byte) (int, error) {
	c.allowForWriting(stallTime)
	n, err := c.w.Write(part)
	return n, cmp.Or(err, http.NewResponseController(c.w).Flush())
}

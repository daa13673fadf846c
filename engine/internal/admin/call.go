package admin

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/netip"
	"runtime/debug"
	"slices"
	"strings"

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

	// atEnd is called when the handler has returned.
	atEnd []func()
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
		c.atEnd = append(c.atEnd, release)
	}
	return err
}

func (c *call) finish() {
	for _, f := range c.atEnd {
		f()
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
	if c.r.ContentLength < 0 || c.r.ContentLength > smallBodyBytes {
		c.w.Header().Set("Connection", "close") // or net/http would wait for the rest of the body first
	}
	c.answer(r.status, errorBody{r})
}

package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// kind is a kind of failure, as HTTP and the body's code tell it.
type kind struct {
	status int
	code   string
}

// The kinds that the server finds itself.
var (
	badRequest   = kind{http.StatusBadRequest, "bad_request"}
	notLoggedIn  = kind{http.StatusUnauthorized, "login"}
	crossSite    = kind{http.StatusForbidden, "cross_site"}
	wrongMethod  = kind{http.StatusMethodNotAllowed, "method"}
	tooSlow      = kind{http.StatusRequestTimeout, "timeout"}
	wrongType    = kind{http.StatusUnsupportedMediaType, "media_type"}
	wrongHost    = kind{http.StatusMisdirectedRequest, "host"}
	tooMany      = kind{http.StatusTooManyRequests, "too_many"}
	internal     = kind{http.StatusInternalServerError, "internal"}
	notReady     = kind{http.StatusServiceUnavailable, "not_ready"}
	disconnected = kind{http.StatusServiceUnavailable, "disconnected"}
	shuttingDown = kind{http.StatusServiceUnavailable, "shutting_down"}
	timedOut     = kind{http.StatusGatewayTimeout, "timeout"}
)

// kinds leaves out the codes that mean a fault in the broker or its client.
var kinds = map[codec.Code]kind{
	codec.CodeInvalidSubject:       {http.StatusBadRequest, "invalid_subject"},
	codec.CodeOutOfRange:           {http.StatusBadRequest, "out_of_range"},
	codec.CodeLogin:                notLoggedIn,
	codec.CodeForbidden:            {http.StatusForbidden, "forbidden"},
	codec.CodeLicence:              {http.StatusForbidden, "licence"},
	codec.CodeNeedsTLS:             {http.StatusForbidden, "needs_tls"},
	codec.CodeNotFound:             {http.StatusNotFound, "not_found"},
	codec.CodeNoListener:           {http.StatusNotFound, "no_listener"},
	codec.CodeConflict:             {http.StatusConflict, "conflict"},
	codec.CodeInUse:                {http.StatusConflict, "in_use"},
	codec.CodeTooLarge:             {http.StatusRequestEntityTooLarge, "too_large"},
	codec.CodeUnsupported:          {http.StatusUnprocessableEntity, "unsupported"},
	codec.CodeLoginBusy:            {http.StatusTooManyRequests, "login_busy"},
	codec.CodeTooManyConnections:   tooMany,
	codec.CodeTooManySubscriptions: tooMany,
	codec.CodeDamaged:              {http.StatusInternalServerError, "damaged"},
	codec.CodeBusy:                 {http.StatusServiceUnavailable, "busy"},
	codec.CodeNoMajority:           {http.StatusServiceUnavailable, "no_majority"},
	codec.CodeDiskFailed:           {http.StatusServiceUnavailable, "disk_failed"},
	codec.CodeShuttingDown:         shuttingDown,
	codec.CodeShutDown:             shuttingDown,
	codec.CodeEjected:              disconnected,
	codec.CodeTooSlow:              disconnected,
	codec.CodeTimeout:              timedOut,
	codec.CodeUnfinished:           timedOut,
	codec.CodeUnknownOutcome:       {http.StatusGatewayTimeout, "unknown_outcome"},
	codec.CodeStoreFull:            {http.StatusInsufficientStorage, "store_full"},
}

// refusal is a failure as the API tells it.
type refusal struct {
	status int
	Code   string `json:"code"`
	Cause  string `json:"cause"`
}

type errorBody struct {
	Error *refusal `json:"error"`
}

func (k kind) because(format string, args ...any) *refusal {
	return &refusal{k.status, k.code, fmt.Sprintf(format, args...)}
}

func (r *refusal) Error() string { return r.Cause }

func (c *call) refusalOf(err error) *refusal {
	if errors.Is(err, codec.CodeLogin) && c.login != nil {
		if _, ended := c.login.Role(); ended == nil { // so logging in again would not help
			return kinds[codec.CodeForbidden].because("the user %q may not use the namespace %q", c.login.User(), c.namespace())
		}
	}
	if r, found := errors.AsType[*refusal](err); found {
		return r
	}
	code, _ := errors.AsType[codec.Code](err)
	if k, known := kinds[code]; known {
		if e, found := errors.AsType[*codec.Error](err); found && e.Code == code {
			if strings.HasPrefix(e.Cause, "it ") { // which only the code's name explains
				return k.because("%v", e)
			}
			return k.because("%s", e.Cause)
		}
		return k.because("%v", err)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return timedOut.because("the broker has not answered in %v, and may yet carry out the request", requestTime)
	case errors.Is(err, context.Canceled): // or the client has left, and does not hear it
		return shuttingDown.because("the broker is stopping")
	case code == 0 && (errors.Is(err, client.ErrDisconnected) || errors.Is(err, client.ErrClosed) || errors.Is(err, client.ErrNoBroker)):
		return disconnected.because("%v", err)
	case errors.Is(err, client.ErrExpired):
		return timedOut.because("%v", err)
	}
	return internal.because("%v", err)
}

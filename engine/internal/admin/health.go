package admin

import (
	"errors"
	"net/http"
	"time"

	"github.com/gannetmq/gannet/codec"
)

const plainText = "text/plain; charset=utf-8"

// health lets all probes share one question, so that they do not pile up behind a loop that hangs.
func (c *call) health() error {
	select {
	case <-c.server.probes.DoChan("", func() (any, error) {
		c.server.config.Broker.Alive()
		return nil, nil
	}):
		c.write(http.StatusOK, plainText, []byte("ok\n"))
		return nil
	case <-time.After(probeTime):
		return notReady.because("an event loop has not taken a turn in %v", probeTime)
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
}

// readiness gives only the kind of failure, as it needs no login. The rest is in the status and the log.
func (c *call) readiness() error {
	err := c.server.config.Broker.Ready()
	if err == nil {
		c.write(http.StatusOK, plainText, []byte("ok\n"))
		return nil
	}
	if code, found := errors.AsType[codec.Code](err); found {
		return notReady.because("%v", code)
	}
	return notReady.because("the broker is not taking all messages; its log says why")
}

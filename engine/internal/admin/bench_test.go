package admin_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// BenchmarkRequest times requests with HTTP Basic, one at a time, of a broker that has 100,000 subjects with a queue each.
func BenchmarkRequest(b *testing.B) {
	c := start(b, engine.Config{})
	conn := c.connect()
	for n := range 100_000 {
		_, err := conn.PublishAsync(b.Context(), fmt.Sprint("q.", n), nil, client.Persistent(), client.Any())
		rig.Check(b, err)
	}
	rig.Check(b, conn.Close())
	c = c.addRoot()
	for _, line := range []string{"POST /publish?subject=x", "GET /status", "GET //metrics", "GET /subjects", "GET /queues"} {
		body := ""
		if strings.HasPrefix(line, http.MethodPost) {
			body = strings.Repeat("x", 128)
		}
		c.send(line, body).is(http.StatusOK) // the first has its password hashed
		b.Run(path.Base(strings.Split(line, "?")[0]), func(b *testing.B) {
			for b.Loop() {
				response, err := c.http.Do(c.request(line, body))
				rig.Check(b, err)
				_, err = io.Copy(io.Discard, response.Body)
				rig.Check(b, errors.Join(err, response.Body.Close()))
				same(b, response.StatusCode, http.StatusOK)
			}
		})
	}
}

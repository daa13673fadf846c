package interop

import (
	"encoding/json/v2"
	"fmt"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// python is the one that Debian's packages are for, whatever comes first in PATH.
const python = "/usr/bin/python3"

func TestPahoForPython(t *testing.T) {
	t.Parallel()
	b := serve(t)
	exchange(t, b, func(t *testing.T, v version) peer {
		return pythonPaho{t, start(t, python, "testdata/peer.py", host, b.mqttPort, fmt.Sprint(int(v)))}
	}, v311, v5)
}

type pythonPaho struct {
	t *testing.T
	process
}

func (c pythonPaho) publish(m message) { c.call(fmt.Sprintf(`["publish", %s]`, toJSON(c.t, m))) }

func (c pythonPaho) subscribe(filter string, qos byte) {
	c.call(fmt.Sprintf(`["subscribe", %s, %d]`, toJSON(c.t, filter), qos))
}

func (c pythonPaho) receive() (m message) {
	c.t.Helper()
	rig.Check(c.t, json.Unmarshal([]byte(c.call(`["receive"]`)), &m))
	return m
}

func (c pythonPaho) call(request string) (result string) {
	c.t.Helper()
	_, err := fmt.Fprintln(c.stdin, request)
	rig.Check(c.t, err)
	return next(c.t, c.lines)
}

func toJSON[T any](t *testing.T, value T) []byte {
	t.Helper()
	encoded, err := json.Marshal(value)
	rig.Check(t, err)
	return encoded
}

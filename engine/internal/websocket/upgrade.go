package websocket

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/gobwas/ws"
)

// maxRequestBytes leaves room for the cookies that a browser has for the host.
const maxRequestBytes = 32 << 10

// subprotocols has the preferred one first.
var subprotocols = []string{"mqtt", "mqttv3.1"}

var (
	errNotHTTP   = errors.New("this port is for MQTT over WebSocket, and the client's first bytes are not HTTP")
	errNoUpgrade = errors.New("this port is for MQTT over WebSocket, and the request asks for no upgrade to WebSocket")
	errTooLarge  = fmt.Errorf("the request has more than %d bytes", maxRequestBytes)
)

// Upgrade reads a client's request and answers it, with the cause if it is refused. It
// returns what it has read beyond the request. It blocks, and sets no deadline.
func (p Policy) Upgrade(rw io.ReadWriter) (rest []byte, err error) {
	var response []byte
	request, rest, err := readRequest(rw)
	switch {
	case errors.Is(err, errNotHTTP):
		response = refusal(http.StatusBadRequest, err)
	case errors.Is(err, errTooLarge):
		response = refusal(http.StatusRequestHeaderFieldsTooLarge, err)
	case err == nil:
		response, err = p.respond(request)
	}
	if response != nil {
		_, unsent := rw.Write(response)
		err = cmp.Or(err, unsent)
	}
	if err != nil {
		return nil, fmt.Errorf("WebSocket upgrade: %w", err)
	}
	return rest, nil
}

// readRequest reads up to the first empty line. A ws.Upgrader would read without a
// bound, and lose what follows.
func readRequest(r io.Reader) (request, rest []byte, err error) {
	lines := bufio.NewReader(io.LimitReader(r, maxRequestBytes))
	// Neither MQTT nor TLS begins with a capital, and either would wait for a line's end in vain.
	if first, err := lines.Peek(1); err != nil {
		return nil, nil, err
	} else if first[0] < 'A' || first[0] > 'Z' {
		return nil, nil, errNotHTTP
	}
	for !bytes.HasSuffix(request, []byte("\n\r\n")) && !bytes.HasSuffix(request, []byte("\n\n")) {
		line, err := lines.ReadBytes('\n')
		if request = append(request, line...); err != nil {
			if len(request) == maxRequestBytes {
				err = errTooLarge
			}
			return nil, nil, err
		}
	}
	rest, err = lines.Peek(lines.Buffered())
	return request, bytes.Clone(rest), err
}

func (p Policy) respond(request []byte) ([]byte, error) {
	var (
		host             string
		origins, offered []string
		response         bytes.Buffer
	)
	_, err := ws.Upgrader{
		OnHost: func(value []byte) error {
			host = string(value)
			return nil
		},
		OnHeader: func(key, value []byte) error {
			if strings.EqualFold(string(key), "Origin") {
				origins = append(origins, string(value))
			}
			return nil
		},
		// The choice waits until all offers are known, since the client's order is not to count.
		ProtocolCustom: func(list []byte) (string, bool) {
			for name := range strings.SplitSeq(string(list), ",") {
				offered = append(offered, strings.TrimSpace(name))
			}
			return "", true
		},
		OnBeforeUpgrade: func() (ws.HandshakeHeader, error) { return p.accept(host, origins, offered) },
	}.Upgrade(struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(request), &response})
	if errors.Is(err, ws.ErrHandshakeBadUpgrade) {
		return refusal(http.StatusBadRequest, errNoUpgrade), errNoUpgrade
	}
	if response.Len() == 0 { // it does not answer a request whose first line is broken
		return refusal(http.StatusBadRequest, err), err
	}
	return response.Bytes(), err
}

// accept returns the header that names the subprotocol, or the refusal.
func (p Policy) accept(host string, origins, offered []string) (ws.HandshakeHeader, error) {
	for _, origin := range origins {
		if !p.admits(origin, host) {
			return nil, ws.RejectConnectionError(ws.RejectionStatus(http.StatusForbidden),
				ws.RejectionReason(fmt.Sprintf("a web page from %.200q may not connect, unless the broker lists it with --mqtt-ws-origin", origin)))
		}
	}
	for _, name := range subprotocols {
		if slices.Contains(offered, name) {
			return ws.HandshakeHeaderString("Sec-WebSocket-Protocol: " + name + "\r\n"), nil
		}
	}
	return nil, ws.RejectConnectionError(ws.RejectionStatus(http.StatusBadRequest), ws.RejectionReason(`the request must offer the subprotocol "mqtt"`))
}

func refusal(status int, cause error) []byte {
	return fmt.Appendf(nil, "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\n\r\n%s",
		status, http.StatusText(status), len(cause.Error()), cause)
}

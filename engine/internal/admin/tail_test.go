package admin_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/internal/admin"
	"github.com/gannetmq/gannet/fuzz/rig"
)

type tail struct {
	*answer
	lines *bufio.Reader
}

// tail takes a pattern and any further parameters.
func (c caller) tail(query string) *tail {
	c.t.Helper()
	a := c.open(c.request("GET /tail?pattern="+query, "")).is(http.StatusOK)
	s := &tail{a, bufio.NewReader(a.Body)}
	s.expect[struct{}]("ready")
	return s
}

func (s *tail) next() (name, data string) {
	s.t.Helper()
	for {
		line, err := s.lines.ReadString('\n')
		rig.Check(s.t, err)
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); {
		case field == "event":
			name = value
		case field == "data":
			data += value
		case field == "" && name != "":
			return name, data
		}
	}
}

func (s *tail) expect[T any](want string) T {
	s.t.Helper()
	name, data := s.next()
	if name != want {
		s.t.Fatalf("got the event %s with %.300s, want %s", name, data, want)
	}
	return decode[T](s.t, data)
}

func (s *tail) ends(code string) {
	s.t.Helper()
	same(s.t, s.expect[admin.ErrorBody]("end").Error.Code, code)
	_, err := s.lines.ReadByte()
	same(s.t, err, io.EOF)
}

func TestATailObeysReadRulesAsTheyChange(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	root, rules := c.addRoot(), codec.User{Name: "ann", Viewer: true, Read: codec.Rules{Allow: []string{"md.>"}, Deny: []string{"md.secret"}}}
	ann := c.addUser(rules)
	ann.do("GET /tail?pattern=hr.>").refused(403, "forbidden", "hr.>")
	tail := ann.tail("md.>")
	seesOnly := func(hidden, shown string) {
		t.Helper()
		root.send("POST /publish?subject="+hidden, "hidden").is(http.StatusOK)
		root.send("POST /publish?persistent=true&any=true&subject="+hidden, "hidden").is(http.StatusOK)
		root.send("POST /publish?subject="+shown, "shown").is(http.StatusOK)
		same(t, tail.expect[admin.Message]("message").Subject, shown)
	}
	seesOnly("md.secret", "md.open")
	same(t, payloads(ann.list[admin.Message]("/queues/messages?pattern=md.>")), nil)
	same(t, payloads(ann.list[admin.Message]("/messages?pattern=md.>")), nil)

	rules.Read.Deny = []string{"md.open"}
	rig.Check(t, c.broker.Accounts().SetUser(t.Context(), rules, ""))
	seesOnly("md.open", "md.secret")

	rules.Read = codec.Rules{}
	rig.Check(t, c.broker.Accounts().SetUser(t.Context(), rules, ""))
	tail.ends("forbidden")

	session := c.logIn("root")
	tail = session.tail("md.>")
	session.do("DELETE /session").done()
	tail.ends("login")
}

func TestATailAccountsForEachMessage(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	tail, conn := c.tail("n"), c.connect()
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for n := 0; conn.Publish(t.Context(), "n", fmt.Append(nil, n)) == nil; n++ {
			if n%500 == 499 && conn.Flush(t.Context()) == nil {
				select {
				case <-stop:
					return
				case <-time.After(10 * time.Millisecond):
				}
			}
		}
	}()
	var due uint64
	for skips := 0; skips < 5; {
		if name, data := tail.next(); name == "skipped" {
			due, skips = due+decode[admin.Count](t, data).Count, skips+1
		} else {
			same(t, *decode[admin.Message](t, data).Data, fmt.Sprint(due))
			due++
		}
	}
	close(stop)
	<-stopped
}

func TestPayloadsAreCutAndStayData(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	for i, test := range []struct{ payload, want, encoding string }{
		{"", "", "utf-8"},
		{"\n\nevent:", "\n\nevent:", "utf-8"},
		{"<script>alert(1)", "<script>", "utf-8"},
		{"12345€", "12345€", "utf-8"},
		{"123456€", "123456", "utf-8"},
		{"12345😀", "12345", "utf-8"},
		{"1234😀5", "1234😀", "utf-8"},
		{"\xff\x00", "\xff\x00", "base64"},
		{"123456\x80\x80\x80\x80", "123456\x80\x80", "base64"},
		{"1234567\xff\x80", "1234567\xff", "base64"},
	} {
		subject := fmt.Sprint("s", i)
		tail := c.tail(subject + "&payload_limit=8")
		c.send("POST /publish?subject="+subject, test.payload).is(http.StatusOK)
		m := tail.expect[admin.Message]("message")
		got, encoding := string(m.DataBase64), "base64"
		if m.Data != nil {
			got, encoding = *m.Data, "utf-8"
		}
		same(t, got+" "+encoding, test.want+" "+test.encoding)
		if len(test.payload) > 8 {
			same(t, m.FullSize, len(test.payload))
		} else {
			same(t, m.FullSize, 0)
		}
		rig.Check(t, tail.Body.Close())
		rig.Until(t, "the tail has ended", func() bool { return c.broker.Status().Subscriptions == 0 })
	}
}

func TestAStalledTailIsCutOffAndGivesUpItsPlace(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	for range 7 {
		c.tail("quiet")
	}
	stalled, conn := c.tail("loud&payload_limit=65536"), c.connect()
	same(t, c.do("GET /tail?pattern=quiet").refused(429, "too_many", "8 tails").Header.Get("Retry-After"), "1")
	rig.Until(t, "the tail is cut off", func() bool {
		rig.Check(t, conn.Publish(t.Context(), "loud", make([]byte, 64<<10), client.Confirm())) // six times as much in JSON
		time.Sleep(20 * time.Millisecond)
		s := c.broker.Status()
		same(t, s.Paced, 0)
		return s.Subscriptions == 7
	})
	_, err := io.Copy(io.Discard, stalled.lines)
	same(t, err, io.ErrUnexpectedEOF)
	c.tail("quiet")
}

func TestClosingTheBrokerEndsATail(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	tail := c.tail("x")
	rig.Check(t, c.broker.Close())
	if _, err := io.Copy(io.Discard, tail.lines); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Error(err)
	}
}

func TestBinaryKeysAndHeadersAreShownUnaltered(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	rig.Check(t, c.connect().Publish(t.Context(), "a", []byte("x"), client.Persistent(), client.Retain(), client.Key("\xff"), client.Header("k", "\xfe")))
	var found []admin.Message
	rig.Until(t, "it is stored", func() bool {
		found = c.list[admin.Message]("/retained?pattern=a")
		return len(found) > 0
	})
	same(t, string(found[0].KeyBase64)+string(found[0].Headers[0].ValueBase64), "\xff\xfe")
}

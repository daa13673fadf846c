package codec_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
)

var (
	exampleBlock = regexp.MustCompile("(?s)```hex *(.*?)\n(.*?)```")
	annotation   = regexp.MustCompile(`#.*|[<>\s]`)
)

func readProtocol(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("../docs/protocol.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestDocumentedExamplesAreWhatTheCodecSpeaks(t *testing.T) {
	seen := map[string]bool{}
	for _, block := range exampleBlock.FindAllStringSubmatch(readProtocol(t), -1) {
		name := block[1]
		seen[name] = true
		t.Run(name, func(t *testing.T) {
			stream, err := hex.DecodeString(annotation.ReplaceAllString(block[2], ""))
			if err != nil {
				t.Fatal(err)
			}
			for _, check := range examples[name] {
				frame, err := codec.Next(stream)
				if frame == nil {
					t.Fatalf("% X is not a whole frame: %v", stream, err)
				}
				check(t, frame)
				stream = stream[len(frame):]
			}
			if len(stream) > 0 {
				t.Errorf("nothing checks % X", stream)
			}
		})
	}
	for name := range examples {
		if !seen[name] {
			t.Errorf("the example %q is gone from the document", name)
		}
	}
}

func TestDocumentedJSONIsWhatTheCodecSpeaks(t *testing.T) {
	line := func(frame []byte) string { return string(frame[3+4:]) + "\n" }
	notice, err := json.Marshal(codec.Notice{ID: 1000<<codec.IDTimeShift + 5, Subject: "a", Reason: codec.Expired})
	wantError(t, err, "")
	durable := codec.DurableInfo{
		Durable: codec.Durable{Name: "risk", Filters: []string{"md.*"}}, Owner: "desk", Members: 1, Expired: 3, Dropped: 4,
		Backlog: codec.Backlog{Owed: 2, Oldest: codec.IDTime(1000 << codec.IDTimeShift).UTC()},
	}
	fx, five := codec.Namespace{Group: "fx", Product: "eu"}, codec.Limits{Connections: 5}
	start, alone := codec.IDTime(0).UTC(), []codec.CopyInfo{{Node: 1, Role: codec.RoleLeader}}
	for name, text := range map[string]string{
		"overview-requests": line(codec.Admin{Operation: codec.ListSubjects, After: "md.A", Match: "md.", Limit: 100}.Append(nil)) +
			line(codec.Admin{Operation: codec.ListHistory, Since: start}.Append(nil)) +
			line(codec.Admin{Operation: codec.Disconnect, Connection: 7}.Append(nil)),
		"overview-items": line(codec.Item{Connection: &codec.ConnectionInfo{
			Cursor: "fffffc1700000007", ID: 7, Name: "app", User: "desk", Namespace: fx, Peer: "192.0.2.1:50000", Protocol: "native", Transport: "tls", Since: start,
			Subscriptions: 1, ReadBytes: 90, WrittenBytes: 8000, Behind: time.Second, PriorityBytes: [codec.MaxPriority]int{4096}, OutboxLimit: 16 << 20, Pacing: true,
		}}.Append(nil)) +
			line(codec.Item{Subscription: &codec.SubscriptionInfo{
				Cursor: "0000000700000005", Connection: 7, Name: "app", User: "desk", Namespace: fx, Pattern: "md.*", Durable: "risk", Waiting: 2,
			}}.Append(nil)) +
			line(codec.Item{Subject: &codec.SubjectInfo{Subject: "md.A", Subscriptions: 1, Stored: 3}}.Append(nil)) +
			line(codec.Item{Event: &codec.Event{ID: 12, Time: start, Level: "warn", Message: "text", Fields: []codec.EventField{{Key: "user", Value: "desk"}}}}.Append(nil)) +
			line(codec.Item{Licence: &codec.LicenceInfo{Namespace: fx, Connections: 500, Expires: start}}.Append(nil)),
		"cluster": line(codec.Item{Cluster: &codec.ClusterInfo{
			ID: "9f2c", Topology: codec.Replicated, Self: 1, Nodes: []codec.NodeInfo{{ID: 1, Address: "a:7422", ClientAddress: "a:7420", State: codec.NodeUp}},
			Catalog: codec.GroupInfo{Leader: 1, Term: 2, Copies: alone}, Partitions: []codec.GroupInfo{{Leader: 1, Term: 2, Messages: 3, Bytes: 512, Copies: alone}},
		}}.Append(nil)),
		"notice": string(notice) + "\n",
		"put-durable": line(codec.Admin{
			Operation: codec.PutDurable, Durable: codec.Durable{Name: "risk", Filters: []string{"md.*", "fx.*"}, Shared: true, From: 1},
		}.Append(nil)),
		"add-user": line(codec.Admin{Operation: codec.AddUser, Password: []byte("pw"), User: codec.User{
			Name: "desk", Namespaces: []codec.Namespace{fx}, Read: codec.Rules{Allow: []string{"md.*"}, Deny: []string{"md.X"}}, Limits: five,
		}}.Append(nil)),
		"create-topic": line(codec.Admin{Operation: codec.CreateTopic, Topic: codec.Topic{
			Name: "md.*", TTL: time.Minute, Overflow: codec.OverflowBlock, Compression: codec.S2, Eviction: codec.EvictionLow, MaxDeliveries: 5, Priority: 9, QoS: new(0),
		}}.Append(nil)),
		"add-link": line(codec.Admin{Operation: codec.AddLink, Link: codec.Link{
			From: "md.*", To: "eu.*", Cost: 10, Remote: "gannet+tls://relay:pw@hub", TLS: codec.LinkTLS{CA: "PEM"},
		}}.Append(nil)),
		"items": line(codec.Item{Durable: &durable}.Append(nil)) +
			line(codec.Item{Queue: &codec.QueueInfo{Subject: "jobs", DeadLetters: 1}}.Append(nil)) +
			line(codec.Item{Store: &codec.StoreInfo{Messages: 3, Bytes: 512, LimitBytes: 1 << 20}}.Append(nil)) +
			line(codec.Item{Namespace: &codec.NamespaceInfo{Namespace: fx, Limits: five, Usage: codec.Limits{Connections: 1}}}.Append(nil)) +
			line(codec.Item{Link: &codec.LinkInfo{
				Link: codec.Link{From: "a", To: "b"}, Name: "a -> b", Owner: "desk", State: codec.LinkUp, Taken: 9, Lost: 1,
			}}.Append(nil)),
	} {
		if block := "```json " + name + "\n" + text + "```"; !strings.Contains(readProtocol(t), block) {
			t.Errorf("the document has no\n%s", block)
		}
	}
}

func TestDocumentedPrivateAddressesAreWhatTheCodecMakes(t *testing.T) {
	if block := fmt.Sprintf("```text private\n%s\n%s\n```", instance.SubscriptionKey(5).Append(nil), replyTo(65537)); !strings.Contains(readProtocol(t), block) {
		t.Errorf("the document has no\n%s", block)
	}
}

// The types are read from the source, so a new one cannot be forgotten here.
func TestEveryFrameTypeIsDocumentedWithAnExample(t *testing.T) {
	source, err := parser.ParseFile(token.NewFileSet(), "frame.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	document, types := readProtocol(t), 0
	for node := range ast.Preorder(source) {
		spec, ok := node.(*ast.ValueSpec)
		if !ok {
			continue
		}
		if name, ok := strings.CutPrefix(spec.Names[0].Name, "Type"); ok && name != "Lost" && name != "Patch" { // which are never on the wire
			types++
			for _, want := range []string{"### " + strings.ToUpper(name), "```hex " + strings.ToLower(name)} {
				if !strings.Contains(document, want+"\n") {
					t.Errorf("the document has no %q", want)
				}
			}
		}
	}
	if types == 0 {
		t.Error("frame.go declares no frame types")
	}
}

// The operations are read from the source too.
func TestEveryOperationIsDocumented(t *testing.T) {
	source, err := os.ReadFile("admin.go")
	wantError(t, err, "")
	document, operations := readProtocol(t), regexp.MustCompile(`Operation = "(.+)"`).FindAllSubmatch(source, -1)
	for _, operation := range operations {
		if row := regexp.MustCompile("(?m)^\\|[^|]*`" + string(operation[1]) + "`"); !row.MatchString(document) {
			t.Errorf("the document has no row for the operation %s", operation[1])
		}
	}
	if len(operations) == 0 {
		t.Error("admin.go declares no operations")
	}
}

func TestEveryMemberOfAStatusIsDocumented(t *testing.T) {
	document := readProtocol(t)
	for _, part := range []reflect.Type{
		reflect.TypeFor[codec.Status](), reflect.TypeFor[codec.StoreStatus](), reflect.TypeFor[codec.Drops](), reflect.TypeFor[codec.Histogram](),
	} {
		for field := range part.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !field.Anonymous && !strings.Contains(document, "`"+name+"`") {
				t.Errorf("the document does not name %q, of %v", name, part)
			}
		}
	}
}

func TestEveryErrorCodeIsDocumented(t *testing.T) {
	document := readProtocol(t)
	for code := range codec.Code(1000) {
		known := code.Error() != fmt.Sprintf("error %d", uint16(code))
		if row := fmt.Sprintf("\n| %d | %s |", uint16(code), code.Error()); known && !strings.Contains(document, row) {
			t.Errorf("the document has no row %q", row)
		}
	}
}

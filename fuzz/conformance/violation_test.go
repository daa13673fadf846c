package conformance

import (
	"bytes"
	"slices"
	"testing"

	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// violation is bytes that must end a connection, in MQTT 5 with one of some codes.
type violation struct {
	name  string
	bytes []byte
	codes []byte
}

var (
	isMalformed     = []byte{malformed}
	isProtocolError = []byte{protocolError}
	// isEither is for what the specification forbids without saying which it is.
	isEither = []byte{malformed, protocolError}
)

// notText is what no string may hold.
var notText = map[string]string{
	"bad UTF-8 [MQTT-1.5.4-1] [v3 MQTT-1.5.3-1]": "a\xff",
	"a surrogate":                             "\xed\xa0\x80",
	"an overlong encoding":                    "\xc0\xaf",
	"half a character":                        "a\xe2\x82",
	"U+0000 [MQTT-1.5.4-2] [v3 MQTT-1.5.3-2]": "a\x00b",
	"U+001F":  "a\x1f",
	"U+007F":  "a\x7f",
	"U+009F":  "a\u009f",
	"U+FDD0":  "a\ufdd0",
	"U+FFFF":  "a\uffff",
	"U+1FFFE": "a\U0001fffe",
}

func withFirstByte(first byte, packet []byte) []byte { return append([]byte{first}, packet[1:]...) }

func subscribe(f mq.Filter, properties ...mq.Property) mq.Packet {
	return mq.Packet{Type: mq.Subscribe, ID: 1, Filters: []mq.Filter{f}, Properties: properties}
}

func unsubscribe(filter string) mq.Packet {
	return mq.Packet{Type: mq.Unsubscribe, ID: 1, Filters: []mq.Filter{{Topic: filter}}}
}

// withOptions returns a SUBSCRIBE with any byte for its options.
func withOptions(v mq.Version, options byte) []byte {
	packet := subscribe(mq.Filter{Topic: "a"}).Encode(v)
	packet[len(packet)-1] = options
	return packet
}

func violations(v mq.Version) []violation {
	list := []violation{
		{"a second CONNECT [MQTT-3.1.0-2] [v3 MQTT-3.1.0-2]", clean().Encode(v), isProtocolError},
		{"packet type 0", mq.Frame(0), isEither},
		{"CONNACK", mq.Packet{Type: mq.Connack}.Encode(v), isEither},
		{"SUBACK", mq.Packet{Type: mq.Suback, ID: 1, Codes: []byte{0}}.Encode(v), isEither},
		{"UNSUBACK", mq.Packet{Type: mq.Unsuback, ID: 1}.Encode(v), isEither},
		{"PINGRESP", mq.Packet{Type: mq.Pingresp}.Encode(v), isEither},
		{"AUTH [MQTT-4.12.0-7]", mq.Packet{Type: mq.Auth}.Encode(v), isProtocolError},
		{"a length of five bytes", []byte{0x30, 0x80, 0x80, 0x80, 0x80, 1}, isMalformed},

		{"flags of PUBACK [MQTT-2.1.3-1] [v3 MQTT-2.2.2-2]", mq.Frame(0x42, []byte{0, 1}), isMalformed},
		{"flags of PUBREC", mq.Frame(0x51, []byte{0, 1}), isMalformed},
		{"flags of PUBREL [MQTT-3.6.1-1] [v3 MQTT-3.6.1-1]", mq.Frame(0x60, []byte{0, 1}), isMalformed},
		{"flags of PUBCOMP", mq.Frame(0x78, []byte{0, 1}), isMalformed},
		{"flags of SUBSCRIBE [MQTT-3.8.1-1] [v3 MQTT-3.8.1-1]", withFirstByte(0x80, withOptions(v, 0)), isMalformed},
		{"flags of UNSUBSCRIBE [MQTT-3.10.1-1] [v3 MQTT-3.10.1-1]", withFirstByte(0xA3, unsubscribe("a").Encode(v)), isMalformed},
		{"flags of PINGREQ", mq.Frame(0xC1), isMalformed},
		{"flags of DISCONNECT [MQTT-3.14.1-1] [v3 MQTT-3.14.1-1]", mq.Frame(0xE2), isMalformed},
		{"PINGREQ with a body", mq.Frame(0xC0, []byte{0}), isMalformed},
		{"half a packet ID", mq.Frame(0x40, []byte{1}), isMalformed},

		{"QoS 3 [MQTT-3.3.1-4] [v3 MQTT-3.3.1-4]", withID(1, message("a", "x", 3)).Encode(v), isMalformed},
		{"DUP at QoS 0 [MQTT-3.3.1-2] [v3 MQTT-3.3.1-2]", again(message("a", "x", 0)).Encode(v), isEither},
		{"PUBLISH with ID 0 [MQTT-2.2.1-3] [v3 MQTT-2.3.1-1]", message("a", "x", 1).Encode(v), isEither},
		{"PUBLISH without an ID", mq.Frame(0x32, mq.String("a")), isMalformed},
		{"PUBLISH with nothing", mq.Frame(0x30), isMalformed},
		{"a topic longer than its packet", mq.Frame(0x30, []byte{0, 9, 'a', 0}), isMalformed},
		{"an empty topic [MQTT-4.7.3-1] [v3 MQTT-4.7.3-1]", message("", "x", 0).Encode(v), isProtocolError},
		{"+ in a topic [MQTT-3.3.2-2] [v3 MQTT-3.3.2-2]", message("a/+", "x", 0).Encode(v), isProtocolError},
		{"# in a topic [MQTT-4.7.0-1] [v3 MQTT-4.7.1-1]", withID(1, message("a#b", "x", 1)).Encode(v), isProtocolError},

		{"SUBSCRIBE with ID 0", withID(0, subscribe(mq.Filter{Topic: "a"})).Encode(v), isEither},
		{"UNSUBSCRIBE with ID 0", withID(0, unsubscribe("a")).Encode(v), isEither},
		{"SUBSCRIBE without a filter [MQTT-3.8.3-2] [v3 MQTT-3.8.3-3]", mq.Packet{Type: mq.Subscribe, ID: 1}.Encode(v), isProtocolError},
		{"UNSUBSCRIBE without a filter [MQTT-3.10.3-2] [v3 MQTT-3.10.3-2]", mq.Packet{Type: mq.Unsubscribe, ID: 1}.Encode(v), isProtocolError},
		{"a filter without options", withFirstByte(0x82, unsubscribe("a").Encode(v)), isMalformed},
		{"a subscription at QoS 3 [v3 MQTT-3-8.3-4]", withOptions(v, 3), isProtocolError},
		{"reserved options [MQTT-3.8.3-5]", withOptions(v, 0x40), isMalformed},
	}
	// [MQTT-4.7.1-1] [MQTT-4.7.1-2] [MQTT-4.8.2-1] [MQTT-4.8.2-2] [v3 MQTT-4.7.1-2] [v3 MQTT-4.7.1-3]
	for _, filter := range []string{
		"", "a#", "#/a", "a/#/", "##", "a+", "+a", "a/++/b", "$share/", "$share/g", "$share/g/", "$share//a", "$share/+/a", "$share/g#/a", "$share/g/a#",
	} {
		list = append(list, violation{"the filter " + filter, subscribe(mq.Filter{Topic: filter}).Encode(v), isProtocolError})
	}
	for name, s := range notText {
		list = append(list,
			violation{"a topic with " + name, message(s, "x", 0).Encode(v), isMalformed},
			violation{"SUBSCRIBE with " + name, subscribe(mq.Filter{Topic: s}).Encode(v), isMalformed},
			violation{"UNSUBSCRIBE with " + name, unsubscribe(s).Encode(v), isMalformed})
	}
	if v == mq.V5 {
		return append(list, violationsOfV5()...)
	}
	return append(list,
		violation{name: "options of MQTT 5", bytes: withOptions(v, 4)},
		violation{name: "PUBACK with a reason", bytes: mq.Frame(0x40, []byte{0, 1, 0})},
		violation{name: "DISCONNECT with a reason", bytes: mq.Frame(0xE0, []byte{0})})
}

func violationsOfV5() []violation {
	with := func(properties ...mq.Property) []byte { return message("a", "x", 0, properties...).Encode(mq.V5) }
	identified := func(properties ...mq.Property) []byte {
		return subscribe(mq.Filter{Topic: "a"}, properties...).Encode(mq.V5)
	}
	list := []violation{
		{"a length with a needless byte [MQTT-1.5.5-1]", []byte{0xC0, 0x80, 0}, isMalformed},
		{"no property length [MQTT-2.2.2-1]", mq.Frame(0x30, mq.String("a")), isMalformed},
		{"properties longer than their packet", mq.Frame(0x30, mq.String("a"), []byte{9, 1, 0}), isMalformed},
		{"a property longer than the properties", mq.Frame(0x30, mq.String("a"), []byte{2, 2, 0, 0, 0, 1}), isMalformed},
		{"an unknown property", with(mq.PropertyID(0x7F).Number(0)), isMalformed},
		{"a property of another packet", with(mq.SessionExpiry.Number(1)), isMalformed},
		{"a payload format of 2", with(mq.PayloadFormat.Number(2)), isEither},
		{"a wildcard in a response topic [MQTT-3.3.2-14]", with(mq.ResponseTopic.Text("a/#")), isProtocolError},
		{"an empty response topic", with(mq.ResponseTopic.Text("")), isProtocolError},
		{"a response topic that is not text [MQTT-3.3.2-13]", with(mq.ResponseTopic.Text("\xff")), isMalformed},
		{"a content type that is not text [MQTT-3.3.2-19]", with(mq.ContentType.Text("\xff")), isMalformed},
		{"a name that is not text [MQTT-1.5.7-1]", with(mq.User("\x00", "v")), isMalformed},
		{"a value that is not text [MQTT-1.5.7-1]", with(mq.User("n", "\xff")), isMalformed},
		{"PUBLISH with a subscription identifier [MQTT-3.3.4-6]", with(mq.SubscriptionID.Number(1)), isProtocolError},
		{"alias 0 [MQTT-3.3.2-8]", with(mq.TopicAlias.Number(0)), []byte{badAlias}},
		{"alias 257 [MQTT-3.3.2-9]", with(mq.TopicAlias.Number(257)), []byte{badAlias}},
		{"an unknown alias", message("", "x", 0, mq.TopicAlias.Number(5)).Encode(mq.V5), []byte{protocolError, badAlias}},
		{"subscription identifier 0", identified(mq.SubscriptionID.Number(0)), isProtocolError},
		{"two subscription identifiers", identified(mq.SubscriptionID.Number(1), mq.SubscriptionID.Number(2)), isProtocolError},
		{"retain handling 3", withOptions(mq.V5, 0x30), isProtocolError},
		{"No Local in a share [MQTT-3.8.3-4]", subscribe(mq.Filter{Topic: "$share/g/a", NoLocal: true}).Encode(mq.V5), isProtocolError},
		{"no reason of PUBACK [MQTT-3.4.2-1]", mq.Packet{Type: mq.Puback, ID: 1, Code: 1}.Encode(mq.V5), isEither},
		{"no reason of PUBREL [MQTT-3.6.2-1]", mq.Packet{Type: mq.Pubrel, ID: 1, Code: 0x80}.Encode(mq.V5), isEither},
		{"no reason of DISCONNECT [MQTT-3.14.2-1]", mq.Packet{Type: mq.Disconnect, Code: 1}.Encode(mq.V5), isEither},
		{
			"an expiry for a session that had none",
			mq.Packet{Type: mq.Disconnect, Properties: mq.Properties{mq.SessionExpiry.Number(1)}}.Encode(mq.V5), isProtocolError,
		},
	}
	for _, p := range []mq.Property{
		mq.PayloadFormat.Number(1), mq.MessageExpiry.Number(1), mq.TopicAlias.Number(1),
		mq.ResponseTopic.Text("r"), mq.CorrelationData.Text("c"), mq.ContentType.Text("t"),
	} {
		list = append(list, violation{"twice " + p.String(), with(p, p), isProtocolError})
	}
	return list
}

// What came before a violation counts, what follows it does not, and the will is published.
// [MQTT-4.13.1-1] [MQTT-4.13.2-1] [v3 MQTT-4.8.0-1]
func TestAViolationEndsItsConnectionAndNoOther(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		bystander := b.subscriber("#", 0)
		for _, v := range violations(b.version) {
			b.run(v.name, func(t *testing.T, b *broker) {
				connect := clean()
				connect.Will = new(message("will", v.name, 0))
				c := b.connect(connect)
				c.SendBytes(slices.Concat(message("before", v.name, 0).Encode(b.version), v.bytes, message("after", v.name, 0).Encode(b.version)))
				wantDisconnect(t, c, v.codes...)
			})
			wantAnyOrder(t, bystander, message("before", v.name, 0), message("will", v.name, 0))
		}
		quiet(t, bystander)
	})
}

func badConnects(v mq.Version) []violation {
	flagged := func(flags byte, payload ...[]byte) []byte {
		head := []byte{byte(v), flags, 0, 0}
		if v == mq.V5 {
			head = append(head, 0)
		}
		return mq.Frame(0x10, mq.String("MQTT"), head, slices.Concat(payload...))
	}
	id := mq.String("victim")
	willing := func(will mq.Packet) []byte {
		return mq.Packet{Type: mq.Connect, ClientID: "victim", Will: &will}.Encode(v)
	}
	list := []violation{
		{"the reserved flag [MQTT-3.1.2-3] [v3 MQTT-3.1.2-3]", flagged(0x03, id), isMalformed},
		{"a will flag and no will [MQTT-3.1.2-9] [v3 MQTT-3.1.2-9]", flagged(0x06, id), isMalformed},
		{"a will's QoS and no will [MQTT-3.1.2-11] [v3 MQTT-3.1.2-13]", flagged(0x0A, id), isEither},
		{"a will's RETAIN and no will [MQTT-3.1.2-13] [v3 MQTT-3.1.2-15]", flagged(0x22, id), isEither},
		{"a will at QoS 3 [MQTT-3.1.2-12] [v3 MQTT-3.1.2-14]", willing(message("w", "x", 3)), isMalformed},
		{"a user name and no flag [MQTT-3.1.2-16] [v3 MQTT-3.1.2-18]", flagged(0x02, id, mq.String("u")), isMalformed},
		{"a flag and no user name [MQTT-3.1.2-17] [v3 MQTT-3.1.2-19]", flagged(0x82, id), isMalformed},
		{"a password and no flag [MQTT-3.1.2-18] [v3 MQTT-3.1.2-20]", flagged(0x82, id, mq.String("u"), mq.String("p")), isMalformed},
		{"a flag and no password [MQTT-3.1.2-19] [v3 MQTT-3.1.2-21]", flagged(0xC2, id, mq.String("u")), isMalformed},
		{"no client ID [MQTT-3.1.3-3] [v3 MQTT-3.1.3-3]", flagged(0x02), isMalformed},
		{"a client ID that is not text [MQTT-3.1.3-4] [v3 MQTT-3.1.3-4]", flagged(0x02, mq.String("\xff")), isMalformed},
		{"a will topic that is not text [MQTT-3.1.3-11] [v3 MQTT-3.1.3-10]", willing(message("\x00", "x", 0)), isMalformed},
		{"a user name that is not text [MQTT-3.1.3-12] [v3 MQTT-3.1.3-11]", flagged(0x82, id, mq.String("\xff")), isMalformed},
		{"a wildcard in a will topic", willing(message("w/#", "x", 0)), []byte{protocolError, badTopic}},
		{"an empty will topic", willing(message("", "x", 0)), []byte{protocolError, badTopic}},
	}
	if v == mq.V311 {
		return append(list, violation{name: "a password and no user name [v3 MQTT-3.1.2-22]", bytes: flagged(0x42, id, mq.String("p"))})
	}
	with := func(properties ...mq.Property) []byte { return lasting("victim", properties...).Encode(v) }
	return append(list, []violation{
		{"Receive Maximum 0", with(mq.ReceiveMaximum.Number(0)), isProtocolError},
		{"Maximum Packet Size 0", with(mq.MaximumPacketSize.Number(0)), isProtocolError},
		{"Request Response Information 2", with(mq.RequestResponseInfo.Number(2)), isProtocolError},
		{"Request Problem Information 2", with(mq.RequestProblemInfo.Number(2)), isProtocolError},
		{"two expiries", with(mq.SessionExpiry.Number(1)), isProtocolError},
		{"authentication data and no method", with(mq.AuthData.Text("x")), isProtocolError},
		{"a property of another packet", with(mq.TopicAlias.Number(1)), isMalformed},
		{"a will with an alias", willing(message("w", "x", 0, mq.TopicAlias.Number(1))), isMalformed},
		{"a will with two delays", willing(message("w", "x", 0, mq.WillDelay.Number(1), mq.WillDelay.Number(1))), isProtocolError},
	}...)
}

// [MQTT-3.1.4-1] [v3 MQTT-3.1.4-1] [v3 MQTT-3.2.2-6]
func TestABadConnectIsRefusedAndTakesNothingOver(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		victim := b.begin("victim")
		victim.Subscribe("#", 0)
		for _, v := range badConnects(b.version) {
			b.run(v.name, func(t *testing.T, b *broker) {
				c := b.dialer().Dial(t)
				c.SendBytes(v.bytes)
				wantClosed(t, c, mq.Connack, v.codes...)
			})
		}
		quiet(t, victim)
	})
}

// Packets that differ only in their payload may take a shorter way through the broker.
func TestAViolationIsFoundAmongPacketsThatAreAlike(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		watcher, c := b.subscriber("#", 0), b.client()
		good := message("a/b", "x", 0)
		run := bytes.Repeat(good.Encode(b.version), 50)
		c.SendBytes(slices.Concat(run, message("a/+", "x", 0).Encode(b.version), run))
		wantDisconnect(t, c, protocolError)
		want(t, watcher, slices.Repeat([]mq.Packet{good}, 50)...)
		quiet(t, watcher)
	})
}

func TestTheCauseOfARefusalIsLogged(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		c := b.client()
		c.Send(message("a/+", "x", 0))
		wantDisconnect(t, c, protocolError)
		b.awaitLog("wildcard")
	})
}

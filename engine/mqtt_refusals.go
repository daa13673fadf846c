package engine

import (
	"cmp"
	"errors"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
)

// reasons has MQTT's for the engine's codes. All others are unspecified.
var reasons = map[codec.Code]mqtt.Reason{
	codec.CodeMalformed:            mqtt.Malformed,
	codec.CodeProtocol:             mqtt.ProtocolError,
	codec.CodeTimeout:              mqtt.KeepaliveTimeout,
	codec.CodeShutDown:             mqtt.ShuttingDown,
	codec.CodeShuttingDown:         mqtt.ShuttingDown,
	codec.CodeReplaced:             mqtt.TakenOver,
	codec.CodeNoMajority:           mqtt.Unavailable,
	codec.CodeEjected:              mqtt.Administrative,
	codec.CodeLoginBusy:            mqtt.Busy,
	codec.CodeLogin:                mqtt.NotAuthorized,
	codec.CodeLicence:              mqtt.NotAuthorized,
	codec.CodeForbidden:            mqtt.NotAuthorized,
	codec.CodeInvalidSubject:       mqtt.BadTopic,
	codec.CodeOutOfRange:           mqtt.ImplementationSpecific,
	codec.CodeUnsupported:          mqtt.ImplementationSpecific,
	codec.CodeTooManyConnections:   mqtt.QuotaExceeded,
	codec.CodeTooManySubscriptions: mqtt.QuotaExceeded,
	codec.CodeTooSlow:              mqtt.QuotaExceeded,
	codec.CodeTooLarge:             mqtt.QuotaExceeded,
	codec.CodeBusy:                 mqtt.QuotaExceeded,
	codec.CodeStoreFull:            mqtt.QuotaExceeded,
}

// forMQTT rewords the failures whose advice is for native clients.
func forMQTT(err error) error {
	switch {
	case errors.Is(err, errNoAnonymous):
		return mqtt.Errorf(mqtt.NotAuthorized, "this broker has users; give a user name and a password")
	case errors.Is(err, errNeedsTLS):
		return mqtt.Errorf(mqtt.NotAuthorized, "this broker takes only TLS")
	}
	return err
}

// refusalOf returns what an MQTT client is told of an error.
func refusalOf(err error) *mqtt.Error {
	failure, coded := errors.AsType[*codec.Error](err)
	switch own, isOwn := errors.AsType[*mqtt.Error](err); {
	case isOwn:
		return own
	case errors.Is(err, errWrongLogin):
		return &mqtt.Error{Reason: mqtt.BadLogin, Cause: failure.Cause}
	case coded:
		return &mqtt.Error{Reason: cmp.Or(reasons[failure.Code], mqtt.Unspecified), Cause: failure.Error()}
	}
	return &mqtt.Error{Reason: mqtt.Unspecified, Cause: err.Error()}
}

// sendFailure tells the client why the connection ends, as far as its version can, and no packet is under way.
func (m *mqttConn) sendFailure(err error) {
	if m.connect != nil {
		m.send(m.AppendRefusal(m.scratch(), *refusalOf(err)))
	} else {
		m.send(m.AppendDisconnect(m.scratch(), *refusalOf(err)))
	}
}

// refuseUnanswered deals with the refusal of a message at QoS 0, and with the engine's other warnings.
// The client is disconnected only for what it can help.
func (m *mqttConn) refuseUnanswered(refusal error) {
	switch code, _ := errors.AsType[codec.Code](refusal); code {
	case codec.CodeNoListener, codec.CodeTopicDeleted, codec.CodeShuttingDown, codec.CodeDamaged:
	case codec.CodeStoreFull, codec.CodeTooLarge, codec.CodeDiskFailed, codec.CodeUnknownOutcome, codec.CodeNoMajority:
		m.logRefusal(refusal)
	default:
		m.conn.fail(refusal)
	}
}

// logRefusal leaves out a denial, which is in the log already.
func (m *mqttConn) logRefusal(refusal error) {
	if c := m.conn; !errors.Is(refusal, codec.CodeForbidden) && c.mayLog() {
		c.log().Warn("refused", "error", refusal)
	}
}

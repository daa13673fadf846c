package fuzz

import (
	"cmp"
	"fmt"

	"github.com/gannetmq/gannet/codec"
)

// audit holds what a broker sends to the rules of the protocol.
type audit struct {
	welcomed, hasOrigin, hasStored bool
	unfinished                     codec.Reassembler[struct{}]
	fatal                          *codec.Error
	more                           codec.More
	replies                        map[uint64][]byte // the parts so far, by request
}

func errorOf[T any](_ T, err error) error { return err }

func (a *audit) check(frame codec.Frame) error {
	switch t := frame.Type(); {
	case a.fatal != nil:
		return fmt.Errorf("it follows %w", a.fatal)
	case t == codec.TypeError:
		_, failure, err := codec.ParseError(frame)
		if failure.Code.Fatal() {
			a.fatal = failure
		}
		if failure.Code == 0 || failure.Cause == "" {
			return fmt.Errorf("%w lacks a code or a cause", failure)
		}
		return err
	case t == codec.TypeMore:
		return a.more.Add(frame)
	case t == codec.TypeRules:
		return errorOf(codec.ParseRules(frame, &a.more))
	case !a.welcomed:
		a.welcomed = true
		return errorOf(codec.ParseWelcome(frame))
	case t == codec.TypeOK:
		return errorOf(codec.ParseOK(frame))
	case t == codec.TypeCredit:
		return errorOf(codec.ParseCredit(frame))
	case t == codec.TypePace:
		return errorOf(codec.ParsePace(frame))
	case t == codec.TypeOrdered:
		return errorOf(codec.ParseOrdered(frame))
	case t == codec.TypeLoss:
		return errorOf(codec.ParseLoss(frame))
	case t == codec.TypeConfirm:
		return errorOf(codec.ParseConfirm(frame))
	case t == codec.TypeRefuse:
		return errorOf(codec.ParseRefuse(frame))
	case t == codec.TypeSettled:
		return errorOf(codec.ParseSettled(frame))
	case t == codec.TypeItem:
		return errorOf(codec.ParseItem(frame, &a.more))
	case t == codec.TypeNodes:
		return errorOf(codec.ParseNodes(frame))
	case t == codec.TypeChunk:
		return errorOf(codec.ParseChunk(frame))
	case t == codec.TypeEnded:
		return errorOf(codec.ParseEnded(frame))
	case t == codec.TypeReply:
		return a.checkReply(frame)
	case t == codec.TypeUnanswered:
		return errorOf(codec.ParseUnanswered(frame))
	case t == codec.TypeStored:
		a.hasStored = true
		return errorOf(codec.ParseStored(frame))
	case t == codec.TypeOrigin:
		a.hasOrigin = true
		return errorOf(codec.ParseOrigin(frame))
	case t == codec.TypeAbort:
		return errorOf(a.unfinished.Abort(frame))
	case t == codec.TypePacket:
		u, _, err := a.unfinished.Add(frame)
		if err == nil && u.Whole() {
			a.unfinished.End(u)
		}
		return err
	case t.IsMessage() && a.hasOrigin && (a.hasStored || !frame.IsPersistent()):
		return a.checkMessage(frame)
	default:
		return fmt.Errorf("a frame of type %#x has no place here", t)
	}
}

func (a *audit) checkMessage(frame codec.Frame) error {
	var e codec.Envelope
	body, err := e.Parse(frame)
	if err != nil {
		return err
	}
	if e.Split {
		_, err = a.unfinished.Begin(&e)
	} else {
		err = e.CheckBody(body)
	}
	return cmp.Or(err, e.Address.Check(), e.Check(codec.MaxPayloadBytes), codec.CheckRange("the further addresses' size", e.AlsoBytes, 0, 0))
}

func (a *audit) checkReply(frame codec.Frame) error {
	part, err := codec.ParseReply(frame)
	if err != nil {
		return err
	}
	if a.replies[part.Request] = append(a.replies[part.Request], part.Data...); part.LeftBytes > 0 {
		return nil
	}
	e, body, err := parseReply(a.replies[part.Request])
	delete(a.replies, part.Request)
	if err != nil {
		return err
	}
	if _, request, ok := codec.ParsePrivate(e.Address.Subject()); !ok || request != part.Request {
		return fmt.Errorf("the reply to request %d has the address %s", part.Request, e.Address)
	}
	return cmp.Or(e.Check(codec.MaxPayloadBytes), e.CheckBody(body))
}

// parseReply reads the joined parts of a reply.
func parseReply(joined []byte) (e codec.Envelope, body []byte, err error) {
	frame, _ := codec.Next(joined)
	if frame == nil || !frame.Type().IsMessage() {
		return e, nil, fmt.Errorf("the reply % X starts with no message", joined)
	}
	body, err = e.Parse(frame)
	body = joined[len(frame)-len(body):]
	return e, body, cmp.Or(err, e.CheckSize(codec.MaxPayloadBytes), codec.CheckRange("the size of a reply's body", len(body), e.BodyBytes, e.BodyBytes))
}

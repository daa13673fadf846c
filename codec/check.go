package codec

import "cmp"

// Check reports the first value that is not allowed. It leaves out the address,
// whose verdict a caller can cache.
func (e *Envelope) Check(maxPayloadBytes int) error {
	if e.Compression > Zstd {
		return Errorf(CodeUnsupported, "there is no compression %d", e.Compression)
	}
	return cmp.Or(
		checkSubjectIfAny(e.Reply),
		checkSubjectIfAny(e.Notify),
		e.checkOriginal(),
		e.checkMode(),
		e.Class.Check(),
		CheckRange("the TTL", e.TTL, 0, MaxTTL),
		e.CheckSize(maxPayloadBytes),
	)
}

func checkSubjectIfAny(subject []byte) error {
	if len(subject) == 0 {
		return nil
	}
	return CheckSubject(subject)
}

func (e *Envelope) checkOriginal() error {
	switch {
	case len(e.Original) == 0:
		return nil
	case e.Original.IsChannel() || e.Address.IsChannel() || len(e.Key)+len(e.Notify)+e.AlsoBytes > 0:
		return Errorf(CodeOutOfRange, "a reply, or a message that has crossed a link, has one subject, no key and no failure notice")
	}
	return e.Original.Check()
}

func (e *Envelope) checkMode() error {
	switch {
	case e.Class.Persistent() && e.Token != 0:
		return Errorf(CodeOutOfRange, "a persistent message is confirmed by its sequence number, and has no token")
	case !e.Class.Persistent() && (e.Hold || e.Retain || e.Assurance != 0 || len(e.Key)+len(e.Notify) > 0):
		return Errorf(CodeOutOfRange, "only a persistent message can have a key or an assurance, be held or retained, or ask for a failure notice")
	case e.Retain && e.Any:
		return Errorf(CodeOutOfRange, "a retained value is for all subscriptions, and cannot go to any")
	}
	return e.checkAddress(e.Address)
}

func (e *Envelope) checkAddress(address Address) error {
	switch {
	case e.Class.Persistent() && address.IsChannel():
		return Errorf(CodeUnsupported, "a channel carries no persistent messages; use a subject")
	case address.IsPrivate() && (e.Class.Persistent() || e.AlsoBytes > 0), IsPrivate(e.Notify):
		return Errorf(CodeUnsupported, "a private address takes no persistent messages, and none that have other subjects too")
	}
	return nil
}

// CheckSize reports a payload that is above the limit, as it is sent or once decompressed.
func (e *Envelope) CheckSize(maxPayloadBytes int) error {
	return CheckPayloadSize(max(e.BodyBytes-e.PayloadOffset(), e.PlainBytes), maxPayloadBytes)
}

// CheckPayloadSize returns an error that names the limit if size is above it.
func CheckPayloadSize(size, limit int) error {
	if size > limit {
		return Errorf(CodeTooLarge, "the payload has %d bytes, and must have 0 to %d", size, limit)
	}
	return nil
}

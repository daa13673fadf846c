package admin

import (
	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

type published struct {
	ID         uint64 `json:"id,omitzero,string"`
	Persistent bool   `json:"persistent"`
	Duplicate  bool   `json:"duplicate"`
	Transient  bool   `json:"transient"`
}

func (c *call) publish() error {
	if err := codec.CheckSubject(c.query.subject); err != nil { // before the body is sent, if the client waits for that
		return err
	}
	payload, err := c.body(codec.MaxPayloadBytes)
	if err != nil {
		return err
	}
	return gives(func(c *call, conn *client.Conn) (published, error) {
		answer, err := conn.PublishAsync(c.ctx, c.query.subject, payload, c.query.options...)
		if err != nil {
			return published{}, err
		}
		err = answer.Wait(c.ctx)
		return published{answer.ID(), answer.ID() != 0, answer.Duplicate(), answer.Transient()}, err
	})(c)
}

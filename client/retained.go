package client

import "context"

// Retained returns the retained values of the subjects that match a pattern. It
// must not be called from a handler, which it would wait for.
func (c *Conn) Retained(ctx context.Context, pattern string) ([]*Message, error) {
	var values []*Message
	err := c.PeekRetained(ctx, pattern, func(m *Message) error {
		values = append(values, m.Clone())
		return nil
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

// PeekRetained is Retained for more values than should be in memory at once. It
// calls handler with each.
func (c *Conn) PeekRetained(ctx context.Context, pattern string, handler Handler) error {
	return c.peek(ctx, pattern, handler, WithRetained())
}

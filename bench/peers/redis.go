package main

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"unsafe"

	"github.com/gannetmq/gannet/bench"
	"github.com/redis/go-redis/v9"
)

// A pipeline is sent when it holds this much, or when the publisher is to wait.
const (
	pipelineMessages = 1024
	pipelineBytes    = 256 << 10
)

// redisDriver pipelines PUBLISH, and reads a PubSub directly: its Go channel
// would be slower, and drops messages when it is full.
type redisDriver struct{ address string }

func (d redisDriver) Connect(ctx context.Context, events bench.Events) (bench.Conn, error) {
	const never = -1 // a retried pipeline would repeat messages
	client := redis.NewClient(&redis.Options{Addr: d.address, MaxRetries: never})
	return &redisConn{
		ctx:           ctx,
		events:        events,
		client:        client,
		pipeline:      client.Pipeline(),
		pubSub:        client.Subscribe(ctx),
		handlers:      map[string]func([]byte){},
		confirmations: map[string][]chan struct{}{},
	}, nil
}

// A redisConn dials when it is first used, so it has one socket: the pipeline's
// or the PubSub's.
type redisConn struct {
	ctx    context.Context
	events bench.Events
	client *redis.Client

	pipeline redis.Pipeliner
	batch    []byte // the payloads in the pipeline

	pubSub        *redis.PubSub
	receiving     sync.Once
	mu            sync.Mutex
	handlers      map[string]func([]byte)    // by channel or glob
	confirmations map[string][]chan struct{} // awaited, by channel or glob
}

func (c *redisConn) Publisher(subjects []string, _ bench.Class) bench.PublishFunc {
	return func(subject int, payload []byte) error {
		start := len(c.batch)
		c.batch = append(c.batch, payload...)
		c.pipeline.Publish(c.ctx, subjects[subject], c.batch[start:])
		if c.pipeline.Len() < pipelineMessages && len(c.batch) < pipelineBytes {
			return nil
		}
		return c.Send()
	}
}

func (c *redisConn) Send() error {
	_, err := c.pipeline.Exec(c.ctx)
	c.batch = c.batch[:0]
	return err
}

func (c *redisConn) Subscribe(pattern string, handler func([]byte)) (func() error, error) {
	// A glob's "*" also matches dots, which changes nothing while all of a run's
	// subjects have the same number of levels.
	name := strings.ReplaceAll(pattern, ">", "*")
	subscribe, unsubscribe := c.pubSub.Subscribe, c.pubSub.Unsubscribe
	if strings.Contains(name, "*") {
		subscribe, unsubscribe = c.pubSub.PSubscribe, c.pubSub.PUnsubscribe
	}
	confirmed := make(chan struct{})
	c.mu.Lock()
	c.handlers[name] = handler
	c.confirmations[name] = append(c.confirmations[name], confirmed)
	c.mu.Unlock()

	if err := subscribe(c.ctx, name); err != nil {
		return nil, err
	}
	c.receiving.Do(func() { go c.receive() })
	select {
	case <-confirmed:
		// The handler stays, for the messages that are still on their way.
		return func() error { return unsubscribe(c.ctx, name) }, nil
	case <-c.ctx.Done():
		return nil, context.Cause(c.ctx)
	}
}

func (c *redisConn) receive() {
	for {
		received, err := c.pubSub.Receive(c.ctx)
		if err != nil {
			c.events.Failed(err)
			return
		}
		switch received := received.(type) {
		case *redis.Message:
			c.deliver(received)
		case *redis.Subscription:
			c.confirm(received)
		}
	}
}

func (c *redisConn) deliver(m *redis.Message) {
	c.mu.Lock()
	handler := c.handlers[cmp.Or(m.Pattern, m.Channel)]
	c.mu.Unlock()
	// Handlers only read, so Redis need not be charged for a copy.
	handler(unsafe.Slice(unsafe.StringData(m.Payload), len(m.Payload)))
}

func (c *redisConn) confirm(s *redis.Subscription) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if waiting := c.confirmations[s.Channel]; len(waiting) > 0 && !strings.HasSuffix(s.Kind, "unsubscribe") {
		close(waiting[0])
		c.confirmations[s.Channel] = waiting[1:]
	}
}

func (c *redisConn) Close() error { return errors.Join(c.pubSub.Close(), c.client.Close()) }

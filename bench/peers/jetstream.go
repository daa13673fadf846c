package main

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/gannetmq/gannet/bench"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// These are how many publishes may await their confirmation. The default is
	// fastest with many. With an fsync for each, more only hold the answers back
	// until a whole measurement has passed.
	wideWindow, narrowWindow = 16_000, 256
	// replicatedWindow is the same for three replicas, which the wide one slows to a half or a third.
	replicatedWindow = 2000
	// pullBatch is how many messages a consumer asks for ahead of its handler.
	pullBatch = 4000
	// maxConsumers lifts the server's limit of 1,000 for a stream.
	maxConsumers = 100_000
	unlimited    = -1
)

// jetStreamDriver keeps a stream in files for each first level of the subjects,
// and reads it through pull consumers. Streaming goes through core NATS.
type jetStreamDriver struct {
	address string
	window  int
	// replicas is for each stream. 0 is one.
	replicas int
}

func (d jetStreamDriver) Connect(ctx context.Context, events bench.Events) (bench.Conn, error) {
	core, err := connectNATS(ctx, d.address, events)
	if err != nil {
		return nil, err
	}
	c := &jetStreamConn{natsConn: core, events: events, replicas: d.replicas}
	c.js, err = jetstream.New(core.conn,
		jetstream.WithPublishAsyncMaxPending(d.window),
		jetstream.WithPublishAsyncAckHandler(func(jetstream.JetStream, *nats.Msg, *jetstream.PubAck) { c.confirmed.Add(1) }),
		jetstream.WithPublishAsyncErrHandler(func(_ jetstream.JetStream, _ *nats.Msg, err error) { events.Failed(err) }),
	)
	if err != nil {
		return nil, errors.Join(err, core.Close())
	}
	return c, nil
}

type jetStreamConn struct {
	natsConn
	events    bench.Events
	js        jetstream.JetStream
	replicas  int
	stream    string // the last that Register made
	confirmed atomic.Uint64
}

// streamOf returns a pattern's stream, and the filter that a consumer needs. One
// that takes all of its stream is faster with none.
func streamOf(pattern string) (stream, filter string) {
	stream, rest, _ := strings.Cut(pattern, ".")
	if strings.Trim(rest, ".*>") == "" {
		return stream, ""
	}
	return stream, pattern
}

// Register makes a queue like any other durable. Work-queue retention would
// delete each message as it is acknowledged, which is slower.
func (c *jetStreamConn) Register(d bench.Durable) error {
	stream, filter := streamOf(d.Pattern)
	if stream != c.stream {
		if _, err := c.js.CreateStream(c.ctx, jetstream.StreamConfig{
			Name: stream, Subjects: []string{stream, stream + ".>"}, Storage: jetstream.FileStorage, MaxConsumers: maxConsumers,
			Replicas: c.replicas,
		}); err != nil {
			return err
		}
		c.stream = stream
	}
	_, err := c.js.CreateConsumer(c.ctx, stream, jetstream.ConsumerConfig{
		Durable: d.Name, FilterSubject: filter, InactiveThreshold: d.Expiry,
		AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: unlimited,
	})
	return err
}

func (c *jetStreamConn) Remove(d bench.Durable) error {
	stream, _ := streamOf(d.Pattern)
	return c.js.DeleteConsumer(c.ctx, stream, d.Name)
}

func (c *jetStreamConn) consumer(d bench.Durable) (jetstream.Consumer, error) {
	stream, _ := streamOf(d.Pattern)
	return c.js.Consumer(c.ctx, stream, d.Name)
}

func (c *jetStreamConn) Owed(durables ...bench.Durable) (total uint64, err error) {
	for _, d := range durables {
		consumer, err := c.consumer(d)
		if err != nil {
			return 0, err
		}
		info := consumer.CachedInfo()
		total += info.NumPending + uint64(info.NumAckPending)
	}
	return total, nil
}

func (c *jetStreamConn) Storer(subjects []string, how bench.Storing) bench.PublishFunc {
	if how == bench.Waiting {
		return func(subject int, payload []byte) error {
			_, err := c.js.Publish(c.ctx, subjects[subject], payload)
			if err == nil {
				c.confirmed.Add(1)
			}
			return err
		}
	}
	return func(subject int, payload []byte) error {
		for c.ctx.Err() == nil {
			// A stall only says that the window has been full for a while.
			if _, err := c.js.PublishAsync(subjects[subject], payload); !errors.Is(err, jetstream.ErrTooManyStalledMsgs) {
				return err
			}
		}
		return context.Cause(c.ctx)
	}
}

func (c *jetStreamConn) Confirmed() uint64 { return c.confirmed.Load() }

// Flush leaves refusals to events.Failed.
func (c *jetStreamConn) Flush() error {
	select {
	case <-c.js.PublishAsyncComplete():
	case <-c.ctx.Done():
	}
	return context.Cause(c.ctx)
}

func (c *jetStreamConn) Join(d bench.Durable, handler func([]byte)) (func() error, error) {
	consumer, err := c.consumer(d)
	if err != nil {
		return nil, err
	}
	return consume(consumer, func(m jetstream.Msg) {
		handler(m.Data())
		if err := m.Ack(); err != nil {
			c.events.Failed(err)
		}
	})
}

func (c *jetStreamConn) Replay(pattern string, handler func([]byte)) (func() error, error) {
	var config jetstream.OrderedConsumerConfig
	stream, filter := streamOf(pattern)
	if filter != "" {
		config.FilterSubjects = []string{filter}
	}
	consumer, err := c.js.OrderedConsumer(c.ctx, stream, config)
	if err != nil {
		return nil, err
	}
	return consume(consumer, func(m jetstream.Msg) { handler(m.Data()) })
}

func consume(consumer jetstream.Consumer, handler jetstream.MessageHandler) (stop func() error, err error) {
	consuming, err := consumer.Consume(handler, jetstream.PullMaxMessages(pullBatch))
	if err != nil {
		return nil, err
	}
	return func() error {
		consuming.Stop()
		return nil
	}, nil
}

package admin

import (
	"fmt"
	"net/http"
	"runtime/metrics"
	"strconv"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// exposition is Prometheus's text format. All its names, labels and texts are constants or numbers, so nothing needs escaping.
type exposition []byte

type number interface{ int | int64 | uint64 | float64 }

func (e *exposition) family(name, kind, help string) {
	*e = fmt.Appendf(*e, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

func (e *exposition) sample[T number](name, labels string, value T) {
	*e = fmt.Appendf(*e, "%s%s %v\n", name, labels, value)
}

func (e *exposition) gauge[T number](name string, value T, help string) {
	e.family(name, "gauge", help)
	e.sample(name, "", value)
}

func (e *exposition) counter[T number](name string, value T, help string) {
	e.family(name, "counter", help)
	e.sample(name, "", value)
}

func (e *exposition) histogram(name string, h *codec.Histogram, help string) {
	e.family(name, "histogram", help)
	var sum uint64
	for i, n := range h.Counts {
		bound := "+Inf"
		if i < len(h.Counts)-1 {
			bound = fmt.Sprint(float64(codec.HistogramUnit<<i) / 1e9)
		}
		sum += n
		e.sample(name+"_bucket", `{le="`+bound+`"}`, sum)
	}
	e.sample(name+"_sum", "", h.Seconds)
	e.sample(name+"_count", "", sum)
}

func (c *call) metrics() error {
	s, err := c.use(func(conn *client.Conn) (codec.Status, error) { return conn.Status(c.ctx) })
	if err != nil {
		return err
	}
	var e exposition
	e.broker(&s)
	if s.Store != nil {
		e.store(s.Store)
	}
	if s.Node != 0 {
		info, err := c.use(func(conn *client.Conn) (codec.ClusterInfo, error) { return cluster(c, conn) })
		if err != nil {
			return err
		}
		e.cluster(&info)
	}
	e.runtime()
	c.write(http.StatusOK, "text/plain; version=0.0.4; charset=utf-8", e)
	return nil
}

func (e *exposition) broker(s *codec.Status) {
	e.gauge("gannet_start_time_seconds", s.Started.Unix(), "When the broker started, in Unix time.")
	e.gauge("gannet_loops", s.Loops, "Event loops.")
	e.gauge("gannet_connections", s.Connections, "Open connections.")
	e.gauge("gannet_connections_limit", s.MaxConnections, "The most connections.")
	e.gauge("gannet_connections_jammed", s.Jammed, "Connections that have messages waiting.")
	e.gauge("gannet_connections_paced", s.Paced, "Connections that are held back.")
	e.gauge("gannet_subscriptions", s.Subscriptions, "Subscriptions of all connections.")
	e.gauge("gannet_behind_seconds", s.Behind.Seconds(), "How long the oldest message in any outbox has waited.")
	e.gauge("gannet_outbox_messages", s.Waiting, "Messages in all outboxes.")
	e.gauge("gannet_outbox_bytes", s.OutboxBytes, "Memory of all outboxes.")
	e.gauge("gannet_outbox_budget_bytes", s.BudgetBytes, "The most memory for all outboxes.")

	e.counter("gannet_published_total", s.Published, "Messages that were published.")
	e.counter("gannet_refused_total", s.Refused, "Messages that were refused.")
	e.counter("gannet_delivered_total", s.Delivered, "Messages that were delivered, once for each subscription.")
	e.counter("gannet_lost_total", s.Lost, "Messages that were published over UDP and did not arrive.")
	e.counter("gannet_read_bytes_total", s.ReadBytes, "Bytes from clients.")
	e.counter("gannet_written_bytes_total", s.WrittenBytes, "Bytes to clients.")
	e.family("gannet_dropped_total", "counter", "Messages that a subscription did not get.")
	for reason, counts := range s.Drops.Reasons() {
		for i, n := range counts {
			qos := "persistent"
			if i <= codec.MaxQoS {
				qos = strconv.Itoa(i)
			}
			e.sample("gannet_dropped_total", `{reason="`+reason+`",qos="`+qos+`"}`, n)
		}
	}
	e.histogram("gannet_delay_seconds", &s.Delay, "How long delivered messages have waited in an outbox.")
}

func (e *exposition) store(s *codec.StoreStatus) {
	failed := 0
	if s.Failure != "" {
		failed = 1
	}
	e.gauge("gannet_store_messages", s.Messages, "Stored messages.")
	e.gauge("gannet_store_bytes", s.Bytes, "The store's size.")
	e.gauge("gannet_store_limit_bytes", s.LimitBytes, "The most that the store may hold.")
	e.gauge("gannet_store_owed_bytes", s.OwedBytes, "The size of what is owed or retained.")
	e.gauge("gannet_store_queued_messages", s.Queued, "Messages in queues, and dead letters.")
	e.gauge("gannet_store_durables", s.Durables, "Durable subscriptions.")
	e.gauge("gannet_store_failed", failed, "1 while the store takes no messages.")
	e.histogram("gannet_store_fsync_seconds", &s.Fsync, "How long writes to the log have taken, each with its fsync.")
}

// runtime uses the names that Prometheus's Go client does. Reading these does not stop the world.
func (e *exposition) runtime() {
	read := func(name string) uint64 {
		samples := []metrics.Sample{{Name: name}}
		metrics.Read(samples)
		return samples[0].Value.Uint64()
	}
	e.gauge("go_goroutines", read("/sched/goroutines:goroutines"), "Goroutines.")
	e.gauge("go_memstats_heap_alloc_bytes", read("/memory/classes/heap/objects:bytes"), "Memory of the objects on the heap.")
	e.gauge("go_gc_heap_live_bytes", read("/gc/heap/live:bytes"), "Memory of the objects that the last collection found in use.")
	e.gauge("go_memstats_sys_bytes", read("/memory/classes/total:bytes"), "Memory that the runtime has mapped.")
	e.counter("go_memstats_alloc_bytes_total", read("/gc/heap/allocs:bytes"), "Bytes that were allocated on the heap.")
}

package admin_test

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// metricsOf also checks that the manual has each.
func metricsOf(t *testing.T, a *answer) map[string]*dto.MetricFamily {
	same(t, expfmt.ResponseFormat(a.Header).FormatType(), expfmt.TypeTextPlain)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(a.text))
	rig.Check(t, err)

	manual, err := os.ReadFile("../../../docs/http.md")
	rig.Check(t, err)
	for name, family := range families {
		same(t, strings.HasSuffix(name, "_total"), family.GetType().String() == "COUNTER")
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("the manual lacks %s", name)
		}
	}
	return families
}

func TestMetricsAreThoseOfTheStatus(t *testing.T) {
	rig.Alone(t, "a node's metrics have only the partitions that it leads")
	t.Parallel()
	c := start(t, engine.Config{Store: engine.StoreConfig{Dir: t.TempDir()}})
	before := c.do("GET //metrics").is(http.StatusOK)
	inbox := rig.Subscribe(t, c.connect(client.Name("private")), "private.>")
	for n := range 3 {
		c.send(fmt.Sprint("POST /publish?subject=private.", n), "x").is(http.StatusOK)
	}
	c.send("POST /publish?subject=stored&hold=true", "x").is(http.StatusOK)
	inbox.Await(3)

	after := c.do("GET //metrics").is(http.StatusOK)
	same(t, strings.Count(after.text, "\n"), strings.Count(before.text, "\n"))
	same(t, strings.Contains(after.text, "private"), false)
	families := metricsOf(t, after)
	for name, want := range map[string]float64{
		"gannet_published_total": 4, "gannet_delivered_total": 3, "gannet_connections": 1, "gannet_subscriptions": 1, "gannet_store_messages": 1, "gannet_store_failed": 0,
	} {
		m := families[name].Metric[0]
		same(t, fmt.Sprint(name, " ", m.GetCounter().GetValue()+m.GetGauge().GetValue()), fmt.Sprint(name, " ", want))
	}
	same(t, len(families["gannet_dropped_total"].Metric), 6*5)
	delay := families["gannet_delay_seconds"].Metric[0].Histogram
	first, last := delay.Bucket[0], delay.Bucket[len(delay.Bucket)-1]
	same(t, []float64{first.GetUpperBound(), last.GetUpperBound()}, []float64{50e-6, math.Inf(1)})
	same(t, []uint64{last.GetCumulativeCount(), delay.GetSampleCount()}, []uint64{3, 3})
	same(t, families["gannet_store_fsync_seconds"].Metric[0].Histogram.GetSampleCount() > 0, true)
}

func TestProfiles(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	same(t, strings.Contains(c.do("GET //debug/pprof/goroutine?debug=1").is(http.StatusOK).text, "admin.Serve"), true)
	const gzipMagic = "\x1f\x8b"
	for _, name := range []string{"heap", "profile?seconds=1"} {
		same(t, c.do("GET //debug/pprof/" + name).is(http.StatusOK).text[:2], gzipMagic)
	}
}

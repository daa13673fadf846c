package main

import (
	"math"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
)

// A metric names something measured, with its unit, as the tables show it.
type metric string

const (
	deliveries       metric = "million deliveries/s"
	deliveriesPerCPU metric = "million per broker CPU-second"
	megabytes        metric = "MB/s"
	churnRate        metric = "subscriptions replaced/s"
	latencyP50       metric = "p50, µs"
	latencyP99       metric = "p99, µs"
	latenessP99      metric = "of which before the publish call, p99, µs"
	urgentP50        metric = "urgent p50, ms"
	urgentP99        metric = "urgent p99, ms"
	urgentLost       metric = "urgent messages lost"
	readerRate       metric = "reader's MB/s"
	dropped          metric = "reported dropped"
	disconnections   metric = "disconnections"
	resident         metric = "resident MB"
	residentEach     metric = "resident KB added per subscriber"
	commandRate      metric = "million lines/s"
	libraryRate      metric = "the library, million messages/s"
	shareOfLibrary   metric = "share of the library's rate"

	openRate    metric = "the same without login and rules"
	percentLost metric = "reported lost, %"

	replyRate     metric = "replies/s"
	repliesPerCPU metric = "replies per broker CPU-second"
	publishRate   metric = "million publishes/s"
	cpuPerPublish metric = "broker CPU per publish, ns"
	unlinkedRate  metric = "the same at one broker, without a link"
	bareRate      metric = "the same without topics and links"
	shareOfRate   metric = "share of that rate"
	sharePerCPU   metric = "share of its messages per broker CPU-second"

	unwatchedRate metric = "the same with --http off"
	requestRate   metric = "requests/s"

	brokerBusy        metric = "broker's CPU, % of its core"
	loadBusy          metric = "load's CPU, % of its core"
	lostDeliveries    metric = "deliveries lost"
	unreported        metric = "lost without a report"
	heapEach          metric = "live heap per subscriber, KiB"
	firstRetainedTime metric = "the first subscriber, ms"
	retainedTime      metric = "later ones, ms"

	failoverTime     metric = "until the next confirmation, ms"
	elections        metric = "elections"
	idleCPU          metric = "each node's CPU, % of a core"
	idleResident     metric = "each node's resident MB"
	idleTraffic      metric = "each node sends, with TCP/IP headers, KB/s"
	timeEach         metric = "one at a time, µs each"
	cpuEach          metric = "all nodes' CPU, µs each"
	residentOwn      metric = "resident B each, at its node"
	residentOther    metric = "resident B each, at another node"
	transferred      metric = "MB moved"
	transferDuration metric = "from its start until all has settled, s"

	confirmedRate   metric = "confirmed/s"
	ackedRate       metric = "acknowledged/s"
	messagesPerCPU  metric = "messages per broker CPU-second"
	fsyncTime       metric = "fsync, µs"
	diskBound       metric = "the disk's bound, messages/s"
	shareOfBound    metric = "share of that bound"
	floodRate       metric = "meanwhile confirmed/s"
	replayRate      metric = "meanwhile replayed/s"
	allocations     metric = "broker's allocations per message"
	allocatedBytes  metric = "bytes allocated per message"
	storedMessages  metric = "messages stored"
	storeSize       metric = "MB on disk"
	memoryFilled    metric = "resident B per message, filled"
	memoryRestarted metric = "resident B per message, restarted"
	restartTime     metric = "restart to first message, ms"
	rareTime        metric = "draining a rare subject, ms"
	rareRead        metric = "MB read from disk for that"
	rareShare       metric = "share of the store read"
)

// figures are what one broker scored in one scenario.
type figures map[metric]float64

// medians reduces rounds to one set of figures. The first has every metric, and others may lack some.
func medians(rounds []figures) figures {
	result := figures{}
	for m := range rounds[0] {
		var values []float64
		for _, round := range rounds {
			if value, measured := round[m]; measured {
				values = append(values, value)
			}
		}
		slices.Sort(values)
		result[m] = (values[(len(values)-1)/2] + values[len(values)/2]) / 2
		if slices.Contains([]metric{urgentLost, percentLost, lostDeliveries, unreported, disconnections, elections}, m) {
			// These must never happen, so a good round does not outvote a bad one.
			result[m] = slices.Max(values)
		}
	}
	return result
}

// number shows three significant digits, or else the whole number.
func number(value float64) string {
	if value == math.Trunc(value) || math.Abs(value) >= 100 {
		return humanize.Comma(int64(math.Round(value)))
	}
	decimals := 2 - int(math.Floor(math.Log10(math.Abs(value))))
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

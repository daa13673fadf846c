// Package bench is a load generator for message brokers.
//
// [Run] drives a [Scenario] through a [Driver], checks that every message
// arrived in order or was reported lost, and returns a [Result]:
//
//	scenario := bench.DefaultScenario()
//	scenario.Subscribers = 10
//	result, err := bench.Run(ctx, bench.Gannet{URL: "localhost:7420"}, scenario, nil)
//	if err != nil {
//		return err
//	}
//	return result.WriteTable(os.Stdout)
//
// With [Scenario.Persistent] the messages are stored, and read by durable
// subscriptions that acknowledge them. With [Scenario.Requests] each is answered.
// A [Linked] driver has publishers and subscribers at different brokers.
//
// The generator must not be what a benchmark measures, even when it shares one
// core with every client. So most messages cost it a store to number them and a
// comparison to check them. Everything dearer (the clock, the histogram, telling
// the publisher how far a subscriber has read) happens only for the few messages
// that carry a time stamp, and whatever waits, blocks rather than spins.
package bench

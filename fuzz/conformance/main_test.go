package conformance

import (
	"flag"
	"log"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// MQTT counts time in seconds, so many tests do little but wait.
	if err := flag.Set("test.parallel", "12"); err != nil {
		log.Fatal(err)
	}
	// gnet starts a goroutine pool when it is imported.
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

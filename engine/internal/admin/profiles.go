package admin

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"runtime/pprof"
	"runtime/trace"
	"time"

	"github.com/gannetmq/gannet/codec"
)

const (
	profilePrefix = "/debug/pprof/"
	binary        = "application/octet-stream"
)

// profileRoutes stand in for net/http/pprof. Importing that would put the profiles on
// http.DefaultServeMux, without a login, in every program that embeds the engine.
func profileRoutes() []route {
	all := []route{
		on("GET "+profilePrefix+"profile seconds?", administrators, records(pprof.StartCPUProfile, pprof.StopCPUProfile)),
		on("GET "+profilePrefix+"trace seconds?", administrators, records(trace.Start, trace.Stop)),
	}
	for _, p := range pprof.Profiles() {
		all = append(all, on("GET "+profilePrefix+p.Name()+" debug?", administrators, snapshots(p)))
	}
	var index []byte
	for _, r := range all {
		index = fmt.Appendln(index, r.path)
	}
	return append(all, on("GET "+profilePrefix, administrators, func(c *call) error {
		c.write(http.StatusOK, plainText, index)
		return nil
	}))
}

func snapshots(p *pprof.Profile) handler {
	return func(c *call) error {
		var out bytes.Buffer
		if err := p.WriteTo(&out, c.query.detail); err != nil {
			return err
		}
		contentType := binary
		if c.query.detail > 0 {
			contentType = plainText
		}
		c.write(http.StatusOK, contentType, out.Bytes())
		return nil
	}
}

func records(start func(io.Writer) error, stop func()) handler {
	return func(c *call) error {
		if err := start(c.stream(binary, answerTime)); err != nil {
			return codec.Errorf(codec.CodeInUse, "%v", err)
		}
		defer stop()
		select {
		case <-time.After(time.Duration(c.query.seconds) * time.Second):
		case <-c.r.Context().Done():
		}
		return nil
	}
}

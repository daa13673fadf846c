package admin

import (
	"net/http"
	"strconv"
	"time"
)

func (c *call) backup() error {
	conn, err := c.connect()
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	begun := false
	err = conn.Backup(c.r.Context(), c.stream("application/x-tar", answerTime), func(_, totalBytes int64) {
		if !begun {
			begun = true
			c.w.Header().Set("Content-Length", strconv.FormatInt(totalBytes, 10))
			c.w.Header().Set("Content-Disposition", `attachment; filename="gannet-`+time.Now().UTC().Format("20060102-150405")+`.tar"`)
		}
	})
	if err != nil && begun {
		c.server.config.Logger.Warn("a backup over HTTP has broken off", "user", c.login.User(), "error", err)
		panic(http.ErrAbortHandler) // so that the reader knows
	}
	return err
}

package client_test

import (
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestABackupWhosePartHasTheWrongSizeFails(t *testing.T) {
	t.Parallel()
	for _, size := range []int{0, 99, 101, codec.BackupPartBytes + 1} {
		m, done := rig.NewMock(t, client.NoReconnect()), make(chan error, 1)
		ctx := rig.Context(t)
		go func() { done <- m.Client.Backup(ctx, io.Discard, nil) }()
		token := codec.DocumentToken(m.Await(codec.TypeAdmin))
		m.Send(codec.OK{Token: token}.Append(codec.Item{Token: token, Backup: &codec.BackupInfo{Bytes: 100}}.Append(nil)))
		token = codec.DocumentToken(m.Await(codec.TypeAdmin))
		_, _ = m.Write(slices.Concat(codec.Chunk{Token: token, Data: make([]byte, size)}.Append(nil), codec.OK{Token: token}.Append(nil))) // the client may hang up
		if err := <-done; !errors.Is(err, codec.CodeProtocol) {
			t.Errorf("%d bytes: got %v", size, err)
		}
	}
}

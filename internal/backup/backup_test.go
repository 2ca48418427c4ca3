package backup_test

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/events"
	"mirapi/internal/backup"
	"mirapi/internal/broker"
	"mirapi/internal/broker/brokertest"
	"mirapi/internal/datadir"
	"mirapi/internal/seal"
)

var (
	secret = seal.NewSecret()
	quiet  = slog.New(slog.DiscardHandler)
)

// withJobs returns a broker whose job stream has that many messages of random bytes.
func withJobs(t *testing.T, count, size int) (*broker.Broker, jetstream.Stream) {
	t.Helper()
	b := brokertest.New(t)
	stream, err := b.Stream(t.Context(), events.JobConfig())
	require.NoError(t, err)
	for data := make([]byte, size); count > 0; count-- {
		rand.Read(data)
		_, err := b.JS.Publish(t.Context(), events.JobFrameSubject, data)
		require.NoError(t, err)
	}
	return b, stream
}

func write(t *testing.T, b *broker.Broker) []byte {
	t.Helper()
	var file bytes.Buffer
	require.NoError(t, backup.Write(t.Context(), b, secret, &file))
	return file.Bytes()
}

func open(file []byte) (*backup.Archive, error) {
	return backup.Open(bytes.NewReader(file), int64(len(file)))
}

func TestARestoredStreamHasTheSameSequences(t *testing.T) {
	t.Parallel()
	b, stream := withJobs(t, 5, 200<<10)
	require.NoError(t, stream.Purge(t.Context(), jetstream.WithPurgeSequence(3)))
	for _, other := range []jetstream.StreamConfig{{Name: "ORDERS"}, {Name: "MIRAPI_CALLS", Storage: jetstream.MemoryStorage}} {
		_, err := b.Stream(t.Context(), other)
		require.NoError(t, err)
	}
	archive, err := open(write(t, b))
	require.NoError(t, err)
	assert.Len(t, archive.Streams, 1)
	assert.NoError(t, archive.CheckSecret(secret))
	assert.ErrorIs(t, archive.CheckSecret(seal.NewSecret()), backup.ErrWrongSecret)

	dir := datadir.Dir(t.TempDir())
	require.NoError(t, archive.IntoDirectory(t.Context(), dir, quiet, keepUnchanged))
	require.ErrorContains(t, archive.IntoDirectory(t.Context(), dir, quiet, keepUnchanged), "is not empty")
	restored := brokertest.In(t, string(dir))
	require.ErrorContains(t, archive.IntoCluster(t.Context(), restored, keepUnchanged), "is not empty")
	copied, err := restored.JS.Stream(t.Context(), events.JobStream)
	require.NoError(t, err)
	assert.EqualValues(t, 3, copied.CachedInfo().State.FirstSeq)
	for seq := uint64(3); seq <= 5; seq++ {
		want, err := stream.GetMsg(t.Context(), seq)
		require.NoError(t, err)
		got, err := copied.GetMsg(t.Context(), seq)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(want.Data, got.Data))
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestATrimDuringTheBackupLosesNoJob(t *testing.T) {
	t.Parallel()
	const count = 40 // of 1 MB each, which is more than the server sends ahead
	b, stream := withJobs(t, count, 1e6)
	var file bytes.Buffer
	require.NoError(t, backup.Write(t.Context(), b, secret, writerFunc(func(p []byte) (int, error) {
		if file.Len() == 0 {
			_, err := b.JS.Publish(t.Context(), events.JobFrameSubject, []byte("the survivors"))
			require.NoError(t, err)
			require.NoError(t, stream.Purge(t.Context(), jetstream.WithPurgeSequence(count+1)))
		}
		return file.Write(p)
	})))
	archive, err := open(file.Bytes())
	require.NoError(t, err)
	assert.EqualValues(t, 1, archive.Streams[0].Messages)
	assert.EqualValues(t, count+1, archive.Streams[0].State.LastSeq)
}

func zipOf(t *testing.T, manifest string) []byte {
	t.Helper()
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	entry, err := archive.Create("manifest.json")
	require.NoError(t, err)
	_, err = io.WriteString(entry, manifest)
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	return file.Bytes()
}

func TestFilesThatAreRefused(t *testing.T) {
	t.Parallel()
	b, _ := withJobs(t, 2, 10<<10)
	good := write(t, b)
	flipped := bytes.Clone(good)
	flipped[len(flipped)/2] ^= 1

	var unfinished bytes.Buffer
	stopped, stop := context.WithCancel(t.Context())
	stop()
	require.Error(t, backup.Write(stopped, b, secret, &unfinished))

	for want, file := range map[string][]byte{
		"cut short":                          good[:len(good)-1],
		"not a backup":                       nil,
		"damaged, in the stream MIRAPI_JOBS": flipped,
		"could not finish":                   unfinished.Bytes(),
		"lists no stream":                    zipOf(t, `{"name":"something else"}`),
		"use a newer mirapi":                 zipOf(t, fmt.Sprintf(`{"streams":"elsewhere","format":%d}`, events.FormatVersion+1)),
	} {
		_, err := open(file)
		assert.ErrorContains(t, err, want)
	}
}

func TestARestoreThatFailsLeavesNothing(t *testing.T) {
	t.Parallel()
	b, _ := withJobs(t, 2, 100)
	_, err := b.Stream(t.Context(), events.ChangeConfig())
	require.NoError(t, err)
	archive, err := open(write(t, b))
	require.NoError(t, err)
	archive.Streams[1].Entry = "missing"

	dir := datadir.Dir(t.TempDir())
	require.Error(t, archive.IntoDirectory(t.Context(), dir, quiet, keepUnchanged))
	assert.False(t, dir.HasStreams())
	cluster := brokertest.New(t)
	require.Error(t, archive.IntoCluster(t.Context(), cluster, keepUnchanged))
	_, err = cluster.JS.Stream(t.Context(), events.JobStream)
	assert.ErrorIs(t, err, jetstream.ErrStreamNotFound)
}

func keepUnchanged(context.Context, *broker.Broker) error { return nil }

package backup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"mirapi/events"
	"mirapi/internal/broker"
	"mirapi/internal/datadir"
)

// Finisher changes the restored streams before any gateway can use them. Its error undoes the restore.
type Finisher func(context.Context, *broker.Broker) error

// IntoDirectory restores into a data directory that holds no data. The streams appear there whole or not at all.
func (a *Archive) IntoDirectory(ctx context.Context, dir datadir.Dir, log *slog.Logger, finish Finisher) error {
	if dir.HasStreams() {
		return fmt.Errorf("the data directory %s is not empty: restore into a new one", dir)
	}
	unlock, err := dir.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	staging := filepath.Join(string(dir), "restoring")
	if err := os.RemoveAll(staging); err != nil { // what a restore that was killed has left
		return err
	}
	defer os.RemoveAll(staging)
	b, err := broker.Embed(staging, log)
	if err != nil {
		return err
	}
	err = a.into(ctx, b, finish)
	b.Close()
	if err != nil {
		return err
	}
	return os.Rename(filepath.Join(staging, server.JetStreamStoreDir), filepath.Join(string(dir), server.JetStreamStoreDir))
}

// IntoCluster restores into NATS servers that hold none of mirapi's streams. If it fails, it removes what it made.
func (a *Archive) IntoCluster(ctx context.Context, b *broker.Broker, finish Finisher) error {
	starting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := b.AwaitJetStream(starting); err != nil {
		return err
	}
	existing, err := ownStreams(ctx, b)
	if err != nil {
		return err
	}
	if len(existing) > 0 {
		return fmt.Errorf("NATS is not empty: it has the stream %s. Restore before any node starts, or stop the nodes "+
			"and delete the streams and buckets named MIRAPI_*", existing[0].Name)
	}
	if err = a.into(ctx, b, finish); err == nil {
		return nil
	}
	for _, stream := range a.Streams {
		if left := b.JS.DeleteStream(context.WithoutCancel(ctx), stream.Config.Name); left != nil && !errors.Is(left, jetstream.ErrStreamNotFound) {
			return fmt.Errorf("%w; and part of the backup is left in NATS: %w", err, left)
		}
	}
	return err
}

func (a *Archive) into(ctx context.Context, b *broker.Broker, finish Finisher) error {
	for _, stream := range a.Streams {
		if err := a.restoreStream(ctx, b, stream); err != nil {
			return fmt.Errorf("restore the stream %s: %w", stream.Config.Name, err)
		}
	}
	return finish(ctx, b)
}

func (a *Archive) restoreStream(ctx context.Context, b *broker.Broker, stream Stream) error {
	// A stream's persist mode cannot be changed later, so it must be the one that the gateway will ask for here.
	stream.Config.Replicas, stream.Config.PersistMode = b.Replicas, jetstream.DefaultPersistMode
	for _, unsynced := range []jetstream.StreamConfig{events.JournalConfig(), events.IndexConfig(), events.DigestConfig()} {
		if stream.Config.Name == unsynced.Name && b.Replicas == 1 {
			stream.Config.PersistMode = unsynced.PersistMode
		}
	}
	entry, err := a.files.Open(stream.Entry)
	if err != nil {
		return err
	}
	defer entry.Close()
	state, err := restore(ctx, b.Conn, stream, entry)
	if err != nil {
		return err
	}
	if expires := stream.Config.MaxAge > 0; state == nil || state.LastSeq != stream.State.LastSeq || !expires && state.Msgs != stream.Messages {
		return errors.New("NATS did not store all of it")
	}
	return nil
}

package localstate

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"mirapi/internal/seal"
)

const (
	scanPrefetchCount = 256
	scanTimeout       = 30 * time.Second
)

// storedFrame is a frame as it was read from the stream.
type storedFrame struct {
	records []*record
	// token is the last of the subject.
	token string
	seq   uint64
	bytes int
}

// scan visits the frames from the sequence firstSeq on whose subject ends in token, or in any for "*", oldest first.
// It stops when visit returns false.
func (l *ledger) scan(ctx context.Context, token string, firstSeq uint64, visit func(storedFrame) bool) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("read the stream %s: %w", LedgerStream, err)
		}
	}()
	consumer, err := l.stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{framePrefix + token}, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: firstSeq,
		InactiveThreshold: scanTimeout, MaxResetAttempts: 1,
	})
	if err != nil || consumer.CachedInfo().NumPending == 0 {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(scanPrefetchCount))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for {
		msg, err := messages.Next(jetstream.NextMaxWait(scanTimeout))
		if err != nil {
			return err
		}
		metadata, err := msg.Metadata()
		if err != nil {
			return err
		}
		f, err := seal.OpenValue[frame](l.box, msg.Data(), nil)
		if err != nil {
			return err
		}
		stored := storedFrame{records: f.Records, token: strings.TrimPrefix(msg.Subject(), framePrefix), seq: metadata.Sequence.Stream, bytes: len(msg.Data())}
		if !visit(stored) || metadata.NumPending == 0 {
			return nil
		}
	}
}

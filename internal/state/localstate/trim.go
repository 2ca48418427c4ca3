package localstate

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// trim purges the slots that have passed, and each tenant's messages before its cutoff.
func (l *ledger) trim(ctx context.Context, now time.Time, cutoffs []cutoff) error {
	info, err := l.broker.StreamInfo(ctx, LedgerStream, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return fmt.Errorf("list the stream %s: %w", LedgerStream, err)
	}
	for subject := range info.State.Subjects {
		until, err := strconv.ParseInt(subject[strings.LastIndexByte(subject, '.')+1:], 10, 64)
		if err != nil || until > now.Unix() {
			continue
		}
		if err := l.stream.Purge(ctx, jetstream.WithPurgeSubject(subject)); err != nil {
			return fmt.Errorf("trim the stream %s: %w", LedgerStream, err)
		}
	}
	for _, next := range cutoffs {
		if next == l.purged[next.tenant] {
			continue
		}
		token := l.tenantToken(next.tenant)
		for subject, sequence := range map[string]uint64{framePrefix + token: next.firstFrame, partPrefix + token: next.firstPart} {
			if sequence == 0 || info.State.Subjects[subject] == 0 { // to JetStream, sequence 0 means all
				continue
			}
			if err := l.stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(sequence)); err != nil {
				return fmt.Errorf("evict from the stream %s: %w", LedgerStream, err)
			}
		}
		l.purged[next.tenant] = next
	}
	if info, err = l.broker.StreamInfo(ctx, LedgerStream); err != nil {
		return fmt.Errorf("measure the stream %s: %w", LedgerStream, err)
	}
	l.bytes.Store(int64(info.State.Bytes))
	return nil
}

package localstate

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// stagedRecord is a record and its frame on the staging subject.
type stagedRecord struct {
	*record
	frame uint64
}

// promote moves the staged records that are still current to their tenants' subjects, where one purge can evict a
// tenant's oldest. Written there directly, each tenant in a batch would cost a sync: 20 busy tenants ran at a third of
// the rate of one.
func (s *Store) promote(ctx context.Context) error {
	l := s.ledger
	// These were moved a sweep ago, so no request is still reading them.
	if l.stagingPurged < l.promoted {
		if err := l.stream.Purge(ctx, jetstream.WithPurgeSubject(framePrefix+stagingToken), jetstream.WithPurgeSequence(l.promoted+1)); err != nil {
			return fmt.Errorf("purge staged records from the stream %s: %w", LedgerStream, err)
		}
		l.stagingPurged = l.promoted
	}
	last := l.lastStaged.Load()
	if last == l.promoted {
		return nil
	}
	type batch struct {
		records []stagedRecord
		bytes   int64
	}
	batchesByTenant := map[string]batch{}
	var writeErr error
	var lastRead uint64
	scanErr := l.scan(ctx, stagingToken, l.promoted+1, func(f storedFrame) bool {
		for _, r := range f.records {
			staged := stagedRecord{r, f.seq}
			if !s.isCurrent(staged) {
				continue
			}
			b := batchesByTenant[r.Tenant]
			b.records, b.bytes = append(b.records, staged), b.bytes+recordOverhead+int64(len(r.Sealed))+r.PartBytes
			if b.bytes >= maxSegmentBytes {
				if writeErr, b = s.writePromoted(r.Tenant, b.records), (batch{}); writeErr != nil {
					return false
				}
			}
			batchesByTenant[r.Tenant] = b
		}
		lastRead = f.seq
		return lastRead < last
	})
	if err := errors.Join(scanErr, writeErr); err != nil {
		return err
	}
	if lastRead < last { // the next sweep would purge what was not read
		return fmt.Errorf("the staged records of the stream %s end at sequence %d, before %d", LedgerStream, lastRead, last)
	}
	for tenant, b := range batchesByTenant {
		if err := s.writePromoted(tenant, b.records); err != nil {
			return err
		}
	}
	l.promoted = last
	return nil
}

// isCurrent reports whether no later record of the key has been written.
func (s *Store) isCurrent(staged stagedRecord) bool {
	sh := s.shard(staged.Key)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	m, found := sh.markers[staged.Key]
	if staged.Kind == kindFree {
		return !found
	}
	return found && m.frame == staged.frame
}

func (s *Store) writePromoted(tenant string, staged []stagedRecord) error {
	l := s.ledger
	l.writing.Lock()
	defer l.writing.Unlock()
	var records []*record
	for _, candidate := range staged {
		if s.isCurrent(candidate) { // a copy after a later record would replace it at the next start
			records = append(records, candidate.record)
		}
	}
	if len(records) == 0 {
		return nil
	}
	token := l.tenantToken(tenant)
	seq, frameBytes, err := l.publishFrame(token, records)
	if err != nil {
		return fmt.Errorf("move staged records in the stream %s: %w", LedgerStream, err)
	}
	l.applyFrame(token, records, seq, frameBytes)
	return nil
}

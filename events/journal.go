package events

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// The journal's stream and subjects.
const (
	JournalStream = "MIRAPI_JOURNAL"
	// FrameSubject carries each Frame. FrameSubjects also matches those that were stored under another.
	FrameSubject  = "mirapi.journal.frames"
	FrameSubjects = "mirapi.journal.*"
	// FrameTermsSubject carries FrameTerms, which no stream stores.
	FrameTermsSubject = "mirapi.terms"
	// IndexStream holds the journal's index: each IndexSegment follows its IndexShards.
	IndexStream         = "MIRAPI_JOURNAL_INDEX"
	IndexSegmentSubject = "mirapi.index.segments"
	IndexShardSubject   = "mirapi.index.shards"
	// DigestStream carries summaries of the journal, for readers that cannot afford to decode every event.
	// It is a stream of its own because NATS keeps a block that has been read in memory for ten seconds.
	DigestStream = "MIRAPI_DIGESTS"
	// HostOutcomesSubject carries HostOutcomes.
	HostOutcomesSubject = "mirapi.digest.hosts"
	// CircuitBucket is the key-value bucket of Circuit entries.
	CircuitBucket = "MIRAPI_CIRCUITS"
)

// JournalConfig describes the journal's stream: 7 days or 2 GiB, and then the oldest events go.
func JournalConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        JournalStream,
		Description: "What happened to each request",
		Subjects:    []string{FrameSubjects},
		MaxAge:      7 * 24 * time.Hour,
		MaxBytes:    2 << 30,
		AllowDirect: true,
		// Waiting calls must not wait for the disk.
		PersistMode: jetstream.AsyncPersistMode,
	}
}

// IndexConfig describes the index's stream. A segment is written after its frames, so it outlasts them.
func IndexConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        IndexStream,
		Description: "Where to look in the journal",
		Subjects:    []string{IndexSegmentSubject, IndexShardSubject},
		MaxAge:      JournalConfig().MaxAge,
		MaxBytes:    256 << 20,
		AllowDirect: true,
		PersistMode: jetstream.AsyncPersistMode,
	}
}

// DigestConfig describes the digests' stream. The breaker reads back a minute, and the console an hour.
func DigestConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        DigestStream,
		Description: "Summaries of the journal",
		Subjects:    []string{"mirapi.digest.>"},
		MaxAge:      2 * time.Hour,
		MaxBytes:    256 << 20,
		PersistMode: jetstream.AsyncPersistMode,
	}
}

// At returns when the event happened.
func (e *Event) At() time.Time { return time.Unix(0, e.GetAtUnixNano()) }

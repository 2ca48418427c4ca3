package localstate

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"mirapi/internal/broker"
	"mirapi/internal/gather"
	"mirapi/internal/seal"
	"mirapi/internal/state"
)

const (
	// LedgerStream holds what keyed claims leave. A gateway on Redis empties it at its start.
	LedgerStream  = "MIRAPI_REPLIES"
	ledgerPurpose = "kept reply"
	// A subject ends in the slot after which its messages can go. One purge then removes them all, where a time
	// to live on each message would cost a sync for each. Evictable records start on the staging subject, and
	// then move to one that ends in a hash of their tenant.
	stagingToken      = "staged"
	tenantTokenPrefix = "t"
	framePrefix       = "mirapi.replies.frames."
	partPrefix        = "mirapi.replies.parts."
	slotSpan          = 15 * time.Second

	// maxFrame is small because a replay reads a whole frame. maxPart is just under NATS's max_payload.
	maxFrame = 256 << 10
	maxPart  = 1000 << 10
	// maxLedger is the disk for replies that cannot be evicted. Beyond it keys are still recorded, but without their replies.
	maxLedger = 2 << 30
	// writeTimeout is how long a caller's reply waits for the disk. On a full one JetStream does not answer at all.
	writeTimeout = 5 * time.Second
)

// errRecordLost means that reading the record again will not succeed.
var errRecordLost = errors.New("idempotency record was not stored")

// slot is a time in Unix seconds.
type slot int64

func slotAfter(unixNano int64) slot {
	return slot(time.Unix(0, unixNano).Truncate(slotSpan).Add(slotSpan).Unix())
}

func (s slot) token() string { return strconv.FormatInt(int64(s), 10) }

type kind uint8

const (
	kindFree kind = iota
	kindShared
	kindSharedOnce
	kindUnsettled
)

// record is what one holder left. A key's last record counts.
type record struct {
	Key     shortDigest `cbor:"1,keyasint"`
	Content shortDigest `cbor:"2,keyasint"`
	Until   int64       `cbor:"3,keyasint"`
	Kind    kind        `cbor:"4,keyasint"`
	// Sealed is a state.Kept. One too large for a frame is in the messages that Parts names instead.
	Sealed    []byte   `cbor:"5,keyasint,omitempty"`
	Parts     []uint64 `cbor:"6,keyasint,omitempty"`
	PartBytes int64    `cbor:"7,keyasint,omitempty"`
	// Tenant and EvictableAt are set for an evictable record.
	Tenant      string `cbor:"8,keyasint,omitempty"`
	EvictableAt int64  `cbor:"9,keyasint,omitempty"`
}

// frame is the records that share one message, and so one sync.
type frame struct {
	Records []*record `cbor:"1,keyasint"`
}

// entry is a record on its way to disk. err is set when written is closed.
type entry struct {
	record *record
	// token is the last of the subject.
	token   string
	written chan struct{}
	err     error
}

// ledger keeps records in JetStream.
type ledger struct {
	broker    *broker.Broker
	stream    jetstream.Stream
	box       *seal.Box
	bytes     atomic.Int64
	maxBytes  int64
	entries   gather.Queue[*entry]
	retention *retention
	// writing is held from a frame's publication until onWritten has seen its records, so that markers follow the
	// stream's order. onWritten gets frame 0 for a record that could not be stored.
	writing   sync.Mutex
	onWritten func(r *record, frame uint64, log logID)
	// lastStaged is the last frame on the staging subject. Only the sweep uses the other two: frames up to promoted
	// have been moved, and those up to stagingPurged removed.
	lastStaged              atomic.Uint64
	promoted, stagingPurged uint64
	// purged is the cutoff up to which each tenant's subjects have been purged. Only trim uses it.
	purged map[string]cutoff
}

func openLedger(ctx context.Context, config Config) (*ledger, error) {
	stream, err := config.Broker.Stream(ctx, jetstream.StreamConfig{
		Name:        LedgerStream,
		Description: "Replies kept under idempotency keys",
		Subjects:    []string{framePrefix + "*", partPrefix + "*"},
		AllowDirect: true,
	})
	if err != nil {
		return nil, err
	}
	l := &ledger{
		broker: config.Broker, stream: stream, box: config.Secret.Box(ledgerPurpose), maxBytes: maxLedger + config.MaxRetained,
		retention: newRetention(config.MaxRetained), purged: map[string]cutoff{},
	}
	l.entries.Flush = l.flush
	return l, l.trim(ctx, time.Now(), nil)
}

func (l *ledger) tenantToken(tenant string) string {
	return tenantTokenPrefix + hex.EncodeToString(l.box.Hash([]byte(tenant)))
}

// write returns once the record is on disk and has its marker. until is ignored for an evictable record.
func (l *ledger) write(ctx context.Context, r *record, kept state.Kept, until slot) error {
	if kept.Shared != nil && l.bytes.Load() >= l.maxBytes {
		withoutResult := *kept.Shared
		withoutResult.Result, kept.Shared = nil, &withoutResult
	}
	token := stagingToken
	if r.EvictableAt == 0 {
		token = until.token()
	}
	// The key is recorded even if its reply cannot be.
	attachErr := l.attach(ctx, r, kept, token)
	e := &entry{record: r, token: token, written: make(chan struct{})}
	l.entries.Add(e)
	<-e.written
	return errors.Join(attachErr, e.err)
}

func (l *ledger) attach(ctx context.Context, r *record, kept state.Kept, token string) error {
	sealed, err := seal.Value(l.box, &kept, r.Key[:])
	if err != nil || len(sealed) <= maxFrame {
		r.Sealed = sealed
		return err
	}
	if token == stagingToken { // parts are not moved
		token = l.tenantToken(r.Tenant)
	}
	for part := range slices.Chunk(sealed, maxPart) {
		seq, err := l.publish(ctx, partPrefix+token, part)
		if err != nil {
			return err
		}
		r.Parts, r.PartBytes = append(r.Parts, seq), r.PartBytes+int64(len(part))
	}
	return nil
}

// flush writes the entries in as few frames as their subjects and sizes allow. No two of them have the same key.
func (l *ledger) flush(entries []*entry) {
	const perRecord = 160
	byToken := map[string][]*entry{}
	for _, e := range entries {
		byToken[e.token] = append(byToken[e.token], e)
	}
	for token, onSubject := range byToken {
		for together := range gather.Frames(onSubject, maxFrame, func(e *entry) int { return perRecord + len(e.record.Sealed) }) {
			l.writeFrame(token, together)
		}
	}
}

func (l *ledger) writeFrame(token string, entries []*entry) {
	records := make([]*record, len(entries))
	for i, e := range entries {
		records[i] = e.record
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	seq, frameBytes, err := l.publishFrame(token, records)
	l.applyFrame(token, records, seq, frameBytes)
	for _, e := range entries {
		e.err = err
		close(e.written)
	}
}

func (l *ledger) publishFrame(token string, records []*record) (seq uint64, frameBytes int, err error) {
	sealed, err := seal.Value(l.box, &frame{Records: records}, nil)
	if err == nil {
		seq, err = l.publish(context.Background(), framePrefix+token, sealed)
	}
	return seq, len(sealed), err
}

// applyFrame accounts for a frame that has been written or read back, and marks its records.
func (l *ledger) applyFrame(token string, records []*record, seq uint64, frameBytes int) {
	var log logID
	switch {
	case seq == 0:
	case token == stagingToken:
		log = stagingLog
		l.lastStaged.Store(seq)
	case strings.HasPrefix(token, tenantTokenPrefix):
		log = l.retention.addFrame(records, seq, frameBytes)
	}
	for _, r := range records {
		l.onWritten(r, seq, log)
	}
}

func (l *ledger) publish(ctx context.Context, subject string, data []byte) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	ack, err := l.broker.JS.Publish(ctx, subject, data)
	if err != nil {
		return 0, err
	}
	l.bytes.Add(int64(len(data)))
	return ack.Sequence, nil
}

func (l *ledger) read(ctx context.Context, key shortDigest, seq uint64) (*state.Kept, error) {
	if seq == 0 {
		return nil, errRecordLost
	}
	msg, err := l.stream.GetMsg(ctx, seq)
	if err != nil {
		return nil, err
	}
	f, err := seal.OpenValue[frame](l.box, msg.Data, nil)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(f.Records, func(r *record) bool { return r.Key == key })
	if i < 0 {
		return nil, fmt.Errorf("%w: key %x is not in frame %d", errRecordLost, key, seq)
	}
	return l.open(ctx, f.Records[i])
}

// open returns what a record keeps, from its parts if it has any.
func (l *ledger) open(ctx context.Context, r *record) (*state.Kept, error) {
	sealed := r.Sealed
	for _, seq := range r.Parts {
		part, err := l.stream.GetMsg(ctx, seq)
		if err != nil {
			return nil, err
		}
		sealed = append(sealed, part.Data...)
	}
	return seal.OpenValue[state.Kept](l.box, sealed, r.Key[:])
}

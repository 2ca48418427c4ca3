package localstate

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// segmentSpan and maxSegmentBytes bound how much is evicted at once.
	segmentSpan     = time.Second
	maxSegmentBytes = 64 << 10
	// recordOverhead is about what a record costs beside its bytes in a frame: its marker and JetStream's header.
	recordOverhead = 128
)

// retention accounts for the evictable records. Each tenant's are on a subject of their own, oldest first, so one purge
// up to a sequence evicts them.
type retention struct {
	maxBytes       int64
	evictableBytes atomic.Int64

	mu sync.Mutex
	// logs[id-1] is the log with that id. A marker without a log has id 0.
	logs        []*tenantLog
	idsByTenant map[string]logID
}

type logID uint32

// stagingLog is the log of a record that has not been moved to its tenant's yet.
const stagingLog logID = math.MaxUint32

type tenantLog struct {
	cutoff
	segments []segment
}

// cutoff says which of a tenant's messages have been evicted or have expired: those before these sequences.
type cutoff struct {
	tenant                string
	firstFrame, firstPart uint64
}

// segment is consecutive frames of one tenant.
type segment struct {
	lastFrame uint64
	// firstPart is the earliest message with a part of one of its records, or math.MaxUint64.
	firstPart uint64
	// These are in Unix nanoseconds. firstEvictableAt is its first record's, and the others are the latest of all.
	firstEvictableAt, evictableAt, expiresAt int64
	bytes                                    int64
}

func newRetention(maxBytes int64) *retention {
	return &retention{maxBytes: maxBytes, idsByTenant: map[string]logID{}}
}

// addFrame accounts for a frame of one tenant's records, and returns that tenant's log. Frames come in order.
func (t *retention) addFrame(records []*record, frame uint64, frameBytes int) logID {
	t.mu.Lock()
	defer t.mu.Unlock()
	first := records[0]
	id, known := t.idsByTenant[first.Tenant]
	if !known {
		t.logs = append(t.logs, &tenantLog{tenant: first.Tenant})
		id = logID(len(t.logs))
		t.idsByTenant[first.Tenant] = id
	}
	log := t.logs[id-1]
	if count := len(log.segments); count == 0 || log.segments[count-1].bytes >= maxSegmentBytes ||
		first.EvictableAt-log.segments[count-1].firstEvictableAt >= int64(segmentSpan) {
		log.segments = append(log.segments, segment{firstPart: math.MaxUint64, firstEvictableAt: first.EvictableAt})
	}
	last, bytes := &log.segments[len(log.segments)-1], int64(frameBytes)
	for _, r := range records {
		bytes += recordOverhead + r.PartBytes
		last.evictableAt, last.expiresAt = max(last.evictableAt, r.EvictableAt), max(last.expiresAt, r.Until)
		if len(r.Parts) > 0 {
			last.firstPart = min(last.firstPart, r.Parts[0])
		}
	}
	last.lastFrame = frame
	last.bytes += bytes
	return id
}

// evict drops what has expired, and then the oldest segments of the largest tenant until the rest fits maxBytes.
// Records within their guaranteed time do not count, so that one tenant's burst cannot evict all of another's.
// It returns each log's cutoff, indexed as logs. Parts from firstStagedPart on may belong to staged records.
func (t *retention) evict(now time.Time, firstStagedPart uint64) []cutoff {
	t.mu.Lock()
	defer t.mu.Unlock()
	var total int64
	evictableBytes := make([]int64, len(t.logs))
	for i, log := range t.logs {
		for len(log.segments) > 0 && log.segments[0].expiresAt <= now.UnixNano() {
			log.dropOldest()
		}
		for _, s := range log.segments {
			if s.evictableAt > now.UnixNano() {
				break
			}
			evictableBytes[i] += s.bytes
		}
		total += evictableBytes[i]
	}
	for total > t.maxBytes {
		largest := slices.Index(evictableBytes, slices.Max(evictableBytes))
		freed := t.logs[largest].dropOldest()
		evictableBytes[largest] -= freed
		total -= freed
	}
	t.evictableBytes.Store(total)

	cutoffs := make([]cutoff, len(t.logs))
	for i, log := range t.logs {
		// A record's parts are written before its frame, so they may be older than a frame that has been dropped.
		log.firstPart = min(log.firstFrame, firstStagedPart)
		if len(log.segments) > 0 {
			oldest := slices.MinFunc(log.segments, func(a, b segment) int { return cmp.Compare(a.firstPart, b.firstPart) })
			log.firstPart = min(log.firstPart, oldest.firstPart)
		}
		cutoffs[i] = log.cutoff
	}
	return cutoffs
}

func (l *tenantLog) dropOldest() (freedBytes int64) {
	oldest := l.segments[0]
	l.segments, l.firstFrame = l.segments[1:], oldest.lastFrame+1
	return oldest.bytes
}

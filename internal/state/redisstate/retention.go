package redisstate

import (
	"context"
	"encoding/hex"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"mirapi/internal/pause"
	"mirapi/internal/state"
)

// Redis's own eviction would take locks too, so the store evicts idempotency records itself. In a Cluster they are on
// many shards, and no script can both count and delete them. Each node therefore reports the records that it has stored
// as segments, one script picks the segments to evict, and the node that ran it deletes their records.
//
// A segment is a hash of the tenant (32 characters), its expiry in Unix milliseconds (15) and its bytes (15), and then
// an entry for each record: the hash in the lock's name (32), and a tag that tells it from a later record of that key.
const (
	segmentHeadLength = 32 + 15 + 15
	nameHashLength    = 32
	// tagOffset is that of the random nonce in a lock's value.
	tagOffset, tagLength = valueHead + 1, 16

	retentionInterval = 500 * time.Millisecond
	// maxSegmentBytes bounds how much is evicted at once.
	maxSegmentBytes = 64 << 10
	// recordOverhead is about what Redis needs for a record beside its value, with its entry in a segment.
	recordOverhead = 200
)

var addSegment = redis.NewScript(luaNow + `
local guaranteed, tenant, evictableAfter, keep, bytes, entries = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5]
redis.call('ZADD', guaranteed, now() + evictableAfter, tenant .. string.format('%015.0f%015.0f', now() + keep, bytes) .. entries)
if redis.call('PTTL', guaranteed) < keep then redis.call('PEXPIRE', guaranteed, keep) end
return 1
`)

// pickEvictions moves the segments whose guarantee has ended to their tenants' lists, and drops those that have expired.
// It returns the bytes that remain, and then the segments to evict.
var pickEvictions = redis.NewScript(luaNow + `
local guaranteed, usage, listPrefix, limit, batchSize = KEYS[1], KEYS[2], ARGV[1], tonumber(ARGV[2]), 1000
local function expiry(segment) return tonumber(segment:sub(33, 47)) end
local function size(segment) return tonumber(segment:sub(48, 62)) end
local function extend(key, segment)
	local ttl = math.ceil(expiry(segment) - now())
	if ttl > 0 and redis.call('PTTL', key) < ttl then redis.call('PEXPIRE', key, ttl) end
end
local function pop(tenant)
	local segment = redis.call('LPOP', listPrefix .. tenant)
	if segment then redis.call('ZINCRBY', usage, -size(segment), tenant) else redis.call('ZREM', usage, tenant) end
	return segment
end

for _, segment in ipairs(redis.call('ZRANGEBYSCORE', guaranteed, '-inf', now(), 'LIMIT', 0, batchSize)) do
	local tenant = segment:sub(1, 32)
	redis.call('ZREM', guaranteed, segment)
	redis.call('RPUSH', listPrefix .. tenant, segment)
	redis.call('ZINCRBY', usage, size(segment), tenant)
	extend(listPrefix .. tenant, segment)
	extend(usage, segment)
end
local total = 0
for _, tenant in ipairs(redis.call('ZRANGE', usage, 0, -1)) do
	repeat
		local oldest = redis.call('LINDEX', listPrefix .. tenant, 0)
	until oldest and expiry(oldest) > now() or not pop(tenant)
	total = total + (redis.call('ZSCORE', usage, tenant) or 0)
end
local result = {''}
while total > limit and #result <= batchSize do
	local segment = pop(redis.call('ZRANGE', usage, -1, -1)[1])
	if not segment then break end
	total = total - size(segment)
	table.insert(result, segment)
end
result[1] = string.format('%.0f', total)
return result
`)

var deleteRecord = redis.NewScript(`
local lock, offset, tag = KEYS[1], tonumber(ARGV[1]), ARGV[2]
if redis.call('GETRANGE', lock, offset, offset + #tag - 1) ~= tag then return 0 end
return redis.call('DEL', lock)
`)

// retention is this node's part in bounding the evictable records.
type retention struct {
	prefix                        string
	maxBytes                      int64
	evictableBytes, evictionCount atomic.Int64

	mu sync.Mutex
	// unreported holds the segments that Redis does not have yet, and open the last of each tenant's.
	unreported []*segment
	open       map[string]*segment
}

type segment struct {
	tenant               string
	evictableAfter, keep time.Duration
	bytes                int
	entries              []byte
}

// add notes a record that has been stored under the lock of that name.
func (t *retention) add(tenant, lockName string, value []byte, record state.IdempotencyRecord) {
	t.mu.Lock()
	defer t.mu.Unlock()
	current := t.open[tenant]
	if current == nil || current.bytes >= maxSegmentBytes {
		if t.open == nil {
			t.open = map[string]*segment{}
		}
		current = &segment{tenant: tenant}
		t.open[tenant], t.unreported = current, append(t.unreported, current)
	}
	current.evictableAfter, current.keep = max(current.evictableAfter, record.EvictableAfter), max(current.keep, record.Keep)
	current.bytes += len(value) + recordOverhead
	current.entries = append(current.entries, lockName[len(lockName)-len("}")-nameHashLength:][:nameHashLength]...)
	current.entries = append(current.entries, value[tagOffset:][:tagLength]...)
}

// RetentionStats implements state.Store.
func (s *Store) RetentionStats() state.RetentionStats {
	t := &s.retention
	return state.RetentionStats{Bytes: t.evictableBytes.Load(), MaxBytes: t.maxBytes, EvictionCount: t.evictionCount.Load()}
}

// runRetention reports and evicts until ctx ends. If the node is killed, its last records stay until they expire.
func (s *Store) runRetention(ctx context.Context) {
	steady := context.WithoutCancel(ctx)
	for running := true; running; {
		running = pause.For(ctx, retentionInterval)
		if !s.Away() && !s.failed(s.reportSegments(steady)) && running {
			s.failed(s.evictRecords(steady))
		}
	}
}

func (s *Store) reportSegments(ctx context.Context) error {
	t := &s.retention
	t.mu.Lock()
	segments := t.unreported
	t.unreported, t.open = nil, nil
	t.mu.Unlock()
	for i, next := range segments {
		err := addSegment.Run(ctx, s.client, []string{t.prefix + "guaranteed"}, hex.EncodeToString(s.box.Hash([]byte(next.tenant))),
			next.evictableAfter.Milliseconds(), next.keep.Milliseconds(), next.bytes, next.entries).Err()
		if err != nil {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.unreported = append(segments[i:], t.unreported...)
			return err
		}
	}
	return nil
}

func (s *Store) evictRecords(ctx context.Context) error {
	t := &s.retention
	command := pickEvictions.Run(ctx, s.client, []string{t.prefix + "guaranteed", t.prefix + "usage"}, t.prefix+"tenant:", t.maxBytes)
	picked, err := command.StringSlice()
	if err != nil {
		return err
	}
	remainingBytes, err := strconv.ParseInt(picked[0], 10, 64)
	if err != nil {
		return err
	}
	t.evictableBytes.Store(remainingBytes)
	var deletions errgroup.Group
	deletions.SetLimit(64)
	for _, evicted := range picked[1:] {
		for entry := range slices.Chunk([]byte(evicted[segmentHeadLength:]), nameHashLength+tagLength) {
			deletions.Go(func() error {
				lockName := formatName(lockKind, string(entry[:nameHashLength]))
				deletedCount, err := deleteRecord.Run(ctx, s.piped, []string{lockName}, tagOffset, entry[nameHashLength:]).Int64()
				t.evictionCount.Add(deletedCount)
				return err
			})
		}
	}
	return deletions.Wait()
}

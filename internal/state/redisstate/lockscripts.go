package redisstate

import "github.com/redis/go-redis/v9"

// A lock's value is one letter for its kind, a 16-byte hash of the claim's content, and then the holder's token or
// a sealed state.Kept.
const (
	kindHeld      = "H"
	kindShared    = "S"
	kindOnce      = "O"
	kindUnsettled = "U"
	valueHead     = 1 + 16
)

// Beside a lock are its waiters, a set of nodes that each count until the time in their score, and for a moment
// after each release that had waiters, the outcome under the holder's token. A checkpoint is the value of kind U
// that the next holder inherits if the lock expires without a release.
const (
	lockKind         = "lock"
	checkpointSuffix = ":checkpoint"
	waitersSuffix    = ":waiters"
	outcomeSuffix    = ":outcome:"
)

// luaNow gives a script the server's time in milliseconds, so that the nodes' clocks do not matter.
const luaNow = `
local function now()
	local time = redis.call('TIME')
	return time[1] * 1000 + time[2] / 1000
end
`

const luaWait = luaNow + `
local function wait(waiters, node)
	redis.call('ZADD', waiters, now() + 5000, node)
	redis.call('PEXPIRE', waiters, 5000)
end
`

// takeFree is SET NX for a keyed claim. It returns nil if the key is taken, and else its checkpoint or the new value.
var takeFree = redis.NewScript(`
if not redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) then return false end
return redis.call('GET', KEYS[3]) or ARGV[1]
`)

// contend settles a claim on a key that SET NX found taken, and returns the value that it met.
var contend = redis.NewScript(luaWait + `
local lock, waiters, checkpoint, mine, lease, node = KEYS[1], KEYS[2], KEYS[3], ARGV[1], ARGV[2], ARGV[3]
local value = redis.call('GET', lock)
if not value or value == mine or value:sub(1, 1) == 'U' then
	if value and value ~= mine then redis.call('RENAME', lock, checkpoint) end
	redis.call('SET', lock, mine, 'PX', lease)
	return redis.call('GET', checkpoint) or mine
end
if value:sub(2, 17) == mine:sub(2, 17) then
	if value:sub(1, 1) == 'H' then wait(waiters, node) end
	if value:sub(1, 1) == 'O' then redis.call('DEL', lock) end
end
return value
`)

// poll returns 1 while the holder works, and then 2 if it left an outcome or else 0.
var poll = redis.NewScript(luaWait + `
local lock, waiters, outcome, holder, node = KEYS[1], KEYS[2], KEYS[3], ARGV[1], ARGV[2]
if redis.call('GETRANGE', lock, 0, #holder) == holder then
	wait(waiters, node)
	return 1
end
return 2 * redis.call('EXISTS', outcome)
`)

var countWaiters = redis.NewScript(luaNow + `return redis.call('ZCOUNT', KEYS[1], now(), '+inf')`)

var readLock = redis.NewScript(`return redis.call('GET', KEYS[1]) or redis.call('GET', KEYS[2]) or ''`)

// storeCheckpoint returns 0 if the lock has been lost.
var storeCheckpoint = redis.NewScript(`
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[3], ARGV[2], 'PX', ARGV[3])
return 1
`)

// abandonLock undoes a claim whose reply was lost, and keeps the checkpoint that it may have taken over.
var abandonLock = redis.NewScript(`
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('DEL', KEYS[1])
`)

var renewLock = redis.NewScript(`
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('PEXPIRE', KEYS[1], ARGV[2])
`)

// unlockUnawaited is the whole release of most calls, which so never send their reply to Redis. If a node waits it
// does nothing and returns 0.
var unlockUnawaited = redis.NewScript(`
if redis.call('EXISTS', KEYS[2]) == 1 then return 0 end
if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1], KEYS[3]) end
return 1
`)

// storeAndUnlock also stores under a lock that has vanished, as after a restart of Redis, but never over another's.
var storeAndUnlock = redis.NewScript(luaNow + `
local lock, waiters, checkpoint, outcome = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local mine, value, keep = ARGV[1], ARGV[2], tonumber(ARGV[3])
local held = redis.call('GET', lock)
if held and held ~= mine then return 0 end
if held or keep > 0 then redis.call('DEL', checkpoint) end
if value:sub(1, 1) == 'O' and redis.call('ZCOUNT', waiters, now(), '+inf') > 0 then keep = 0 end
if redis.call('DEL', waiters) == 1 and value ~= '' then redis.call('SET', outcome, value, 'PX', 10000) end
if keep > 0 then redis.call('SET', lock, value, 'PX', keep) else redis.call('DEL', lock) end
return 1
`)

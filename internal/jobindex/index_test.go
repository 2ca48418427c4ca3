package jobindex

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"mirapi/events"
	"mirapi/internal/job"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func idAt(millis int) events.ID {
	id := firstIDAt(start.Add(time.Duration(millis) * time.Millisecond))
	id[15] = 1
	return id
}

func hash(n int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n+1)) }

func jobAt(millis int, state events.Job_State) *events.Job {
	id := idAt(millis)
	return &events.Job{Id: id[:], Tenant: "acme", Host: "a.example:443", State: state, Request: &events.JobBlob{Frame: 1, Bytes: 10}}
}

func TestPagesAndCountsAgreeWithAPlainList(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		spread := rapid.SampledFrom([]int{5, 700, 6000}).Draw(t, "spread")
		x, model := New(job.DefaultRetention), map[events.ID]*events.Job{}
		for step := range spread * 3 / 2 {
			millis := random.IntN(spread)
			if random.IntN(2) == 0 {
				millis = step % spread
			}
			if random.IntN(6) == 0 {
				x.Remove(idAt(millis))
				delete(model, idAt(millis))
				continue
			}
			j := jobAt(millis, events.Job_State(random.IntN(5)))
			j.Status, j.KeyHash = int32(500+random.IntN(20)), hash(random.IntN(3))
			x.Put(x.Summarize(j, 0), Place{Frame: uint64(step + 1)})
			model[idAt(millis)] = j
		}

		var f Filter
		f.States = rapid.SliceOfN(rapid.Map(rapid.Int32Range(0, 4), func(n int32) events.Job_State { return events.Job_State(n) }), 0, 2).Draw(t, "states")
		f.Status = rapid.SampledFrom([]int{0, 0, 503}).Draw(t, "status")
		f.KeyHash = rapid.SampledFrom([][]byte{nil, hash(1)}).Draw(t, "key")
		from, to := 0, spread
		if rapid.Bool().Draw(t, "span") {
			from, to = random.IntN(spread), random.IntN(spread)
			f.Since, f.Until = start.Add(time.Duration(from)*time.Millisecond), start.Add(time.Duration(to)*time.Millisecond)
		}
		var want []events.ID
		for millis := to - 1; millis >= from; millis-- {
			j, found := model[idAt(millis)]
			if found && (len(f.States) == 0 || slices.Contains(f.States, j.GetState())) &&
				(f.Status == 0 || f.Status == int(j.GetStatus())) && (f.KeyHash == nil || bytes.Equal(f.KeyHash, j.GetKeyHash())) {
				want = append(want, idAt(millis))
			}
		}

		var got []events.ID
		limit := rapid.SampledFrom([]int{7, 300, 10_000}).Draw(t, "limit")
		for page := x.IDs(f, events.ID{}, limit); len(page) > 0; page = x.IDs(f, got[len(got)-1], limit) {
			got = append(got, page...)
		}
		require.True(t, slices.Equal(want, got), "want %d jobs, got %d", len(want), len(got))
		require.Equal(t, len(want), x.Count(f))
		require.Len(t, slices.DeleteFunc(slices.Collect(maps.Values(model)), func(j *events.Job) bool { return !f.Picks(j) }), len(want))
		require.EqualValues(t, 10*len(model), x.Bytes())
	})
}

func TestJobsInOrderFillTheirPages(t *testing.T) {
	t.Parallel()
	x := New(job.DefaultRetention)
	const jobs = 50_000
	for millis := range jobs {
		x.Put(x.Summarize(jobAt(millis^7, events.Job_WAITING), 0), Place{Frame: 1}) // each eight arrive backwards
	}
	assert.Less(t, len(x.table.pages)*pageSize*int(unsafe.Sizeof(entry{}))/jobs, 90, "bytes for each job")
}

func TestASearchSkipsPagesWithoutItsClass(t *testing.T) {
	t.Parallel()
	x := New(job.DefaultRetention)
	for millis := range 20_000 {
		x.Put(x.Summarize(jobAt(millis, events.Job_WAITING), 0), Place{Frame: 1})
	}
	x.Put(x.Summarize(jobAt(3, events.Job_FAILED), 0), Place{Frame: 2})
	_, bits, _ := x.classes.pick(func(c *Class) bool { return c.State == events.Job_FAILED })
	var visits int
	x.table.descend(lastID, func(b *bounds) bool { return b.classes&bits != 0 }, func(*entry) bool { visits++; return true })
	assert.LessOrEqual(t, visits, pageSize)
}

func TestASearchFindsEachKeyAndTraceOnFewPages(t *testing.T) {
	t.Parallel()
	x := New(job.DefaultRetention)
	const jobs = 20_000
	for millis := range jobs {
		j := jobAt(millis^7, events.Job_WAITING)
		j.KeyHash, j.Trace = hash(millis^7), &events.JobTrace{TraceId: hash(jobs + (millis ^ 7))}
		x.Put(x.Summarize(j, 0), Place{Frame: 1})
	}
	var searches, visits int
	for millis := 0; millis < jobs; millis += 13 {
		for _, f := range []Filter{{KeyHash: hash(millis)}, {TraceID: hash(jobs + millis)}} {
			x.table.descend(lastID, f.mayPickFrom, func(*entry) bool { visits++; return true })
			require.Equal(t, []events.ID{idAt(millis)}, x.IDs(f, events.ID{}, 2))
			searches++
		}
	}
	assert.Less(t, visits/searches, jobs/8)
}

func TestGroupsAndHostNames(t *testing.T) {
	t.Parallel()
	x := New(job.DefaultRetention)
	for millis, status := range []int32{503, 503, 500} {
		j := jobAt(millis, events.Job_FAILED)
		if j.Status = status; millis == 0 {
			j.IndeterminateWrites = []*events.JobIndeterminateWrite{{}}
		}
		x.Put(x.Summarize(j, 0), Place{Frame: 1})
	}
	for _, host := range []string{"a.example:443", "A.Example"} {
		assert.Equal(t, []Group{
			{Tenant: "acme", Host: "a.example:443", Status: 503, Jobs: 2, MaybeApplied: 1},
			{Tenant: "acme", Host: "a.example:443", Status: 500, Jobs: 1},
		}, x.Groups(Filter{Host: host}))
	}
	assert.Empty(t, x.Groups(Filter{Host: "a.example:80"}))
	assert.Equal(t, 2, x.Count(Filter{MaybeApplied: new(false)}))
}

func TestWaitsAndDeadlinesFollowChanges(t *testing.T) {
	t.Parallel()
	x, now := New(job.DefaultRetention), start.Add(time.Hour)
	waiting := func(c *Class) bool { return c.State == events.Job_WAITING }
	put := func(millis int, due time.Duration) {
		j := jobAt(millis, events.Job_WAITING)
		j.DueUnixNano, j.DeadlineUnixNano = now.Add(due).UnixNano(), now.Add(due+time.Minute).UnixNano()
		x.Put(x.Summarize(j, 0), Place{Frame: 1})
	}
	for millis := range 2000 {
		put(millis, time.Hour)
	}
	for _, step := range []struct {
		millis       int
		due, longest time.Duration
		lapsed       int
	}{
		{5, time.Hour, 0, 0},
		{5, -time.Second, time.Second, 0},
		{1500, -time.Hour, time.Hour, 1},
		{1500, time.Hour, time.Second, 0},
	} {
		put(step.millis, step.due)
		assert.Equal(t, step.longest, x.LongestWait(waiting, now))
		assert.Len(t, x.Lapsed(waiting, now, 10), step.lapsed)
	}
}

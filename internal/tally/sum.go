// Package tally keeps the figures of the console's overview. A Counter on each node sums its events and publishes
// the sums once a second; a History on the admin node folds the last hour of them. Neither grows with the traffic.
package tally

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"mirapi/events"
)

// Durations fall into buckets that are each 19% wider than the last, from 100 µs to about half an hour.
const (
	shortestBucket     = 100 * time.Microsecond
	bucketsPerDoubling = 4
	lastBucket         = 24 * bucketsPerDoubling
)

// bucketEnds leaves the last bucket open. Searching it is quicker than taking a logarithm for each event.
var bucketEnds = func() (ends []int64) {
	for bucket := range lastBucket {
		ends = append(ends, int64(durationAt(float64(bucket))))
	}
	return ends
}()

func durationAt(position float64) time.Duration {
	return time.Duration(float64(shortestBucket) * math.Exp2(position/bucketsPerDoubling))
}

func bucketOf(nanos int64) int {
	bucket, _ := slices.BinarySearch(bucketEnds, nanos)
	return bucket
}

// Quantile estimates, to within a bucket, the duration that a share q of those counted did not exceed.
// It is 0 when none were counted.
func Quantile(durations []uint64, q float64) time.Duration {
	rank := q * float64(total(durations))
	for bucket, count := range durations {
		if count > 0 && rank <= float64(count) {
			return durationAt(float64(bucket-1) + rank/float64(count))
		}
		rank -= float64(count)
	}
	return 0
}

// Count returns the entry for an outcome or a rescue. Lists of counts leave out their trailing zeros.
func Count[Index ~int32](counts []uint64, index Index) uint64 {
	if int(index) >= len(counts) {
		return 0
	}
	return counts[index]
}

// Ended returns how many requests came to an end. A job counts when its run does, and not for its 202.
func Ended(traffic *events.Traffic) uint64 {
	return total(traffic.GetOutcomes()) - Count(traffic.GetOutcomes(), events.Outcome_QUEUED)
}

func total(counts []uint64) (sum uint64) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

func raise(counts *[]uint64, index int, by uint64) {
	for len(*counts) <= index {
		*counts = append(*counts, 0)
	}
	(*counts)[index] += by
}

func addCounts(into *[]uint64, from []uint64) {
	for index, count := range from {
		raise(into, index, count)
	}
}

func addTraffic(into, from *events.Traffic) {
	addCounts(&into.Outcomes, from.GetOutcomes())
	addCounts(&into.Rescues, from.GetRescues())
	addCounts(&into.Durations, from.GetDurations())
}

// hostSums has an entry for each tenant and host. The entry with no name sums those that trim has dropped.
type hostSums map[hostName]*events.HostTally

type hostName struct{ tenant, host string }

func (s hostSums) entry(name hostName) *events.HostTally {
	sum := s[name]
	if sum == nil {
		sum = &events.HostTally{Tenant: strings.Clone(name.tenant), Host: strings.Clone(name.host)}
		s[nameOf(sum)] = sum
	}
	return sum
}

func (s hostSums) add(from *events.HostTally) { addHost(s.entry(nameOf(from)), from) }

func nameOf(sum *events.HostTally) hostName { return hostName{sum.GetTenant(), sum.GetHost()} }

func addHost(into, from *events.HostTally) {
	into.Attempts += from.GetAttempts()
	into.Failures += from.GetFailures()
	into.HeldBack += from.GetHeldBack()
	addCounts(&into.Durations, from.GetDurations())
}

// ranked returns the entries with the most trouble first, then the busiest, and the nameless one last.
func (s hostSums) ranked() []*events.HostTally {
	return slices.SortedFunc(maps.Values(s), func(a, b *events.HostTally) int {
		return cmp.Or(
			cmp.Compare(min(len(b.GetHost()), 1), min(len(a.GetHost()), 1)),
			cmp.Compare(b.GetFailures()+b.GetHeldBack(), a.GetFailures()+a.GetHeldBack()),
			cmp.Compare(b.GetAttempts(), a.GetAttempts()),
			cmp.Compare(a.GetHost(), b.GetHost()),
			cmp.Compare(a.GetTenant(), b.GetTenant()),
		)
	})
}

// trim keeps the first hosts by rank, so that a crowd of quiet hosts cannot hide the one that is failing.
func (s hostSums) trim(keep int) {
	if len(s) <= keep {
		return
	}
	for _, sum := range s.ranked()[keep:] {
		if sum.GetHost() != "" {
			addHost(s.entry(hostName{}), sum)
			delete(s, nameOf(sum))
		}
	}
}

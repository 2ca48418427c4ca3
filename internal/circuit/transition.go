package circuit

import (
	"time"

	"google.golang.org/protobuf/proto"

	"mirapi/events"
)

const (
	// OpenFor is how long an open circuit waits before it lets a probe through.
	OpenFor = 15 * time.Second
	// maxProbeClaim bounds how long the circuit waits for a probe whose node may have died.
	maxProbeClaim = 35 * time.Second
)

// Verdict is what an attempt says about its host.
type Verdict int

// A cancelled or refused attempt says nothing.
const (
	NoVerdict Verdict = iota
	Healthy
	Failing
)

// A transition returns the circuit that follows c, or nil if it does not apply to c. It does not change c.
type transition func(c *events.Circuit, now time.Time) *events.Circuit

// enter starts a new epoch.
func enter(c *events.Circuit, state events.Circuit_State, now time.Time) *events.Circuit {
	next := &events.Circuit{Tenant: c.GetTenant(), Host: c.GetHost(), State: state, Epoch: c.GetEpoch() + 1, SinceUnixNano: now.UnixNano()}
	if state == events.Circuit_OPEN {
		next.ProbeAtUnixNano = now.Add(OpenFor).UnixNano()
	}
	return next
}

// trip opens a closed circuit for failures of its present epoch.
func trip(epoch uint64) transition {
	return func(c *events.Circuit, now time.Time) *events.Circuit {
		if c.GetState() != events.Circuit_CLOSED || c.GetEpoch() != epoch {
			return nil
		}
		return enter(c, events.Circuit_OPEN, now)
	}
}

func probeDue(c *events.Circuit, now time.Time) bool {
	return c.GetState() == events.Circuit_OPEN && now.UnixNano() >= c.GetProbeAtUnixNano()
}

// claimProbe takes the one probe. The claim runs out by itself, so the circuit cannot stick.
func claimProbe(timeout time.Duration) transition {
	return func(c *events.Circuit, now time.Time) *events.Circuit {
		if !probeDue(c, now) {
			return nil
		}
		next := proto.CloneOf(c)
		next.Probing = true
		next.ProbeAtUnixNano = now.Add(min(timeout+time.Second, maxProbeClaim)).UnixNano()
		return next
	}
}

// settle applies the verdict of a probe of the present epoch.
func settle(epoch uint64, verdict Verdict) transition {
	return func(c *events.Circuit, now time.Time) *events.Circuit {
		switch {
		case c.GetState() != events.Circuit_OPEN || c.GetEpoch() != epoch:
			return nil
		case verdict == Healthy:
			return enter(c, events.Circuit_CLOSED, now)
		case verdict == Failing:
			return enter(c, events.Circuit_OPEN, now)
		}
		next := proto.CloneOf(c)
		next.Probing, next.ProbeAtUnixNano = false, now.UnixNano()
		return next
	}
}

// closeRecovered closes an open circuit for successes of its present epoch: enough of them, or one when a probe is due.
func closeRecovered(epoch uint64, healthy bool) transition {
	return func(c *events.Circuit, now time.Time) *events.Circuit {
		if c.GetState() != events.Circuit_OPEN || c.GetEpoch() != epoch || !healthy && !probeDue(c, now) {
			return nil
		}
		return enter(c, events.Circuit_CLOSED, now)
	}
}

// force is an operator's word.
func force(state events.Circuit_State) transition {
	return func(c *events.Circuit, now time.Time) *events.Circuit { return enter(c, state, now) }
}

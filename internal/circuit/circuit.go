// Package circuit is the breakers' shared state: one circuit for each tenant and host, in JetStream KV, with a
// watched copy on each node. The breaker service opens circuits; executors obey them and settle their probes.
package circuit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"mirapi/events"
)

// Pass is the circuit's word on one attempt.
type Pass struct {
	// Epoch goes with the attempt's outcome to the breaker.
	Epoch uint64
	// Probe says that this is the one attempt let through an open circuit. It must be settled.
	Probe bool
	// Wait, when set, holds the attempt back, and estimates when asking again is worthwhile.
	Wait time.Duration
	// ByOperator says that an operator holds the circuit open.
	ByOperator bool
}

// Look says whether an attempt would be held back now, and claims nothing. obey is the request's X-Circuit-Breaker.
func (s *Circuits) Look(tenant, host string, obey bool) Pass {
	return look(s.get(name{tenant, host}).circuit, obey)
}

func look(c *events.Circuit, obey bool) Pass {
	pass := Pass{Epoch: c.GetEpoch()}
	switch {
	case c.GetState() == events.Circuit_HELD:
		pass.Wait, pass.ByOperator = OpenFor, true
	case c.GetState() == events.Circuit_CLOSED, !obey:
	case probeDue(c, time.Now()):
		pass.Probe = true
	case c.GetProbing():
		pass.Wait = time.Second
	default:
		pass.Wait = max(time.Until(time.Unix(0, c.GetProbeAtUnixNano())), time.Millisecond)
	}
	return pass
}

// Admit is Look, but claims the probe if it is due. timeout is the attempt's.
func (s *Circuits) Admit(ctx context.Context, tenant, host string, obey bool, timeout time.Duration) Pass {
	pass := s.Look(tenant, host, obey)
	if !pass.Probe {
		return pass
	}
	c, claimed, _ := s.change(ctx, name{tenant, host}, claimProbe(timeout))
	switch {
	case claimed:
		return Pass{Epoch: c.GetEpoch(), Probe: true}
	case c != nil && c.GetState() == events.Circuit_CLOSED:
		return Pass{Epoch: c.GetEpoch()}
	}
	return Pass{Wait: time.Second} // another request has the probe, or NATS is away
}

// Settle reports how a probe went. If that cannot be written, the claim runs out and another probe follows.
func (s *Circuits) Settle(ctx context.Context, tenant, host string, pass Pass, verdict Verdict) {
	_, _, _ = s.change(context.WithoutCancel(ctx), name{tenant, host}, settle(pass.Epoch, verdict))
}

// Trip opens a circuit that is still closed and at that epoch, and reports whether it did.
func (s *Circuits) Trip(ctx context.Context, tenant, host string, epoch uint64) (bool, error) {
	// A copy that is behind cannot show a later epoch, so this saves asking NATS on every further failure.
	if c := s.get(name{tenant, host}).circuit; c.GetEpoch() > epoch || c.GetEpoch() == epoch && c.GetState() != events.Circuit_CLOSED {
		return false, nil
	}
	_, tripped, err := s.change(ctx, name{tenant, host}, trip(epoch))
	return tripped, err
}

// RecordSuccess tells an open circuit of a success by a request that did not obey it, and reports whether that closed it.
// healthy is true if most of the epoch's attempts have succeeded.
func (s *Circuits) RecordSuccess(ctx context.Context, tenant, host string, epoch uint64, healthy bool) (bool, error) {
	step := closeRecovered(epoch, healthy)
	if step(s.get(name{tenant, host}).circuit, time.Now()) == nil { // saves asking NATS on every success
		return false, nil
	}
	_, closed, err := s.change(ctx, name{tenant, host}, step)
	return closed, err
}

// Hold opens a circuit to every request, with the switch on or off, until Release.
func (s *Circuits) Hold(ctx context.Context, tenant, host string) (*events.Circuit, error) {
	c, _, err := s.change(ctx, name{tenant, host}, force(events.Circuit_HELD))
	return c, err
}

// Release closes a circuit, however it was opened, and clears its count.
func (s *Circuits) Release(ctx context.Context, tenant, host string) (*events.Circuit, error) {
	c, _, err := s.change(ctx, name{tenant, host}, force(events.Circuit_CLOSED))
	return c, err
}

// List returns the circuits that are open or held, or have been lately, by tenant and host. They must not be changed.
func (s *Circuits) List() []*events.Circuit {
	s.mu.RLock()
	list := make([]*events.Circuit, 0, len(s.copies))
	for _, entry := range s.copies {
		list = append(list, entry.circuit)
	}
	s.mu.RUnlock()
	slices.SortFunc(list, func(a, b *events.Circuit) int {
		return cmp.Or(cmp.Compare(a.GetTenant(), b.GetTenant()), cmp.Compare(a.GetHost(), b.GetHost()))
	})
	return list
}

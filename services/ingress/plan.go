package ingress

import (
	"cmp"
	"net/http"
	"time"

	"mirapi/internal/call"
	"mirapi/internal/control"
	"mirapi/internal/upstream"
)

// planCall settles everything about the call that does not depend on a reply.
func (s *Service) planCall(r *request) error {
	c, controls := r.call, &r.controls
	c.Policy, c.TotalTimeout, c.Breaker, c.Flow = controls.Policy, controls.TotalTimeout, controls.Breaker, controls.Flow
	c.CacheAge, c.ExtractMap, c.ExtractRedirect = controls.CacheAge, r.values[control.ExtractMap], r.values[control.ExtractRedirect]
	c.FollowRedirects = controls.FollowRedirects
	// A cached response would report a change of state that the upstream never got.
	if c.Method == http.MethodPut || c.Method == http.MethodPatch || c.Method == http.MethodDelete {
		c.CacheAge = 0
	}
	key := r.values[control.IdempotencyKey]
	c.CallerKeyed = key != "" || r.ownKey() != ""

	if r.route == nil {
		s.addTarget(r, controls.Target, controls.Timeout)
	} else if err := s.addRouteTargets(r); err != nil {
		return err
	}
	if controls.Failover.Host != "" {
		failover := s.addTarget(r, controls.Failover, controls.Timeout)
		failover.Failover = true
		if identity := r.values[control.FailoverIdentityKey]; identity != "" {
			failover.Header = failover.Header.With("Authorization", identity)
		}
	}
	// The first target is checked as it is dialled. A later one should not turn out to be forbidden in an outage.
	for _, target := range c.Targets[1:] {
		if refusal := s.Client.CheckLiteral(target.URL); refusal != nil {
			return refusal
		}
	}
	if err := s.unlockCredentials(r); err != nil {
		return err
	}

	repeatable := c.Policy.Retries > 0 || len(c.Targets) > 1
	if c.IsWrite() && (key != "" || repeatable || controls.Job != nil) {
		// The gateway's key comes first, because Stripe's SDK makes a new random one of its own for each call.
		c.UpstreamKey = cmp.Or(upstream.FitKey(key, upstream.PortableKeyLength), r.ownKey(), r.id)
	}
	c.ReadWhole = repeatable || r.route != nil || c.CacheAge > 0 || key != "" || c.ExtractMap != "" || c.ExtractRedirect != ""
	return nil
}

// addTarget appends a target, with those of the caller's headers and query that it may see.
// timeout is the limit asked for on one attempt, or 0.
func (s *Service) addTarget(r *request, url call.URL, timeout time.Duration) *call.Target {
	target := call.Target{Header: r.header}
	query := r.query
	if len(r.call.Targets) > 0 && !call.SharesCredentials(r.call.Targets[0].URL, url) {
		target.Header, query = withoutCredentials(r.header, query)
	} else if identity := r.values[control.IdentityKey]; identity != "" {
		target.Header = r.header.With("Authorization", identity)
	}
	target.URL = url.Join(r.path, query)
	if r.values[control.IdempotencyKey] != "" { // a key that the client addressed to the upstream is sent as it is
		target.MaxKeyLength = upstream.Lookup(url.Host).MaxKeyLength
	}
	target.Timeout, target.TimeoutCapped = r.controls.CapTimeout(timeout, s.MaxTimeout)
	r.call.Targets = append(r.call.Targets, target)
	return &r.call.Targets[len(r.call.Targets)-1]
}

// ownKey returns the idempotency key that the caller addressed to the upstream itself.
func (r *request) ownKey() string {
	return cmp.Or(r.header.Get("Idempotency-Key"), r.header.Get("PayPal-Request-Id"))
}

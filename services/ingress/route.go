package ingress

import (
	"slices"
	"strings"
	"time"

	"mirapi/internal/call"
	"mirapi/internal/control"
	"mirapi/internal/mapping"
	"mirapi/internal/problem"
	"mirapi/internal/route"
)

// findRoute sets r.route and r.call.Route, and fills in the route's default headers.
func (s *Service) findRoute(r *request) error {
	if r.route = r.tenant.Routes[r.values[control.RouteKey]]; r.route == nil {
		return problem.New(problem.RouteNotFound,
			"The tenant has no route of the name in X-Route-Key. Names keep their case; mirapi routes list shows them.")
	}
	r.call.Route = r.route.Key
	r.values.Fill(r.route.Headers)
	return nil
}

// addRouteTargets adds the route's targets to the call, and sets its race.
func (s *Service) addRouteTargets(r *request) error {
	c := r.call
	c.Race, c.Stagger = r.route.Strategy == route.Race && len(r.route.Targets) > 1, r.route.Stagger.Duration
	if c.Race && c.IsWrite() && c.CallerKeyed {
		return problem.New(problem.UnsafeRace, "This route races its targets, so a %s could be applied at each, and an idempotency "+
			"key does not cross providers. Use a route with strategy: priority, or send no key if a repeat does no harm.", c.Method)
	}
	if c.Race && r.controls.Failover.Host != "" {
		return problem.New(problem.InvalidHeader, "X-Failover-URL cannot go with a route that races. Add that URL to the route's targets.")
	}
	c.Targets = slices.Grow(c.Targets, len(r.route.Targets))
	for i := range r.route.Targets {
		planned := &r.route.Targets[i]
		timeout := r.controls.Timeout
		if own := time.Duration(planned.TimeoutMS) * time.Millisecond; own > 0 && (timeout == 0 || own < timeout) {
			timeout = own
		}
		target := s.addTarget(r, planned.URL.URL, timeout)
		target.Reshape = planned.Reshape()
		for name, value := range planned.SetHeaders {
			if value == "" {
				target.Header = target.Header.Without(name)
			} else {
				target.Header = target.Header.With(name, value)
			}
		}
		if planned.URL.Query != "" {
			if err := r.scan([]byte(strings.TrimPrefix(planned.URL.Query, "?")), "query of the route's target"); err != nil {
				return err
			}
		}
		if err := s.guardMappedBody(r, target, i == 0); err != nil {
			return err
		}
	}
	return nil
}

// guardMappedBody scans a body as a target would get it, since a template can join digits that were harmless apart.
func (s *Service) guardMappedBody(r *request, target *call.Target, first bool) error {
	hold := s.Budget.Hold(r.call.Tenant)
	defer hold.Release()
	body, refusal := mapping.RequestBody(r.call, target, &hold, s.MaxBody)
	switch {
	case body != nil:
		hold.Release()
		if first && r.hold.Grow(int64(cap(body))) == nil {
			target.Mapped = body
		}
		return r.scan(body, "body as the route maps it")
	case refusal == nil:
		return nil
	case refusal.Code == problem.BodyNotMappable && !first:
		return nil // the executor will pass this target over, and an earlier one may well answer
	}
	return refusal
}

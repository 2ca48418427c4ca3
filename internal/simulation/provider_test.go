package simulation_test

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

// providerKind is how a provider really behaves. The gateway knows only its host.
type providerKind struct {
	host string
	// keyLifetime is 0 at a provider that ignores idempotency keys.
	keyLifetime time.Duration
	// behindBalancer providers can return 502 or 504 after the commit.
	behindBalancer bool
	// undeclared marks a provider without keys that the gateway has no profile for. Its users follow the manual, and
	// send X-Retry-On: connect,429.
	undeclared bool
}

// The hosts select profiles. Nothing is sent to them.
var providerKinds = []providerKind{
	{host: "api.stripe.com:443", keyLifetime: 24 * time.Hour},
	{host: "api-m.paypal.com:443", keyLifetime: 6 * time.Hour},
	{host: "api.twilio.com:443"},
	{host: "api.sendgrid.com:443", behindBalancer: true},
	{host: "balanced.example:443", keyLifetime: 24 * time.Hour, behindBalancer: true},
	{host: "undeclared.example:443", behindBalancer: true, undeclared: true},
}

// observation is what the sender of one request sees: a status, or else the name of a failure.
type observation struct {
	status  int
	failure string
	// redirected is true if the provider answered 303, and the rest describes the request for its Location.
	redirected bool
}

func (o observation) String() string {
	text := o.failure
	if text == "" {
		text = strconv.Itoa(o.status)
	}
	if o.redirected {
		return "303, then " + text
	}
	return text
}

type storedResponse struct {
	status                int
	storedAt, completesAt time.Time
}

type provider struct {
	providerKind
	responsesByKey map[string]storedResponse
}

func pickOne[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

// handle processes one write, with a random fault, and reports whether it applied it.
func (p *provider) handle(random *rand.Rand, key string, now time.Time) (observed observation, applied bool) {
	// These happen before the provider looks at the key.
	if random.IntN(100) < 35 {
		return pickOne(random,
			observation{failure: "connect"}, observation{failure: "timeout"}, observation{failure: "reset"},
			observation{status: 401}, observation{status: 403}, observation{status: 404}, observation{status: 408},
			observation{status: 429}, observation{status: 502}, observation{status: 503}, observation{status: 529},
		), false
	}

	response, known := p.responsesByKey[key]
	if known = known && now.Sub(response.storedAt) < p.keyLifetime; known && now.Before(response.completesAt) {
		return observation{status: http.StatusConflict}, false
	}
	if !known {
		response = storedResponse{status: pickOne(random, 200, 200, 200, 200, 303, 402, 500), storedAt: now, completesAt: now}
		applied = response.status < 400 || response.status == 500 && random.IntN(2) == 0
		if random.IntN(4) == 0 {
			response.completesAt = now.Add(3 * attemptTimeout)
		}
		p.responsesByKey[key] = response
	}

	switch fault := random.IntN(100); {
	case response.completesAt.After(now):
		return observation{failure: "timeout"}, applied
	case fault < 15:
		return observation{failure: "reset"}, applied
	case fault < 45 && p.behindBalancer:
		return observation{status: pickOne(random, 502, 504)}, applied
	case response.status == http.StatusSeeOther:
		observed = pickOne(random, observation{status: 200}, observation{status: 401}, observation{status: 503}, observation{failure: "connect"})
		observed.redirected = true
		return observed, applied
	}
	return observation{status: response.status}, applied
}

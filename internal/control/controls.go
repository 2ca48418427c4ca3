package control

import (
	"cmp"
	"math"
	"time"
	"unicode/utf8"

	"mirapi/internal/call"
	"mirapi/internal/credential"
	"mirapi/internal/mapping"
	"mirapi/internal/problem"
	"mirapi/internal/rescue"
	"mirapi/internal/state"
)

// Ranges and defaults.
const (
	maxCallRetries    = 20
	maxJobRetries     = 10_000
	defaultRetryDelay = 100 * time.Millisecond
	maxCallRetryWait  = 10 * time.Second
	maxJobRetryWait   = 6 * time.Hour
	maxKeyLength      = 255
	defaultKeyTTL     = time.Minute
	maxKeyTTL         = 24 * time.Hour
	maxJobDelay       = 30 * 24 * time.Hour
	defaultDeadline   = 24 * time.Hour
	maxDeadline       = 168 * time.Hour
	maxJobTimeout     = 15 * time.Minute
	anyLength         = time.Duration(math.MaxInt64)
)

// Controls is what the control headers ask for, checked and with defaults filled in.
// Headers whose value is plain text are read from Values.
type Controls struct {
	// Target, Failover and Job.Callback have an empty Host when they are absent.
	Target, Failover call.URL
	Policy           rescue.Policy
	// Timeout is the limit on one attempt as asked for, and 0 if none was. See CapTimeout.
	Timeout      time.Duration
	TotalTimeout time.Duration
	Breaker      bool
	CacheAge     time.Duration
	// ReplayFor is how long an answer is replayed to duplicates. Solo turns sharing off altogether.
	ReplayFor time.Duration
	// DefaultTTL is true if ReplayFor is the default for a key, which a write's result outlasts.
	DefaultTTL      bool
	Solo            bool
	Flow            call.FlowLimit
	FollowRedirects bool
	// Job is nil for a waiting call.
	Job *Job
}

// Job is what the headers of a job ask for.
type Job struct {
	// Fallback makes one attempt while the caller waits, and a job only of the rest.
	Fallback bool
	Callback call.CallbackURL
	// Delay is how long from now the job is due, and Deadline how long after that it may still be tried.
	Delay, Deadline time.Duration
}

// Parse checks every header. Its error is a problem that names the first header at fault.
func (v *Values) Parse() (Controls, error) {
	p := parser{values: v}
	c := Controls{
		Target:          p.url(TargetURL),
		Failover:        p.url(FailoverURL),
		Job:             p.job(),
		Breaker:         p.onOff(CircuitBreaker),
		Flow:            p.flow(),
		FollowRedirects: p.followRedirects(),
	}
	c.Policy = p.policy(c.Job != nil)
	c.Timeout = p.positive(ProxyTimeout, 0, anyLength)
	if attempt := p.positive(AttemptTimeout, 0, anyLength); attempt > 0 {
		c.Timeout, c.TotalTimeout = attempt, c.Timeout
	}
	if on, isSwitch := switchValue(v[SmartCache]); on || !isSwitch {
		c.CacheAge = p.duration(SmartCache, 0, state.MaxCacheAge)
	}
	if c.Job != nil { // no caller waits for a job, so an old reply would only hide that it failed
		c.CacheAge, c.TotalTimeout = 0, 0
	}
	c.ReplayFor, c.Solo = p.sharing()
	c.DefaultTTL = p.has(IdempotencyKey) && !p.has(IdempotencyTTL)
	p.checkCredentials()
	p.checkExtraction()
	return c, cmp.Or(p.checkDestination(), p.err)
}

// CapTimeout returns the limit on one attempt, given the one asked for (0 for none) and the gateway's --max-timeout.
func (c *Controls) CapTimeout(asked, maxTimeout time.Duration) (timeout time.Duration, capped bool) {
	if c.Job != nil {
		maxTimeout = max(maxTimeout, maxJobTimeout)
	}
	return min(cmp.Or(asked, maxTimeout), maxTimeout), asked > maxTimeout
}

func (p *parser) checkDestination() error {
	switch target, route := p.has(TargetURL), p.has(RouteKey); {
	case target && route:
		return problem.New(problem.InvalidTarget, "%s and %s were both sent. Send exactly one.", TargetURL, RouteKey)
	case !target && !route:
		return problem.New(problem.InvalidTarget, "Say where the call goes, with %s or %s. Example: %[1]s: %[3]s",
			TargetURL, RouteKey, specs[TargetURL].example)
	}
	return nil
}

func (p *parser) job() *Job {
	fallback := p.is(Async, "fallback")
	async, isSwitch := switchValue(p.values[Async])
	if !isSwitch && !fallback {
		p.fail(Async, "is not on, off or fallback")
	}
	if !async && !fallback && !p.has(WebhookCallback) && !p.has(Delay) {
		if p.has(Deadline) {
			p.fail(Deadline, "applies to a job only; add X-Proxy-Async: on, or limit a waiting call with X-Proxy-Timeout")
		}
		return nil
	}
	if fallback && p.has(Delay) {
		p.fail(Delay, "cannot go with X-Proxy-Async: fallback, which makes its first attempt at once")
	}
	return &Job{
		Fallback: fallback,
		Callback: p.callbackURL(),
		Delay:    p.delay(),
		Deadline: p.positive(Deadline, defaultDeadline, maxDeadline),
	}
}

func (p *parser) followRedirects() bool {
	manual := p.is(Redirect, "manual")
	if p.has(Redirect) && !manual && !p.is(Redirect, "follow") {
		p.fail(Redirect, "is not follow or manual")
	}
	return !manual
}

func (p *parser) policy(job bool) rescue.Policy {
	maxRetries, maxWait := maxCallRetries, maxCallRetryWait
	if job {
		maxRetries, maxWait = maxJobRetries, maxJobRetryWait
	}
	policy := rescue.Policy{
		Retries:    p.count(RetryCount, 0, maxRetries),
		Delay:      p.duration(RetryDelay, defaultRetryDelay, anyLength),
		MaxDelay:   p.positive(RetryMaxDelay, maxCallRetryWait, maxWait),
		RetryOn:    p.failures(RetryOn),
		FailoverOn: p.failures(FailoverOn),
	}
	if job && p.has(Deadline) && !p.has(RetryCount) {
		policy.Retries = math.MaxInt32
		policy.Delay = max(policy.Delay, time.Millisecond) // a wait of zero never doubles
	}
	return policy
}

func (p *parser) sharing() (replayFor time.Duration, solo bool) {
	if !p.has(IdempotencyKey) {
		replayFor = p.duration(IdempotencyTTL, 0, maxKeyTTL)
		return replayFor, replayFor == 0 && p.has(IdempotencyTTL)
	}
	if utf8.RuneCountInString(p.values[IdempotencyKey]) > maxKeyLength {
		p.fail(IdempotencyKey, "is longer than 255 characters")
	}
	return p.duration(IdempotencyTTL, defaultKeyTTL, maxKeyTTL), false
}

func (p *parser) checkCredentials() {
	if p.has(IdentityKey) && p.has(MasterKey) {
		p.fail(IdentityKey, "cannot go with X-Proxy-Master-Key; send either the upstream's secret or the passphrase of a stored one")
	}
	p.check(AuthHeader, credential.CheckHeader)
	p.check(AuthTemplate, credential.CheckTemplate)
}

func (p *parser) checkExtraction() {
	if p.has(ExtractMap) && p.has(ExtractRedirect) {
		p.fail(ExtractMap, "cannot go with X-Extract-Redirect; send one of them")
	}
	p.check(ExtractMap, mapping.Check(mapping.ParseMap))
	p.check(ExtractRedirect, mapping.Check(mapping.ParseRedirect))
}

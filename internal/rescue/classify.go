package rescue

import (
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"mirapi/events"
	"mirapi/internal/upstream"
)

// Advice is the upstream's own word on retrying.
type Advice struct {
	// Retry and DoNotRetry come from Stripe-Should-Retry, X-Should-Retry or Transient-Error.
	Retry, DoNotRetry bool
	// Wait comes from Retry-After-Ms or Retry-After.
	Wait time.Duration
}

// ReadAdvice reads a reply's header.
func ReadAdvice(header http.Header, now time.Time) Advice {
	var advice Advice
	for _, name := range []string{"Stripe-Should-Retry", "X-Should-Retry", "Transient-Error"} {
		word := header.Get(name)
		advice.Retry = advice.Retry || strings.EqualFold(word, "true")
		advice.DoNotRetry = advice.DoNotRetry || strings.EqualFold(word, "false")
	}
	after := header.Get("Retry-After")
	if wait, ok := parseWait(header.Get("Retry-After-Ms"), time.Millisecond); ok {
		advice.Wait = wait
	} else if wait, ok := parseWait(after, time.Second); ok {
		advice.Wait = wait
	} else if date, err := http.ParseTime(after); err == nil {
		advice.Wait = max(0, date.Sub(now))
	}
	return advice
}

// forever stands for a wait too long to count. It leaves room to be added to a time.
const forever = 100 * 365 * 24 * time.Hour

func parseWait(text string, unit time.Duration) (time.Duration, bool) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) || number < 0 || math.IsNaN(number) {
		return 0, false
	}
	return time.Duration(min(number*float64(unit), float64(forever))), true
}

// Classify says whether a response from the current target is a failure.
func (plan Plan) Classify(p Progress, status int, advice Advice) events.Cause {
	policy := plan.Policy
	switch {
	case status >= http.StatusBadRequest && isInProgress(p.Indeterminate, plan.Targets[p.Target].Host, status):
		return events.Cause_IN_PROGRESS
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests,
		policy.RetryOn.names(events.Cause_STATUS, status), policy.FailoverOn.names(events.Cause_STATUS, status),
		p.Target > 0 && isMisconfigured(status):
		return events.Cause_STATUS
	case status >= http.StatusBadRequest && advice.Retry && !advice.DoNotRetry && policy.RetryOn.IsZero():
		return events.Cause_TRANSIENT
	}
	return events.Cause_NO_FAILURE
}

// isInProgress reports whether the status can mean that host is still processing one of the earlier writes.
func isInProgress(writes []IndeterminateWrite, host string, status int) bool {
	return slices.ContainsFunc(writes, func(write IndeterminateWrite) bool { return write.Host == host && !write.KeyReplaced }) &&
		slices.Contains(upstream.Lookup(host).InProgressStatuses, status)
}

// isMisconfigured reports whether a status from a later target more likely means a wrong key or path than an answer.
func isMisconfigured(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound
}

package simulation_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// application is one commit at a provider.
type application struct {
	provider *provider
	// symptom is what the gateway learned of that request. A crash or a restore makes it a reset.
	symptom observation
	// accepted is true once a person has chosen to risk a duplicate of it.
	accepted bool
}

// oracle judges a history by what the providers did and what the user asked for. It uses none of the gateway's code.
type oracle struct {
	retryOn, failoverOn string
	applications        []*application
	violation           string
}

func (o *oracle) fail(format string, args ...any) {
	if o.violation == "" {
		o.violation = fmt.Sprintf(format, args...)
	}
}

// listNames reports whether the value of X-Retry-On or X-Failover-On names the symptom.
func listNames(list string, symptom observation) bool {
	names := strings.Split(list, ",")
	return slices.Contains(names, symptom.String()) || !symptom.redirected && symptom.status >= 500 && slices.Contains(names, "5xx")
}

// recordApplication checks that the write is applied once, unless the policy allows a resend that no key protects.
func (o *oracle) recordApplication(next *application) {
	for _, earlier := range o.applications {
		switch {
		case earlier.accepted:
		case earlier.provider != next.provider && listNames(o.failoverOn, earlier.symptom):
		case earlier.provider == next.provider && next.provider.keyLifetime == 0 && listNames(o.retryOn, earlier.symptom):
		default:
			o.fail("applied twice: at %s (%s), and then at %s", earlier.provider.host, earlier.symptom, next.provider.host)
		}
	}
	o.applications = append(o.applications, next)
}

// acceptDuplicates records a person's decision to resend the applications that match.
func (o *oracle) acceptDuplicates(match func(*application) bool) {
	for _, earlier := range o.applications {
		earlier.accepted = earlier.accepted || match(earlier)
	}
}

// eraseSymptoms makes resets of the applications from that index on, which a crash or a restore has made the gateway lose.
func (o *oracle) eraseSymptoms(firstIndex int) {
	for _, erased := range o.applications[firstIndex:] {
		erased.symptom = observation{failure: "reset"}
	}
}

// report is what the client is told: a response, or the end of a job.
type report struct {
	// status is 0 if no upstream response is shown.
	status       int
	maybeApplied []string
	// conclusive is true if the gateway presents the status as the operation's result: a replay, or an answered job.
	conclusive bool
	replayed   bool
}

func (o *oracle) checkReport(r report) {
	if r.status != 0 && r.status < http.StatusBadRequest {
		if len(o.applications) == 0 {
			o.fail("status %d was reported, but nothing was applied", r.status)
		}
		return
	}
	if r.replayed && (r.status == http.StatusUnauthorized || r.status == http.StatusForbidden) {
		o.fail("status %d was replayed, so a fresh credential cannot be used", r.status)
	}
	for _, applied := range o.applications {
		if applied.accepted && applied.provider.undeclared { // its user resent it, and only the user knows that it has no keys
			continue
		}
		if r.conclusive {
			o.fail("status %d was presented as the result, but %s applied the write", r.status, applied.provider.host)
		}
		if !slices.Contains(r.maybeApplied, applied.provider.host) {
			o.fail("%s applied the write, but status %d was reported with maybe applied %v", applied.provider.host, r.status, r.maybeApplied)
		}
	}
}

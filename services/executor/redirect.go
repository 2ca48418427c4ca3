package executor

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/outbound"
	"mirapi/internal/problem"
	"mirapi/internal/upstream"
)

const (
	maxRedirects = 5
	// maxDrainedBytes is the largest redirect body that is read so that its connection can be reused.
	maxDrainedBytes = 4 << 10

	writeRedirectedDetail = "The upstream accepted the write before it redirected: do not send it again."
)

// isRedirect reports whether the Fetch standard follows the response.
func isRedirect(resp outbound.Response) bool {
	switch resp.Status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return resp.Header.Get("Location") != ""
	}
	return false
}

// followRedirect changes req into the request that the redirect asks for, and sends it. A client that followed the
// redirect itself would send the gateway's key and the upstream's credentials to the new host.
func (r *run) followRedirect(ctx context.Context, t *try, req *outbound.Request, redirect outbound.Response) (outbound.Response, error) {
	if redirect.Length > 0 && redirect.Length <= maxDrainedBytes {
		_, _ = io.Copy(io.Discard, redirect.Body) // after an error the connection is closed instead
	}
	_ = redirect.Body.Close()
	t.RedirectCount++
	if r.plan.Write && redirect.Status <= http.StatusSeeOther {
		t.WriteRedirected = true
	}
	if t.WriteRedirected { // the client's disconnect must not lose the response to a write that was accepted
		ctx = context.WithoutCancel(ctx)
	}

	location, err := req.URL.Resolve(redirect.Header.Get("Location"))
	switch {
	case t.RedirectCount > maxRedirects:
		return outbound.Response{}, t.redirectError(problem.RedirectFailed, fmt.Sprintf("it redirected more than %d times", maxRedirects))
	case err != nil:
		return outbound.Response{}, t.redirectError(problem.RedirectFailed, "its Location cannot be used: "+err.Error())
	case location.Host != t.Host && r.Circuits.Look(r.call.Tenant, location.Host, false).ByOperator:
		return outbound.Response{}, t.redirectError(problem.CircuitOpen, "an operator holds the circuit for "+location.Host+" open")
	}
	r.redirectRequest(t, req, redirect.Status, location)
	resp, err := r.Client.Do(ctx, req)
	if err != nil {
		if failure := outbound.ErrorOf(err); failure.Cause == events.Cause_NOT_SENDABLE {
			return resp, t.redirectError(failure.Refusal.Code, strings.TrimSuffix(failure.Refusal.Detail, "."))
		} else if failure.Cause == events.Cause_OVERLOADED && t.WriteRedirected {
			return resp, t.redirectError(problem.Overloaded, "the gateway could not open another connection")
		}
	}
	return resp, err
}

// redirectRequest rewrites req as the Fetch standard does, and keeps credentials on the target's registrable domain.
func (r *run) redirectRequest(t *try, req *outbound.Request, status int, location call.URL) {
	keyHeader := upstream.Lookup(t.Host).KeyHeader
	var credentialName string
	if index := slices.IndexFunc(req.Override, func(f call.Field) bool { return f.Name != keyHeader }); index >= 0 {
		credentialName = req.Override[index].Name
	}
	sameDomain := call.SharesCredentials(req.URL, location)
	if !sameDomain {
		req.Header = req.Header.WithoutCredentials()
	}
	if credentialName != "" && (!sameDomain || !r.credentialCovers(t.target, location)) {
		req.Override = req.Override.Without(credentialName)
	}
	req.URL = location

	if status <= http.StatusFound && req.Method == http.MethodPost ||
		status == http.StatusSeeOther && req.Method != http.MethodGet && req.Method != http.MethodHead {
		req.Method, req.Body = http.MethodGet, nil
		req.Override = req.Override.Without(keyHeader)
		req.Header = slices.DeleteFunc(slices.Clone(req.Header), func(f call.Field) bool {
			return strings.HasPrefix(f.Name, "Content-") || slices.Contains(bodyHeaders, f.Name) ||
				strings.EqualFold(f.Name, keyHeader) || f.Name == "Idempotency-Key"
		})
	}
}

func (t *try) redirectError(code problem.Code, cause string) *outbound.Error {
	detail := fmt.Sprintf("The redirect from %s was not followed: %s.", t.Host, cause)
	if t.WriteRedirected {
		detail += " " + writeRedirectedDetail
	}
	return &outbound.Error{Cause: events.Cause_REDIRECT, Refusal: problem.New(code, "%s", detail)}
}

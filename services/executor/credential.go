package executor

import (
	"mirapi/internal/call"
	"mirapi/internal/outbound"
	"mirapi/internal/problem"
)

// injectCredential adds a target's stored credential as it is now: a waiting job uses a rotated secret, and fails on
// a deleted one.
func (r *run) injectCredential(target *call.Target, req *outbound.Request) *problem.Problem {
	use := target.Credential
	if use == nil {
		return nil
	}
	stored := r.Credentials.Credentials(r.call.Tenant).Find(use.ID)
	if stored == nil {
		return problem.New(problem.CredentialRefused, "Nothing was sent to %s: its stored credential has been deleted.", target.URL.Host)
	}
	field, err := stored.Field(use, req.URL)
	if err != nil {
		return problem.New(problem.CredentialRefused, "Nothing was sent to %s: %v.", target.URL.Host, err)
	}
	req.Override = append(req.Override, field)
	return nil
}

// credentialCovers reports whether the target's stored credential may be sent to the URL.
func (r *run) credentialCovers(target *call.Target, url call.URL) bool {
	stored := r.Credentials.Credentials(r.call.Tenant).Find(target.Credential.ID)
	return stored != nil && stored.Covers(url)
}

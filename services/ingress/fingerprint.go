package ingress

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"mirapi/internal/call"
	"mirapi/internal/control"
	"mirapi/internal/seal"
	"mirapi/internal/state"
	"mirapi/internal/upstream"
)

func newBodyHash(secret seal.Secret) seal.QuickHash {
	return secret.Box("fingerprint").QuickHash("body")
}

// planDeduplication decides whether the request may share another's execution, and fingerprints it if need be.
func (r *request) planDeduplication(quick seal.QuickHash) {
	implicit := !r.call.CallerKeyed && r.controls.ReplayFor == 0
	// A read that joined an earlier one could miss a write between them, and so could the second of two equal PUTs.
	if implicit && (!r.call.IsWrite() || slices.ContainsFunc(r.call.Targets, isGenerationAPI)) {
		r.controls.Solo = true
	}
	if !r.controls.Solo || r.call.CacheAge > 0 {
		r.fingerprint(quick)
	}
	// An SDK's first attempt repeats nothing. It still takes a free lock, so that the SDK's own retry finds it.
	r.claim.NoSharing = implicit && r.header.Get("X-Stainless-Retry-Count") == "0"
}

func isGenerationAPI(target call.Target) bool { return upstream.Lookup(target.URL.Host).Generation }

// fingerprint works out which requests are duplicates of this one, and which share its cache entry.
// Keyed claims are stored under these digests, so what goes into them is part of the stored format.
func (r *request) fingerprint(quick seal.QuickHash) {
	key := r.values[control.IdempotencyKey]
	boundary := multipartBoundary(r.header.Get("Content-Type"))
	// A fleeting fingerprint serves only to find the duplicates of the moment, and takes two short cuts.
	fleeting := key == "" && r.controls.ReplayFor == 0 && r.call.CacheAge == 0

	// The content is what must be the same under one key: method, target, body and credentials.
	t := transcript(r.room.bytes[:0]).add(r.call.Tenant, r.call.Method, r.call.Route)
	if r.route != nil { // not its targets, which an operator may change between a request and its repeat
		t = t.add(r.path, r.query)
	} else {
		t = t.addURL(r.call.Targets[0].URL)
	}
	if fleeting && boundary == "" {
		t = quick.Append(t, r.call.Body)
	} else {
		t = t.addDigest(hashBody(r.call.Body, boundary))
	}
	if key != "" {
		r.operation = t.sum()
	}
	t = t.add(r.values[control.IdentityKey])
	for _, target := range r.call.Targets {
		if use := target.Credential; use != nil && !target.Failover {
			t = t.add(use.ID, use.Header, use.Template)
		}
	}
	for _, f := range r.header {
		if call.IsCredential(f.Name) && !r.isVolatile(f.Name) {
			t = t.add(f.Name, f.Value)
		}
	}
	var content call.Digest
	if fleeting {
		t = t.add("") // no header has this name, so it ends their list
	} else {
		content = t.sum()
		t = t[:0].addDigest(content)
	}

	t = t.add(r.call.ExtractMap, r.call.ExtractRedirect, r.values[control.FailoverIdentityKey])
	for _, f := range r.header {
		switch {
		case r.isVolatile(f.Name):
		case key != "" && f.Name == "Idempotency-Key": // replaced by the gateway's, and new on each of an SDK's calls
		case boundary != "" && f.Name == "Content-Type":
			t = t.add(f.Name, strings.Replace(f.Value, boundary, "", 1))
		default:
			t = t.add(f.Name, f.Value)
		}
	}
	if strings.EqualFold(r.values[control.Redirect], "manual") {
		t = t.add("manual redirect")
	}
	if r.call.CacheAge > 0 {
		r.call.CacheKey = t.add("cache", key).sum()
	}
	if key != "" {
		r.claim = state.Claim{Tenant: r.call.Tenant, Key: t[:0].add("key", r.call.Tenant, key).sum(), Content: content, Keyed: true}
		return
	}
	// Without a key, requests that ask for different handling are not duplicates. The gateway's key says only who
	// the tenant is, and the passphrase has been verified.
	controls := r.values
	controls[control.Key], controls[control.MasterKey] = "", ""
	r.claim = state.Claim{Key: t.add("controls").add(controls[:control.Redirect]...).sum(), Content: content}
}

// isVolatile reports whether a header changes from call to call without changing what is asked.
func (r *request) isVolatile(name string) bool {
	switch name {
	case "Traceparent", "Tracestate", "Baggage", "Sentry-Trace", "X-Request-Id", "User-Agent":
		return true
	}
	return strings.HasPrefix(name, "X-Stripe-Client-") || strings.HasPrefix(name, "X-Stainless-") ||
		slices.ContainsFunc(r.tenant.VolatileHeaders, func(volatile string) bool { return strings.EqualFold(volatile, name) })
}

// transcript is texts to be hashed, each behind its length so that no two lists give the same bytes.
type transcript []byte

// add is not inlined, since twenty copies of it cost more in the instruction cache than the calls do.
//
//go:noinline
func (t transcript) add(texts ...string) transcript {
	for _, text := range texts {
		t = append(binary.AppendUvarint(t, uint64(len(text))), text...)
	}
	return t
}

func (t transcript) addURL(u call.URL) transcript {
	scheme := "http"
	if u.TLS {
		scheme = "https"
	}
	return t.add(scheme, u.Host, u.Path, u.Query)
}

func (t transcript) addDigest(d call.Digest) transcript { return append(t, d[:]...) }

func (t transcript) sum() call.Digest { return sha256.Sum256(t) }

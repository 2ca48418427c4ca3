package ingress

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"mirapi/internal/call"
	"mirapi/internal/control"
	"mirapi/internal/registry"
	"mirapi/internal/seal"
)

// fingerprinted returns a charge, changed by change, after its fingerprint has been taken under the secret.
func fingerprinted(secret seal.Secret, change func(*request)) *request {
	r := &request{
		tenant: &registry.Tenant{},
		header: call.Header{{Name: "Content-Type", Value: "application/json"}, {Name: "X-Api-Key", Value: "sk_1"}},
		call: &call.Call{Tenant: "acme", Method: "POST", Body: []byte(`{"amount":2000}`), Targets: []call.Target{
			{URL: call.URL{TLS: true, Host: "api.example.com:443", Path: "/v1/charges"}},
		}},
	}
	r.values[control.RetryCount] = "3"
	change(r)
	r.fingerprint(newBodyHash(secret))
	return r
}

// A repeat must find what an earlier version stored.
func TestDigestsThatAreStoredDoNotChange(t *testing.T) {
	t.Parallel()
	secret := seal.NewSecret()
	keyed := fingerprinted(secret, func(r *request) { r.values[control.IdempotencyKey] = "order_789" })
	replayed := fingerprinted(secret, func(r *request) { r.controls.ReplayFor = time.Hour })
	cached := fingerprinted(secret, func(r *request) { r.call.CacheAge = time.Hour })
	assert.Equal(t, "30cfa6d81cf11cd7 27d71f2204c354ba a79e48abdce0e478 0bc112ba28150796",
		fmt.Sprintf("%x %x %x %x", keyed.claim.Key[:8], keyed.claim.Content[:8], replayed.claim.Key[:8], cached.call.CacheKey[:8]))
}

func TestEveryByteOfABodyTellsDuplicatesApart(t *testing.T) {
	t.Parallel()
	secret := seal.NewSecret()
	keyOf := func(secret seal.Secret, body []byte) call.Digest {
		return fingerprinted(secret, func(r *request) { r.call.Body = body }).claim.Key
	}
	const size = 300
	zeros := keyOf(secret, make([]byte, size))
	assert.Equal(t, zeros, keyOf(secret, make([]byte, size)), "nodes with one secret agree")
	assert.NotEqual(t, zeros, keyOf(seal.NewSecret(), make([]byte, size)), "without the secret, no collision can be planned")

	seen := map[call.Digest]bool{zeros: true}
	for i := range size {
		changed := make([]byte, size)
		changed[i] = 1
		seen[keyOf(secret, changed)], seen[keyOf(secret, make([]byte, i))] = true, true
	}
	assert.Len(t, seen, 1+2*size)
}

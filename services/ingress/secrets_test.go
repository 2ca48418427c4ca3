package ingress

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"mirapi/internal/call"
)

func TestWithoutCredentials(t *testing.T) {
	kept := call.Header{{Name: "Idempotency-Key", Value: "k"}, {Name: "Stripe-Version", Value: "v"}}
	header := kept
	for _, name := range []string{"Authorization", "X-Api-Key", "Plaid-Secret", "Cookie", "X-Hub-Signature", "X-Csrf-Token", "X-Password"} {
		header = header.With(name, "planted")
	}
	header, query := withoutCredentials(header, "a=%7e&API_KEY=planted&b=key&%74oken=planted&c=1;secret=planted&&d")
	assert.Equal(t, kept, header)
	assert.Equal(t, "a=%7e&b=key&&d", query)
}

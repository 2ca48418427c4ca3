package executor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/internal/call"
)

// The request is only built here, never sent: these names cannot be given to a loopback server.
func TestPayPalGetsTheKeyUnderItsOwnName(t *testing.T) {
	for target, name := range map[string]string{
		"https://api-m.paypal.com":         "PayPal-Request-Id",
		"https://API-M.sandbox.PayPal.com": "PayPal-Request-Id",
		"https://notpaypal.com":            "Idempotency-Key",
		"https://paypal.com.evil.test":     "Idempotency-Key",
	} {
		url, err := call.ParseURL(target)
		require.NoError(t, err)
		r := &run{Engine: New(Config{}), call: &call.Call{Method: "POST", UpstreamKey: "order_789"}}
		turn := &try{target: &call.Target{URL: url}}
		turn.Host = url.Host
		assert.Equal(t, call.Header{{Name: name, Value: "order_789"}}, r.request(turn).Override, target)
	}
}

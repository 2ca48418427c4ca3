package upstream_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"mirapi/internal/upstream"
)

func TestLookup(t *testing.T) {
	for host, expected := range map[string]upstream.KeySupport{
		"api.stripe.com:443": upstream.KeysSupported,
		"1797a841fbb37ca7-shop-checkout-live.adyenpayments.com:443": upstream.KeysSupported,
		"api.dublin.ie1.twilio.com:443":                             upstream.KeysUnsupported,
		"api.eu.sendgrid.com:443":                                   upstream.KeysUnsupported,
		"notstripe.com:443":                                         upstream.KeysAssumed,
		"stripe.com.example.test:443":                               upstream.KeysAssumed,
		"[::1]:443":                                                 upstream.KeysAssumed,
	} {
		assert.Equal(t, expected, upstream.Lookup(host).Keys, host)
	}
	assert.Equal(t, 6*time.Hour, upstream.Lookup("api-m.sandbox.paypal.com:443").KeyTTL)
	assert.True(t, upstream.Lookup("shop.openai.azure.com:443").Generation)
	assert.False(t, upstream.Lookup("management.azure.com:443").Generation)
}

func TestFitKey(t *testing.T) {
	key := strings.Repeat("k", 39)
	assert.Equal(t, key, upstream.FitKey(key, 39))
	assert.Equal(t, key, upstream.FitKey(key, 0))
	assert.Equal(t, "928586ea-91c0-52fb-b69a-637fbda515b8", upstream.FitKey(key, 38), "version 5 in the URL namespace")
}

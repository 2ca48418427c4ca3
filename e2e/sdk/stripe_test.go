package sdk_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v87"

	"mirapi/e2e/rig"
)

func stripeThrough(t *testing.T, upstream *rig.Upstream) *stripe.Client {
	c := rig.NewTenant(t)
	config := stripeConfig(viaGateway{url: &url.URL{Scheme: "http", Host: c.Gateway.Addr()}, key: c.Key})
	config.URL, config.LeveledLogger = stripe.String(upstream.URL), &stripe.LeveledLogger{Level: stripe.LevelNull}
	return stripe.NewClient("sk_test_1", stripe.WithBackends(stripe.NewBackendsWithConfig(config)))
}

// ledger charges once for each Idempotency-Key, as Stripe does. Its first charge goes through but is never answered.
type ledger struct {
	mu      sync.Mutex
	charges map[string]int
}

func (l *ledger) charge(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	key := r.Header.Get("Idempotency-Key")
	first := len(l.charges) == 0
	if l.charges[key] == 0 {
		l.charges[key] = len(l.charges) + 1
	}
	body := fmt.Sprintf(`{"id":"pi_%d","object":"payment_intent","status":"succeeded"}`, l.charges[key])
	l.mu.Unlock()
	if first {
		rig.Hang(w, r)
	}
	rig.Respond(200, body, jsonType)(w, r)
}

func payment(header http.Header) *stripe.PaymentIntentCreateParams {
	return &stripe.PaymentIntentCreateParams{
		Amount: stripe.Int64(2000), Currency: stripe.String("usd"), Headers: header,
	}
}

func TestStripeChargesOnceWhenTheFirstAttemptTimesOut(t *testing.T) {
	t.Parallel()
	upstream := rig.NewUpstream(t, (&ledger{charges: map[string]int{}}).charge)

	intent, err := stripeThrough(t, upstream).V1PaymentIntents.Create(t.Context(), payment(http.Header{"X-Proxy-Timeout": {"3s"}}))

	require.NoError(t, err)
	assert.Equal(t, "pi_1", intent.ID)
	assert.Equal(t, "retry", intent.LastResponse.Header.Get("X-Rescued"))
	retry := upstream.Await(t, 2)
	assert.Equal(t, "/v1/payment_intents", retry.URI)
	assert.Equal(t, "Bearer sk_test_1", retry.Header.Get("Authorization"))
	assert.Equal(t, "amount=2000&currency=usd", retry.Body)
}

// The SDK makes a new random key for each call, so only the proxy key can tie two calls to one order.
func TestStripeChargesOnceWhenTheApplicationCallsTwice(t *testing.T) {
	t.Parallel()
	upstream := rig.NewUpstream(t, (&ledger{charges: map[string]int{}}).charge)
	client := stripeThrough(t, upstream)
	for range 2 {
		header := http.Header{"X-Proxy-Timeout": {"3s"}, "X-Proxy-Idempotency-Key": {"order_789"}}
		intent, err := client.V1PaymentIntents.Create(t.Context(), payment(header))
		require.NoError(t, err)
		assert.Equal(t, "pi_1", intent.ID)
	}
	assert.Equal(t, 2, upstream.Count())
}

func TestStripeUploadSurvivesARetry(t *testing.T) {
	t.Parallel()
	upstream := rig.NewUpstream(t, unavailable, rig.Respond(200, `{"id":"file_1","object":"file"}`, jsonType))

	file, err := stripeThrough(t, upstream).V1Files.Create(t.Context(), &stripe.FileCreateParams{
		FileReader: strings.NewReader(upload), Filename: stripe.String("receipt.pdf"), Purpose: stripe.String("dispute_evidence"),
	})

	require.NoError(t, err)
	assert.Equal(t, "file_1", file.ID)
	assertUploadedTwice(t, upstream)
}

func TestStripeReadsItsOwnErrorsAndTheGateways(t *testing.T) {
	t.Parallel()
	upstream := rig.NewUpstream(t,
		rig.Respond(402, `{"error":{"type":"card_error","code":"card_declined","message":"Declined."}}`, jsonType), rig.Drop)
	client := stripeThrough(t, upstream)
	failure := func(description string) (failure *stripe.Error) {
		params := payment(nil)
		params.Description = &description
		_, err := client.V1PaymentIntents.Create(t.Context(), params)
		require.ErrorAs(t, err, &failure)
		return failure
	}

	assert.Equal(t, stripe.ErrorCodeCardDeclined, failure("declined").Code)
	assert.Equal(t, 1, upstream.Count())

	refused := failure("paid with " + card)
	assert.Equal(t, stripe.ErrorTypeInvalidRequest, refused.Type)
	assert.EqualValues(t, "card_data_detected", refused.Code)
	assert.Contains(t, refused.Msg, "description")

	lost := failure("dropped")
	assert.Equal(t, stripe.ErrorTypeAPI, lost.Type)
	assert.Equal(t, 502, lost.HTTPStatusCode)
	assert.Contains(t, lost.Msg, "may have")
}

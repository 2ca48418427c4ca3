package sdk_test

// docs/sdks.md shows these declarations, and a test keeps the two alike.

import (
	"net/http"
	"net/url"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v4"
	openaioption "github.com/openai/openai-go/v4/option"
	"github.com/stripe/stripe-go/v87"
)

func newOpenAI(gatewayURL, gatewayKey, target, apiKey string) openai.Client {
	return openai.NewClient(
		openaioption.WithBaseURL(gatewayURL+"/v1"),
		openaioption.WithUnsafeAllowHTTP(), // only for an http:// gateway on localhost
		openaioption.WithAPIKey(apiKey),
		openaioption.WithHeader("X-MirApi-Key", gatewayKey),
		openaioption.WithHeader("X-Target-URL", target), // https://api.openai.com
		openaioption.WithHeader("X-Retry-Count", "2"),
		openaioption.WithHeader("X-Retry-On", "connect,reset,429,5xx"),
		openaioption.WithMaxRetries(0),
	)
}

func newAnthropic(gatewayURL, gatewayKey, target, apiKey string) anthropic.Client {
	return anthropic.NewClient(
		anthropicoption.WithBaseURL(gatewayURL),
		anthropicoption.WithAPIKey(apiKey),
		anthropicoption.WithHeader("X-MirApi-Key", gatewayKey),
		anthropicoption.WithHeader("X-Target-URL", target), // https://api.anthropic.com
		anthropicoption.WithHeader("X-Retry-Count", "2"),
		anthropicoption.WithHeader("X-Retry-On", "connect,reset,429,5xx"),
		anthropicoption.WithMaxRetries(0),
	)
}

// viaGateway sends each request to the gateway, with its own URL as the target.
type viaGateway struct {
	url *url.URL
	key string
}

func (g viaGateway) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-MirApi-Key", g.key)
	r.Header.Set("X-Target-URL", r.URL.String())
	r.Header.Set("X-Retry-Count", "2")
	r.URL, r.Host = g.url, g.url.Host
	return http.DefaultTransport.RoundTrip(r)
}

func stripeConfig(gateway viaGateway) *stripe.BackendConfig {
	return &stripe.BackendConfig{HTTPClient: &http.Client{Transport: gateway}, MaxNetworkRetries: stripe.Int64(0)}
}

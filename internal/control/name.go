// Package control reads the X-* headers, and their query aliases, that tell the gateway what to do with a request.
package control

import (
	"net/http"
	"strings"
)

// Name is one control header.
type Name int

// The control headers. docs/headers.md explains each.
const (
	Key Name = iota
	TargetURL
	RouteKey
	RetryCount
	RetryDelay
	RetryMaxDelay
	RetryOn
	FailoverOn
	ProxyTimeout
	AttemptTimeout
	CircuitBreaker
	FailoverURL
	FailoverIdentityKey
	SmartCache
	IdempotencyKey
	IdempotencyTTL
	IdentityKey
	MasterKey
	CredentialID
	AuthHeader
	AuthTemplate
	WebhookCallback
	Async
	Delay
	Deadline
	RateLimit
	Concurrency
	ExtractMap
	ExtractRedirect
	// Redirect stays last: stored fingerprints cover the headers before it by position.
	Redirect
	nameCount
)

type spec struct {
	header, example string
	// aliases are query parameters, for senders that cannot set headers.
	aliases []string
	// perRequest headers name a caller, a secret or one operation, so a route cannot give them a default.
	perRequest bool
}

var specs = [nameCount]spec{
	Key:                 {"X-MirApi-Key", "la_ and 48 hex digits", []string{"mirapi_key", "apiKey"}, true},
	TargetURL:           {"X-Target-URL", "https://api.example.com/v1/charges", []string{"target_url", "target"}, true},
	RouteKey:            {"X-Route-Key", "chat", []string{"route_key", "route"}, true},
	RetryCount:          {"X-Retry-Count", "3", []string{"retry_count", "retries"}, false},
	RetryDelay:          {"X-Retry-Delay", "500ms", []string{"retry_delay", "delay"}, false},
	RetryMaxDelay:       {"X-Retry-Max-Delay", "5s", nil, false},
	RetryOn:             {"X-Retry-On", "connect,5xx,429", nil, false},
	FailoverOn:          {"X-Failover-On", "connect,timeout,503", nil, false},
	ProxyTimeout:        {"X-Proxy-Timeout", "10s", []string{"proxy_timeout", "timeout"}, false},
	AttemptTimeout:      {"X-Attempt-Timeout", "2s", []string{"attempt_timeout"}, false},
	CircuitBreaker:      {"X-Circuit-Breaker", "on", []string{"circuit_breaker", "cb"}, false},
	FailoverURL:         {"X-Failover-URL", "https://backup.example.com/v1/charges", []string{"failover_url"}, false},
	FailoverIdentityKey: {"X-Failover-Identity-Key", "Bearer TOKEN", nil, true},
	SmartCache:          {"X-Smart-Cache", "300s", []string{"smart_cache", "cache"}, false},
	IdempotencyKey:      {"X-Proxy-Idempotency-Key", "order_789", nil, true},
	IdempotencyTTL:      {"X-Proxy-Idempotency-TTL", "10m", nil, false},
	IdentityKey:         {"X-Identity-Key", "Bearer TOKEN", nil, true},
	MasterKey:           {"X-Proxy-Master-Key", "PASSPHRASE", nil, true},
	CredentialID:        {"X-Credential-ID", "stripe-live", nil, false},
	AuthHeader:          {"X-Proxy-Auth-Header", "X-Api-Key", nil, false},
	AuthTemplate:        {"X-Proxy-Auth-Template", "Bearer {{secret}}", nil, false},
	WebhookCallback:     {"X-Webhook-Callback", "https://app.example.com/hooks/mirapi", []string{"webhook_callback", "callback"}, false},
	Async:               {"X-Proxy-Async", "on", nil, false},
	Delay:               {"X-Proxy-Delay", "15m", nil, false},
	Deadline:            {"X-Proxy-Deadline", "6h", nil, false},
	RateLimit:           {"X-Proxy-Rate-Limit", "100/1s", nil, false},
	Concurrency:         {"X-Proxy-Concurrency", "10", nil, false},
	ExtractMap:          {"X-Extract-Map", "data.id=>id", []string{"extract_map", "map"}, false},
	ExtractRedirect:     {"X-Extract-Redirect", "data.url || links.self", []string{"extract_redirect", "redirect"}, false},
	Redirect:            {"X-Proxy-Redirect", "manual", nil, false},
}

func (n Name) String() string { return specs[n].header }

var byHeader, byAlias = index()

func index() (headers, aliases map[string]Name) {
	headers, aliases = map[string]Name{}, map[string]Name{}
	for name := range nameCount {
		headers[http.CanonicalHeaderKey(name.String())] = name
		for _, alias := range specs[name].aliases {
			aliases[alias] = name
		}
	}
	return headers, aliases
}

// Reserved reports whether a header, in canonical form, is the gateway's and so is never forwarded.
func Reserved(header string) bool {
	rest, ok := strings.CutPrefix(header, "X-")
	if !ok {
		return false
	}
	switch family, _, more := strings.Cut(rest, "-"); family {
	case "Mirapi", "Target", "Route", "Retry", "Proxy", "Smart", "Failover", "Identity", "Webhook", "Extract":
		return more
	}
	_, known := byHeader[header]
	return known
}

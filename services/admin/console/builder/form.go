package builder

import (
	"net/http"
	"net/url"

	"mirapi/internal/control"
)

// Field is the form's input for one control header, whose name it has.
type Field struct {
	Header control.Name
	Label  string
	// Hint is an example, or what holds while the field is empty.
	Hint string
	// Choices, when set, are the values on offer beside none.
	Choices []string
	Wide    bool
}

// Group is the fields that make one decision.
type Group struct {
	Title  string
	Fields []Field
}

// Methods are the methods on offer.
var Methods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

// Groups are the form's fields, in the order of their headers in the curl line. None of them takes a secret.
var Groups = []Group{
	{"Destination", []Field{
		{Header: control.TargetURL, Label: "Target URL", Hint: "https://api.example.com/v1/charges", Wide: true},
		{Header: control.RouteKey, Label: "Or a route", Hint: "a route's name"},
		{Header: control.IdempotencyKey, Label: "Idempotency key", Hint: "automatic"},
		{Header: control.Redirect, Label: "Redirects", Hint: "follow", Choices: []string{"manual"}},
	}},
	{"Retries", []Field{
		{Header: control.RetryCount, Label: "Extra attempts", Hint: "0, or until a set deadline"},
		{Header: control.RetryDelay, Label: "First wait", Hint: "100ms"},
		{Header: control.RetryMaxDelay, Label: "Longest wait", Hint: "10s"},
		{Header: control.RetryOn, Label: "Retry on", Hint: "every failure"},
		{Header: control.AttemptTimeout, Label: "Timeout of an attempt", Hint: "the longest allowed"},
		{Header: control.CircuitBreaker, Label: "Circuit breaker", Hint: "off", Choices: []string{"on"}},
	}},
	{"When retries do not help", []Field{
		{Header: control.FailoverURL, Label: "Failover URL", Hint: "none", Wide: true},
		{Header: control.FailoverOn, Label: "Fail over on", Hint: "every failure"},
		{Header: control.SmartCache, Label: "Serve a reply as old as", Hint: "never"},
	}},
	{"As a job", []Field{
		{Header: control.Async, Label: "Answer 202 and go on", Hint: "off", Choices: []string{"on", "fallback"}},
		{Header: control.Delay, Label: "Start after", Hint: "at once"},
		{Header: control.Deadline, Label: "Keep trying for", Hint: "24h"},
		{Header: control.WebhookCallback, Label: "Callback URL", Hint: "none", Wide: true},
	}},
	{"Flow control", []Field{
		{Header: control.RateLimit, Label: "Rate limit", Hint: "none; such as 100/1s"},
		{Header: control.Concurrency, Label: "Attempts at once", Hint: "no limit"},
	}},
}

// Preset is a policy to start from.
type Preset struct {
	Name, method, body string
	headers            control.Values
}

// Presets begins with the one that the page opens with.
var Presets = []Preset{
	{"Payment", http.MethodPost, "amount=2000&currency=usd", control.Values{
		control.TargetURL: "https://api.example.com/v1/charges", control.IdempotencyKey: "order_789",
		control.RetryCount: "3", control.RetryDelay: "500ms", control.AttemptTimeout: "10s", control.CircuitBreaker: "on",
	}},
	{"Cached read", http.MethodGet, "", control.Values{
		control.TargetURL: "https://api.example.com/v1/rates", control.RetryCount: "2", control.AttemptTimeout: "2s",
		control.CircuitBreaker: "on", control.FailoverURL: "https://backup.example.com/v1/rates", control.SmartCache: "10m",
	}},
	{"Job", http.MethodPost, `{"to": "ops@example.com"}`, control.Values{
		control.TargetURL: "https://api.example.com/v1/messages", control.RetryDelay: "5s", control.RetryMaxDelay: "15m",
		control.CircuitBreaker: "on", control.Async: "on", control.Deadline: "6h",
		control.WebhookCallback: "https://app.example.com/hooks/mirapi",
	}},
}

// Form returns the preset as a filled-in form.
func (p Preset) Form(gatewayURL string) url.Values {
	form := url.Values{"gateway": {gatewayURL}, "method": {p.method}, "body": {p.body}, "identity": {"on"}}
	for name, value := range p.headers {
		form.Set(control.Name(name).String(), value)
	}
	return form
}

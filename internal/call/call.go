// Package call is what the ingress hands to an executor, and what comes back. The same Call serves a waiting caller
// and a job. Sealed, it crosses NATS and is stored, so its numeric tags are part of the stored format.
package call

import (
	"net/http"
	"time"

	"mirapi/events"
	"mirapi/internal/buffer"
	"mirapi/internal/rescue"
)

// Call is a request that has passed the ingress's checks, with everything decided that does not depend on a reply.
// It is not changed once it has been handed over.
type Call struct {
	ID     events.ID `cbor:"1,keyasint"`
	Tenant string    `cbor:"2,keyasint"`
	Method string    `cbor:"3,keyasint"`
	Body   []byte    `cbor:"4,keyasint,omitempty"`
	// Memory, when set, holds Body, and goes to another request once the executor has returned unless it is kept.
	Memory *buffer.Buffer `cbor:"-"`

	// Targets are tried in order, unless Race is set. There is at least one.
	Targets []Target `cbor:"5,keyasint"`
	// Route is the name of the route that gave the targets, if one did.
	Route string `cbor:"6,keyasint,omitempty"`
	// Race starts all targets, each Stagger after the one before, and takes the first answer.
	Race    bool          `cbor:"7,keyasint,omitempty"`
	Stagger time.Duration `cbor:"8,keyasint,omitempty"`

	Policy rescue.Policy `cbor:"9,keyasint"`
	// TotalTimeout, when set, limits a waiting call's attempts and waits together.
	TotalTimeout time.Duration `cbor:"10,keyasint,omitempty"`
	// Breaker holds the call back from hosts whose circuit is open.
	Breaker bool      `cbor:"11,keyasint,omitempty"`
	Flow    FlowLimit `cbor:"12,keyasint,omitzero"`
	// CacheAge, when set, keeps a 2xx reply under CacheKey, and lets an entry no older than this rescue the call.
	CacheAge time.Duration `cbor:"13,keyasint,omitempty"`
	CacheKey Digest        `cbor:"14,keyasint,omitzero"`

	// UpstreamKey, when set, is the Idempotency-Key of every attempt.
	UpstreamKey string `cbor:"15,keyasint,omitempty"`
	// CallerKeyed says that the caller gave an idempotency key, and so counts on a write being applied once.
	CallerKeyed bool `cbor:"16,keyasint,omitempty"`
	// Indeterminate is inherited from an earlier request with the same key.
	Indeterminate []rescue.IndeterminateWrite `cbor:"17,keyasint,omitempty"`

	// ReadWhole makes the executor wait for the end of a reply of unknown length before it returns it.
	ReadWhole bool `cbor:"18,keyasint,omitempty"`
	// ExtractMap and ExtractRedirect are the rules of the headers of those names, already known to parse.
	ExtractMap      string `cbor:"19,keyasint,omitempty"`
	ExtractRedirect string `cbor:"20,keyasint,omitempty"`
	// Traced says that the caller sent a traceparent, so the upstream and the callback get one too.
	Traced bool `cbor:"21,keyasint,omitempty"`
	// FollowRedirects is false for X-Proxy-Redirect: manual.
	FollowRedirects bool `cbor:"22,keyasint,omitempty"`
	// Key is set for a write that is a job and has an X-Proxy-Idempotency-Key.
	Key *KeyDigests `cbor:"23,keyasint,omitempty"`
}

// KeyDigests identify a request with an X-Proxy-Idempotency-Key.
type KeyDigests struct {
	// Key covers the tenant and the key.
	Key Digest `cbor:"1,keyasint"`
	// Operation covers the method, the target and the body. Content also covers the credentials.
	Operation Digest `cbor:"2,keyasint"`
	Content   Digest `cbor:"3,keyasint"`
}

// IsWrite reports whether sending the call twice could apply it twice.
func (c *Call) IsWrite() bool { return IsWriteMethod(c.Method) }

// IsWriteMethod reports whether the method is POST or PATCH.
func IsWriteMethod(method string) bool {
	return method == http.MethodPost || method == http.MethodPatch
}

// Plan returns the call as the retry decisions see it, without a deadline.
func (c *Call) Plan() rescue.Plan {
	destinations := make([]rescue.Destination, 0, len(c.Targets))
	for i := range c.Targets {
		destinations = rescue.AppendDestination(destinations, c.Targets[i].URL.Host, c.Targets[i].Failover)
	}
	return rescue.Plan{
		Policy: &c.Policy, Targets: destinations, Race: c.Race,
		Write: c.IsWrite(), CallerKeyed: c.CallerKeyed, SendsKey: c.CallerKeyed || c.UpstreamKey != "",
	}
}

// Target is one place that a call may go, with the headers that this place may see.
type Target struct {
	URL    URL    `cbor:"1,keyasint"`
	Header Header `cbor:"2,keyasint,omitempty"`
	// Timeout limits one attempt. TimeoutCapped says that the caller asked for more than --max-timeout.
	Timeout       time.Duration `cbor:"3,keyasint"`
	TimeoutCapped bool          `cbor:"4,keyasint,omitempty"`
	// Failover marks X-Failover-URL, which gets one attempt.
	Failover bool `cbor:"5,keyasint,omitempty"`
	// Credential is the stored credential to inject, if any.
	Credential *CredentialUse `cbor:"6,keyasint,omitempty"`
	// Reshape holds a route's rules for this target, if it has any.
	Reshape *Reshape `cbor:"7,keyasint,omitempty"`
	// MaxKeyLength, when set, is the limit that the call's UpstreamKey is fitted to. It is stored with a job, so that
	// a change to the host's profile does not change the key between attempts.
	MaxKeyLength int `cbor:"8,keyasint,omitempty"`
	// Mapped, when set, is the body after Reshape. It saves an executor in the same process from making it again.
	Mapped []byte `cbor:"-"`
}

// CredentialUse lets an executor open a stored credential. It holds the derived key and not the secret, so that a
// job uses a rotated secret and fails on a deleted one.
type CredentialUse struct {
	ID  string `cbor:"1,keyasint"`
	Key []byte `cbor:"2,keyasint"`
	// Header and Template override the credential's own when set.
	Header   string `cbor:"3,keyasint,omitempty"`
	Template string `cbor:"4,keyasint,omitempty"`
}

// Reshape fits a request to one target of a route, and that target's reply to the caller.
type Reshape struct {
	BodyMap string `cbor:"1,keyasint,omitempty"`
	// SetBody is a JSON object of constants.
	SetBody    string `cbor:"2,keyasint,omitempty"`
	ExtractMap string `cbor:"3,keyasint,omitempty"`
	// A reply whose FallbackField holds FallbackValue, in any case, is a failure.
	FallbackField string `cbor:"4,keyasint,omitempty"`
	FallbackValue string `cbor:"5,keyasint,omitempty"`
}

// FlowLimit holds a tenant's attempts at one host to a rate and a concurrency. A zero part is no limit.
type FlowLimit struct {
	// Rate attempts may start in each Per.
	Rate        int           `cbor:"1,keyasint,omitempty"`
	Per         time.Duration `cbor:"2,keyasint,omitempty"`
	Concurrency int           `cbor:"3,keyasint,omitempty"`
}

// Digest is a SHA-256 of parts of a request, the tenant always among them.
type Digest [32]byte

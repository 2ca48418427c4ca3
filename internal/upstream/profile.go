// Package upstream holds the facts about API providers that decide whether a write may be sent twice.
package upstream

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
)

// KeySupport says whether a provider ignores a write that repeats an idempotency key.
type KeySupport uint8

const (
	// KeysAssumed is for a host without a profile. A request opts out of the assumption with X-Retry-On.
	KeysAssumed KeySupport = iota
	// KeysSupported means that the provider documents idempotency keys.
	KeysSupported
	// KeysUnsupported means that the provider applies every request that it receives.
	KeysUnsupported
)

// Profile describes one provider. It is read-only.
type Profile struct {
	// Domains match a host name and its subdomains.
	Domains []string
	Keys    KeySupport
	// KeyHeader carries the idempotency key, which has at most MaxKeyLength characters.
	KeyHeader    string
	MaxKeyLength int
	// KeyTTL is how long after the first request the provider is certain to recognise the key.
	KeyTTL time.Duration
	// InProgressStatuses answer a request whose key belongs to one that is still being processed.
	InProgressStatuses []int
	// Generation marks an LLM API: identical requests are deliberate, and a resend costs only tokens.
	Generation bool
}

// Lookup returns the profile for a lower-case host name with a port.
func Lookup(host string) *Profile {
	name, _, _ := strings.Cut(host, ":")
	for found := true; found; _, name, found = strings.Cut(name, ".") {
		if profile := profilesByDomain[name]; profile != nil {
			return profile
		}
	}
	return &defaultProfile
}

// FitKey returns key or, if it has more than maxLength characters, a UUID derived from it. A maxLength of 0 is no
// limit. Providers store the result, so the derivation must not change.
func FitKey(key string, maxLength int) string {
	if maxLength == 0 || utf8.RuneCountInString(key) <= maxLength {
		return key
	}
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(key)).String()
}

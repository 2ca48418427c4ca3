package call

import (
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// SharesCredentials reports whether the credentials meant for the first target may go to a later one.
func SharesCredentials(first, later URL) bool {
	return (later.TLS || !first.TLS) && registrableDomain(first) == registrableDomain(later)
}

// registrableDomain returns a URL's registrable domain, or its host where it has none: an IP address, or a name like localhost.
func registrableDomain(u URL) string {
	name := u.Hostname()
	if addr, err := netip.ParseAddr(name); err == nil {
		return addr.String()
	}
	if domain, err := publicsuffix.EffectiveTLDPlusOne(name); err == nil {
		return domain
	}
	return name
}

// IsCredential reports whether a header's or query parameter's name suggests a secret.
func IsCredential(name string) bool {
	switch name { // the usual ones, without the cost of the search below
	case "Accept", "Accept-Encoding", "Content-Type", "User-Agent", "Idempotency-Key":
		return false
	}
	name = strings.ToLower(name)
	for _, word := range [...]string{"auth", "key", "token", "secret", "password", "cookie", "signature"} {
		if strings.Contains(name, word) {
			return true
		}
	}
	return false
}

// WithoutCredentials returns a copy that lacks the fields whose names suggest a secret.
func (h Header) WithoutCredentials() Header {
	return slices.DeleteFunc(slices.Clone(h), func(f Field) bool { return IsCredential(f.Name) })
}

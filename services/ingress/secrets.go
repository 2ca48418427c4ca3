package ingress

import (
	"net/url"
	"slices"
	"strings"

	"mirapi/internal/call"
)

// withoutCredentials returns what a host of another owner may see of the caller's header and query.
func withoutCredentials(header call.Header, query string) (call.Header, string) {
	pairs := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		// Some servers also split at semicolons.
		return slices.ContainsFunc(strings.Split(pair, ";"), func(part string) bool {
			name, _, _ := strings.Cut(part, "=")
			decoded, _ := url.QueryUnescape(name)
			return call.IsCredential(name) || call.IsCredential(decoded)
		})
	})
	return header.WithoutCredentials(), strings.Join(pairs, "&")
}

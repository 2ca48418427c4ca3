package call

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// URL is an absolute http or https URL whose path and query keep the bytes that they were written with.
type URL struct {
	TLS bool `cbor:"1,keyasint,omitempty"`
	// Host is the lower-case host with its port, always. It is dialled, and it names breakers and limits.
	Host string `cbor:"2,keyasint"`
	// Authority is the Host header: the port is there only if it was written.
	Authority string `cbor:"3,keyasint"`
	// Path is empty when the URL is only an origin.
	Path string `cbor:"4,keyasint,omitempty"`
	// Query is empty, or starts with "?".
	Query string `cbor:"5,keyasint,omitempty"`
}

// hostNames is IDNA's lookup profile, but with underscores, which private host names often have.
var hostNames = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false),
	idna.VerifyDNSLength(true))

// ParseURL reads a target. Its errors never repeat the text, since paths and queries hold tokens.
func ParseURL(text string) (URL, error) {
	for _, b := range []byte(text) {
		if b <= ' ' || b == 0x7f {
			return URL{}, errors.New("it holds a space or a control character; percent-encode it")
		}
	}
	text, _, _ = strings.Cut(text, "#")
	scheme, rest, found := strings.Cut(text, "://")
	u := URL{TLS: strings.EqualFold(scheme, "https")}
	if !found || !u.TLS && !strings.EqualFold(scheme, "http") {
		return URL{}, errors.New("it does not start with http:// or https://")
	}
	if i := strings.IndexByte(rest, '?'); i >= 0 {
		rest, u.Query = rest[:i], rest[i:]
	}
	if i := strings.IndexByte(rest, '/'); i >= 0 {
		rest, u.Path = rest[:i], rest[i:]
	}
	return u, u.setAuthority(rest)
}

func (u *URL) setAuthority(authority string) error {
	if strings.Contains(authority, "@") {
		return errors.New("it holds a user name or password; send those in X-Identity-Key")
	}
	parts := url.URL{Host: authority}
	written, port := parts.Hostname(), parts.Port()
	name := written
	if addr, err := netip.ParseAddr(name); err == nil {
		if addr.Zone() != "" || addr.Is6() != strings.HasPrefix(authority, "[") {
			return errors.New("its IP address is not valid; an IPv6 address goes in brackets, without a zone")
		}
		name = strings.ToLower(name)
	} else if name = asciiName(name); name == "" || strings.HasPrefix(authority, "[") {
		return errors.New("its host name or port is missing or not valid")
	}
	if port != "" {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return errors.New("its port is not from 1 to 65535")
		}
		if u.Host = authority; name != written || port[0] == '0' {
			u.Host = net.JoinHostPort(name, strconv.FormatUint(number, 10))
		}
		u.Authority = u.Host
		return nil
	}
	port = "80"
	if u.TLS {
		port = "443"
	}
	u.Host = net.JoinHostPort(name, port)
	u.Authority = u.Host[:len(u.Host)-len(port)-1]
	return nil
}

// asciiName returns a host name as DNS has it, without a final dot, or "" if it is not one.
func asciiName(name string) string {
	ascii, err := hostNames.ToASCII(strings.TrimSuffix(name, "."))
	if err != nil || !utf8.ValidString(name) || strings.HasSuffix(ascii, ".") || strings.ContainsFunc(ascii, notInHostName) {
		return ""
	}
	return ascii
}

func notInHostName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '.' && r != '_'
}

// Hostname returns the host without port or brackets.
func (u URL) Hostname() string {
	name, _, _ := net.SplitHostPort(u.Host)
	return name
}

// RequestURI returns the path and query for the request line.
func (u URL) RequestURI() string {
	if u.Path == "" {
		return "/" + u.Query
	}
	return u.Path + u.Query
}

// String returns the whole URL. It may hold tokens: never log it.
func (u URL) String() string {
	if u.TLS {
		return "https://" + u.Authority + u.Path + u.Query
	}
	return "http://" + u.Authority + u.Path + u.Query
}

// Resolve returns the URL that a Location header refers to, when u is the request's.
func (u URL) Resolve(location string) (URL, error) {
	// fetch encodes spaces, which some servers leave in a Location.
	reference, err := url.Parse(strings.ReplaceAll(location, " ", "%20"))
	if err != nil {
		return URL{}, errors.New("it is not a valid URL")
	}
	base, err := url.Parse(u.String())
	if err != nil { // the path has a bad escape, so only the origin can serve as the base
		base, _ = url.Parse(URL{TLS: u.TLS, Authority: u.Authority}.String())
	}
	resolved := base.ResolveReference(reference)
	if resolved.User != nil {
		return URL{}, errors.New("it holds a user name or password")
	}
	return ParseURL(resolved.String())
}

// Join returns the URL to call for an inbound path and query (without its "?"). Only an origin, or a path that ends
// in "/*", takes the inbound path. The inbound query always follows the target's own.
func (u URL) Join(path, query string) URL {
	if prefix, wild := strings.CutSuffix(u.Path, "/*"); wild {
		u.Path = prefix + path
	} else if len(u.Path) <= 1 && u.Query == "" {
		u.Path = path
	}
	switch {
	case query == "":
	case len(u.Query) > 1:
		u.Query += "&" + query
	default:
		u.Query = "?" + query
	}
	return u
}

package call

import (
	"encoding/base64"
	"errors"
	"net/url"
	"strings"
)

// CallbackURL is where a job's outcome is delivered.
type CallbackURL struct {
	URL
	// Authorization is the Basic authorization for the URL's user name and password, if it had any.
	Authorization string `cbor:"6,keyasint,omitempty"`
}

// ParseCallbackURL is ParseURL, but also accepts a user name and password.
func ParseCallbackURL(text string) (CallbackURL, error) {
	var callback CallbackURL
	scheme, rest, _ := strings.Cut(text, "://")
	authority := rest[:strings.IndexAny(rest+"/", "/?#")]
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		userInfo := authority[:at]
		if !strings.Contains(userInfo, ":") {
			userInfo += ":"
		}
		decoded, err := url.PathUnescape(userInfo)
		if err != nil {
			return callback, errors.New("its user name or password has a % that is not percent-encoding; write it as %25")
		}
		if decoded != ":" {
			callback.Authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(decoded))
		}
		text = scheme + "://" + rest[at+1:]
	}
	var err error
	callback.URL, err = ParseURL(text)
	return callback, err
}

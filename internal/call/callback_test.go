package call_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/internal/call"
)

func TestParseCallbackURL(t *testing.T) {
	for text, expected := range map[string]struct{ url, user, password string }{
		"https://shop:s3cret@a.example/hook?x=1": {"https://a.example/hook?x=1", "shop", "s3cret"},
		"https://shop:p%40ss%3A+@a.example":      {"https://a.example", "shop", "p@ss:+"},
		"https://shop:p@ss@a.example:8443/@":     {"https://a.example:8443/@", "shop", "p@ss"},
		"https://token@a.example/":               {"https://a.example/", "token", ""},
		"https://a.example/?to=me@b.example":     {"https://a.example/?to=me@b.example", "", ""},
	} {
		callback, err := call.ParseCallbackURL(text)
		require.NoError(t, err, text)
		user, password, _ := (&http.Request{Header: http.Header{"Authorization": {callback.Authorization}}}).BasicAuth()
		assert.Equal(t, []string{expected.url, expected.user, expected.password}, []string{callback.String(), user, password}, text)
	}
	_, err := call.ParseCallbackURL("https://shop:100%@a.example")
	require.ErrorContains(t, err, "%25")
	assert.NotContains(t, err.Error(), "100")
}

func TestURL_Resolve(t *testing.T) {
	base, err := call.ParseURL("https://a.example/v1/charges/1?page=2")
	require.NoError(t, err)
	for location, expected := range map[string]string{
		"2":                        "https://a.example/v1/charges/2",
		"../x%2Fy?a=%7e#part":      "https://a.example/v1/x%2Fy?a=%7e",
		"?page=3":                  "https://a.example/v1/charges/1?page=3",
		"//B.example:8443/a b?c d": "https://b.example:8443/a%20b?c%20d",
		"HTTP://b.example":         "http://b.example",
	} {
		resolved, err := base.Resolve(location)
		require.NoError(t, err, location)
		assert.Equal(t, expected, resolved.String())
	}
	for _, location := range []string{"ftp://b.example/", "https://user:secret@b.example/", "https://", "http://[::1"} {
		_, err := base.Resolve(location)
		require.Error(t, err, location)
		assert.NotContains(t, err.Error(), "secret")
	}
}

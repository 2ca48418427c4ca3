package call_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/internal/call"
)

func TestSharesCredentials(t *testing.T) {
	for _, c := range []struct {
		first, later string
		shared       bool
	}{
		{"https://api.example.com", "https://backup.eu.example.com:8443", true},
		{"http://api.example.com", "https://example.com", true},
		{"https://api.example.com", "http://api.example.com", false},
		{"https://api.example.com", "https://api.example.com.evil.test", false},
		{"https://api.example.com", "https://notexample.com", false},
		{"https://a.co.uk", "https://b.co.uk", false},
		{"https://mine.herokuapp.com", "https://theirs.herokuapp.com", false},
		{"http://127.0.0.1:1", "http://127.0.0.1:2", true},
		{"http://127.0.0.1", "http://127.0.0.2", false},
		{"http://127.0.0.1", "http://127.1.0.1", false},
		{"http://billing", "http://search", false},
	} {
		first, err := call.ParseURL(c.first)
		require.NoError(t, err)
		later, err := call.ParseURL(c.later)
		require.NoError(t, err)
		assert.Equal(t, c.shared, call.SharesCredentials(first, later), c)
	}
}

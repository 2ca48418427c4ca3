package console

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSpecsOf_MergesOverlappingGroups(t *testing.T) {
	const broad, narrow, other = "host=a.example&state=failed", "host=a.example&state=failed&status=503", "host=b.example&state=failed"
	for _, groups := range [][]string{{broad, narrow, other}, {narrow, broad, broad, other}} {
		specs, err := specsOf(&http.Request{Form: url.Values{"group": groups}, PostForm: url.Values{}})
		require.NoError(t, err)
		var actual []string
		for _, spec := range specs {
			actual = append(actual, spec.Filter.Query().Encode())
		}
		assert.Equal(t, []string{broad, other}, actual)
	}
}

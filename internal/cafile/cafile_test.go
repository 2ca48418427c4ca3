package cafile_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/internal/cafile"
)

func TestAFileIsReadAsEditorsSaveIt(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	clean := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	path := filepath.Join(t.TempDir(), "ca.pem")
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "# ours\n" + strings.TrimSpace(clean)} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		roots := x509.NewCertPool()
		require.NoError(t, cafile.AddTo(roots, path))
		_, err := server.Certificate().Verify(x509.VerifyOptions{Roots: roots})
		assert.NoError(t, err)
	}
	require.NoError(t, os.WriteFile(path, []byte("not a certificate"), 0o600))
	assert.EqualError(t, cafile.AddTo(x509.NewCertPool(), path), path+" holds no PEM certificate")
}

// Package cafile reads a file of trusted certificates.
package cafile

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"os"
)

// AddTo adds the PEM certificates in the file to roots.
func AddTo(roots *x509.CertPool, path string) error {
	pem, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if !roots.AppendCertsFromPEM(bytes.TrimPrefix(pem, []byte("\ufeff"))) {
		return fmt.Errorf("%s holds no PEM certificate", path)
	}
	return nil
}

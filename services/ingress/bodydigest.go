package ingress

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"mime"
	"strings"

	"mirapi/internal/call"
)

// hashBody hashes a multipart body without its boundary, which clients draw anew for each try.
func hashBody(body []byte, boundary string) call.Digest {
	if boundary == "" {
		return sha256.Sum256(body)
	}
	hash := sha256.New()
	var length []byte
	for part := range bytes.SplitSeq(body, []byte("--"+boundary)) {
		length = binary.AppendUvarint(length[:0], uint64(len(part)))
		hash.Write(length)
		hash.Write(part)
	}
	return call.Digest(hash.Sum(nil))
}

func multipartBoundary(contentType string) string {
	const prefix = "multipart/"
	if len(contentType) < len(prefix) || !strings.EqualFold(contentType[:len(prefix)], prefix) {
		return ""
	}
	_, parameters, _ := mime.ParseMediaType(contentType)
	return parameters["boundary"]
}

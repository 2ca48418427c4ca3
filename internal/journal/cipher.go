package journal

import (
	"mirapi/events"
	"mirapi/internal/seal"
)

// maxPathBytes is how much of a path the journal keeps.
const maxPathBytes = 512

// Cipher hides what the journal keeps of a request's own text.
type Cipher struct{ box *seal.Box }

// NewCipher returns the cipher for the gateway's secret.
func NewCipher(secret seal.Secret) Cipher { return Cipher{secret.Box("journal")} }

// AppendSealedPath encrypts a request's path, since paths hold tokens too. It must be called only once for an id.
func (c Cipher) AppendSealedPath(dst []byte, id events.ID, path string) []byte {
	return c.box.SealOnce(dst, path[:min(len(path), maxPathBytes)], id)
}

// Path returns the path of an Accepted event, or "" if it has none. It is the caller's text, and need not be UTF-8.
func (c Cipher) Path(event *events.Event) string {
	path, _ := c.box.Open(event.GetAccepted().GetSealedPath(), event.GetRequestId())
	return string(path)
}

// HashKey returns the keyed hash by which an operator finds an idempotency key. It is nil for no key.
func (c Cipher) HashKey(key string) []byte {
	if key == "" {
		return nil
	}
	return c.box.Hash([]byte(key))
}

package seal

import (
	"crypto/aes"
	"crypto/cipher"
)

// QuickHash is AES-GMAC, which is five times as fast as SHA-256.
//
// However they were chosen, two texts of 32 MiB have the same sum with a chance of about 2^-107, for as long as the
// key is secret. The fixed nonce would give the key away to one who saw two sums, so they may only go into SHA-256.
type QuickHash struct {
	gmac  cipher.AEAD
	nonce []byte
}

// QuickHash returns the box's quick hash for one kind of text.
func (b *Box) QuickHash(kind string) QuickHash {
	gmac := must(cipher.NewGCM(must(aes.NewCipher(b.Hash([]byte(kind))))))
	return QuickHash{gmac: gmac, nonce: make([]byte, gmac.NonceSize())}
}

// Append appends the sum of text to dst.
func (h QuickHash) Append(dst, text []byte) []byte { return h.gmac.Seal(dst, h.nonce, nil, text) }

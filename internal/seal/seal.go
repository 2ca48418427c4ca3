// Package seal encrypts what must be kept, under the gateway's secret, before it reaches disk, NATS or Redis.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/chacha20poly1305"
)

// Secret is the gateway's secret, MIRAPI_SECRET.
type Secret [32]byte

// NewSecret returns a random secret.
func NewSecret() Secret {
	var s Secret
	rand.Read(s[:])
	return s
}

// ParseSecret reads a secret from base64. Its error does not repeat the text.
func ParseSecret(text string) (Secret, error) {
	raw, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil || len(raw) != len(Secret{}) {
		return Secret{}, errors.New("the secret must be 32 bytes in base64; make one with: openssl rand -base64 32")
	}
	return Secret(raw), nil
}

// Base64 returns the secret as ParseSecret reads it.
func (s Secret) Base64() string { return base64.StdEncoding.EncodeToString(s[:]) }

// Matches reports whether given is the token, in a time that tells nothing of either, not even its length.
// Nothing matches an empty token.
func Matches(given, token string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return token != "" && hmac.Equal(a[:], b[:])
}

// Box returns the box for one purpose, such as "job request". What one box seals, no other opens.
// The purpose is part of the stored format.
func (s Secret) Box(purpose string) *Box {
	const keySize = chacha20poly1305.KeySize
	keys := must(hkdf.Key(sha256.New, s[:], nil, "mirapi "+purpose, 3*keySize))
	return &Box{
		// XChaCha20's nonces are long enough to be random. AES-GCM's usual 12 bytes would wear out in a day at full load.
		aead:    must(chacha20poly1305.NewX(keys[:keySize])),
		hashKey: keys[keySize : 2*keySize],
		once:    must(cipher.NewGCMWithNonceSize(must(aes.NewCipher(keys[2*keySize:])), idSize)),
	}
}

// must is for calls that fail only on a wrong length.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Box seals, opens and hashes for one purpose. It is safe for concurrent use.
type Box struct {
	aead, once cipher.AEAD
	hashKey    []byte
}

// ErrUnreadable means that data was damaged, or sealed under another secret, purpose or owner.
var ErrUnreadable = errors.New("sealed data does not open with this secret")

// A version leads all sealed data. Seal's is followed by the nonce and the ciphertext, SealOnce's by the ciphertext.
const (
	version     = 1
	onceVersion = 2
	prefixSize  = 1 + chacha20poly1305.NonceSizeX
	idSize      = 16
)

// Seal encrypts plain. Open needs the same owner (an id or a key's name), so sealed data cannot be moved to another.
func (b *Box) Seal(plain, owner []byte) []byte {
	sealed := make([]byte, prefixSize, prefixSize+len(plain)+b.aead.Overhead())
	sealed[0] = version
	rand.Read(sealed[1:])
	return b.aead.Seal(sealed, sealed[1:], plain, owner)
}

// SealOnce is Seal for an owner that is a unique id, and for which this box seals nothing else. It appends to dst.
// The whole id is the nonce, so none is drawn or stored, and AES-GCM can serve, which is quicker on a few bytes.
func (b *Box) SealOnce(dst []byte, plain string, id [idSize]byte) []byte {
	dst = append(slices.Grow(dst, 1+len(plain)+b.once.Overhead()+idSize), onceVersion)
	// The text and the nonce are put in dst's spare room, or each would be copied to the heap.
	spare := dst[len(dst):cap(dst)]
	text, nonce := spare[:copy(spare, plain)], spare[len(plain)+b.once.Overhead():][:idSize]
	copy(nonce, id[:])
	return b.once.Seal(dst, nonce, text, nil)
}

// Open decrypts what Seal or SealOnce returned.
func (b *Box) Open(sealed, owner []byte) (plain []byte, err error) {
	switch {
	case len(sealed) >= prefixSize && sealed[0] == version:
		plain, err = b.aead.Open(nil, sealed[1:prefixSize], sealed[prefixSize:], owner)
	case len(sealed) > 0 && sealed[0] == onceVersion && len(owner) == idSize:
		plain, err = b.once.Open(nil, owner, sealed[1:], nil)
	default:
		return nil, fmt.Errorf("%w: unknown format", ErrUnreadable)
	}
	if err != nil {
		return nil, ErrUnreadable
	}
	return plain, nil
}

// Hash returns a keyed hash of data, which can be stored and compared without letting anyone guess at data.
func (b *Box) Hash(data []byte) []byte {
	mac := hmac.New(sha256.New, b.hashKey)
	mac.Write(data)
	return slices.Clip(mac.Sum(nil)[:16])
}

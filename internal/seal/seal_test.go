package seal_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/internal/seal"
)

func TestOnlyTheSameSecretPurposeAndOwnerOpen(t *testing.T) {
	secret := seal.NewSecret()
	plain, owner := []byte("sk_test_planted"), []byte("job 1")
	sealed := secret.Box("a").Seal(plain, owner)
	assert.NotContains(t, string(sealed), string(plain))
	assert.NotEqual(t, sealed, secret.Box("a").Seal(plain, owner))

	opened, err := secret.Box("a").Open(sealed, owner)
	require.NoError(t, err)
	assert.Equal(t, plain, opened)

	_, err = secret.Box("b").Open(sealed, owner)
	assert.ErrorIs(t, err, seal.ErrUnreadable)
	_, err = secret.Box("a").Open(sealed, []byte("job 2"))
	assert.ErrorIs(t, err, seal.ErrUnreadable)
	_, err = seal.NewSecret().Box("a").Open(sealed, owner)
	assert.ErrorIs(t, err, seal.ErrUnreadable)
	for i := range sealed {
		damaged := bytes.Clone(sealed)
		damaged[i] ^= 1
		_, err = secret.Box("a").Open(damaged, owner)
		assert.ErrorIs(t, err, seal.ErrUnreadable)
		_, err = secret.Box("a").Open(sealed[:i], owner)
		assert.ErrorIs(t, err, seal.ErrUnreadable)
	}
}

func TestValuesKeepRawBytesAndFractions(t *testing.T) {
	type value struct {
		Text string
		At   time.Time
	}
	box, in := seal.NewSecret().Box("a"), value{"caf\xe9", time.Unix(1_800_000_000, 123_456_789)}
	sealed, err := seal.Value(box, &in, nil)
	require.NoError(t, err)
	out, err := seal.OpenValue[value](box, sealed, nil)
	require.NoError(t, err)
	assert.Equal(t, in.Text, out.Text)
	assert.True(t, in.At.Equal(out.At))
}

func TestParseSecret(t *testing.T) {
	secret := seal.NewSecret()
	parsed, err := seal.ParseSecret(" " + secret.Base64() + "\r\n")
	require.NoError(t, err)
	assert.Equal(t, secret, parsed)
	_, err = seal.ParseSecret("dG9vIHNob3J0")
	require.ErrorContains(t, err, "32 bytes")
	assert.NotContains(t, err.Error(), "dG9v")
}

func TestSealOnceAppendsWhatOnlyItsIDOpens(t *testing.T) {
	t.Parallel()
	box, id := seal.NewSecret().Box("test"), [16]byte{1}
	for _, plain := range []string{"", "/v1/charges"} {
		sealed, kept := bytes.CutPrefix(box.SealOnce([]byte("before"), plain, id), []byte("before"))
		require.True(t, kept)
		assert.NotContains(t, string(sealed), "charges")
		opened, err := box.Open(sealed, id[:])
		require.NoError(t, err)
		assert.Equal(t, plain, string(opened))

		for i := range id { // every byte of the id is part of the nonce
			other := id
			other[i]++
			_, err = box.Open(sealed, other[:])
			require.ErrorIs(t, err, seal.ErrUnreadable)
		}
		_, err = box.Open(sealed, id[:4])
		require.ErrorIs(t, err, seal.ErrUnreadable)
	}
}

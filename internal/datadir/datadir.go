// Package datadir is the directory that an embedded gateway keeps everything in.
package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"mirapi/events"
	"mirapi/internal/seal"
)

// The data directories when --data-dir is not given: that of mirapi serve, and that of mirapi dev.
const (
	Default    Dir = "data"
	DevDefault Dir = "data-dev"
)

// FindDefault returns the directory in which a command looks for the gateway when --data-dir is not given.
func FindDefault() Dir {
	if !Default.HasStreams() && DevDefault.HasStreams() {
		return DevDefault
	}
	return Default
}

// The directory's files. NATS keeps the streams beside them, under jetstream/.
const (
	lockFile       = "lock"
	formatFile     = "format"
	secretFile     = "secret"
	adminTokenFile = "admin-token"
	adminURLFile   = "admin-url"
)

// Dir is the path of a data directory.
type Dir string

// Lock creates the directory if need be and takes it for this process. It refuses one of a later format, untouched.
func (d Dir) Lock() (unlock func(), err error) {
	format, err := d.read(formatFile)
	isNew := errors.Is(err, fs.ErrNotExist)
	if version, _ := strconv.Atoi(format); err == nil && version != events.FormatVersion {
		return nil, fmt.Errorf("the data directory %s has format version %.10q, and this mirapi reads version %d: use a newer mirapi",
			d, format, events.FormatVersion)
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("the data directory %s is not writable: %w", d, err)
	}
	lock := flock.New(d.path(lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("the data directory %s is not writable: %w", d, err)
	} else if !locked {
		return nil, fmt.Errorf("the data directory %s is locked by another mirapi: stop that one, or choose another --data-dir", d)
	}
	unlock = func() { _ = lock.Unlock() } // the lock ends with the process in any case
	if isNew {
		if err := d.write(formatFile, strconv.Itoa(events.FormatVersion)); err != nil {
			unlock()
			return nil, err
		}
	}
	return unlock, nil
}

// Secret returns the stored secret, making it if the directory is new.
func (d Dir) Secret() (seal.Secret, error) {
	text, err := d.read(secretFile)
	if errors.Is(err, fs.ErrNotExist) {
		if d.HasStreams() {
			return seal.Secret{}, fmt.Errorf("the data directory %s holds data but no secret: set MIRAPI_SECRET to the one that it was made with", d)
		}
		secret := seal.NewSecret()
		return secret, d.write(secretFile, secret.Base64())
	} else if err != nil {
		return seal.Secret{}, err
	}
	secret, err := seal.ParseSecret(text)
	if err != nil {
		return secret, fmt.Errorf("%s: %w", d.path(secretFile), err)
	}
	return secret, nil
}

// HasStreams reports whether a gateway has stored anything here.
func (d Dir) HasStreams() bool {
	_, err := os.Stat(d.path("jetstream"))
	return err == nil
}

// AdminToken returns the stored admin token. The error is fs.ErrNotExist if there is none.
func (d Dir) AdminToken() (string, error) { return d.read(adminTokenFile) }

// EnsureAdminToken returns the stored admin token, making it if there is none.
func (d Dir) EnsureAdminToken() (string, error) {
	token, err := d.AdminToken()
	if errors.Is(err, fs.ErrNotExist) || err == nil && token == "" {
		token = rand.Text()
		err = d.write(adminTokenFile, token)
	}
	return token, err
}

// AdminURL returns where the gateway that last ran here serves its admin API.
func (d Dir) AdminURL() (string, error) { return d.read(adminURLFile) }

// SetAdminURL records it, so that commands on this machine need no setting.
func (d Dir) SetAdminURL(url string) error { return d.write(adminURLFile, url) }

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

func (d Dir) read(name string) (string, error) {
	content, err := os.ReadFile(d.path(name))
	return strings.Trim(string(content), "\ufeff \t\r\n"), err
}

// write replaces a file whole and syncs it: data sealed under a secret that a crash lost could never be read.
func (d Dir) write(name, content string) error {
	if err := renameio.WriteFile(d.path(name), []byte(content+"\n"), 0o600, renameio.WithTempDir(string(d))); err != nil {
		return fmt.Errorf("the data directory %s is not writable: %w", d, err)
	}
	return nil
}

package redisstate

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/url"
	"time"

	"github.com/redis/go-redis/v9"

	"mirapi/internal/cafile"
)

// timeout is how long Redis may take before it counts as away. Only the requests under way then wait that long.
const timeout = 2 * time.Second

// maxIdle closes the connections that a burst has opened, which go-redis would keep for good.
const maxIdle = 6

// newClient reads go-redis's URLs: master_name makes it a Sentinel's, and otherwise addr makes it a Cluster's.
// Retries are off, since a command whose reply was lost may have run. Protocol 3 would look for pushed messages
// before every reply.
func newClient(rawURL, caFile string) (redis.UniversalClient, error) {
	parsed, err := url.Parse(rawURL)
	if err != nil { // its text would show the password
		return nil, errors.New("it does not look like redis://user:password@host:6379")
	}
	switch query := parsed.Query(); {
	case query.Has("master_name"):
		o, err := redis.ParseFailoverURL(rawURL)
		if err != nil {
			return nil, err
		}
		o.MaxRetries, o.DialerRetries, o.DialTimeout, o.ReadTimeout, o.Protocol = -1, 1, timeout, timeout, 2
		o.MaxIdleConns = cmp.Or(o.MaxIdleConns, maxIdle)
		return trusting(o.TLSConfig, caFile, func() redis.UniversalClient { return redis.NewFailoverClient(o) })
	case query.Has("addr"):
		o, err := redis.ParseClusterURL(rawURL)
		if err != nil {
			return nil, err
		}
		o.MaxRetries, o.DialerRetries, o.DialTimeout, o.ReadTimeout, o.Protocol = -1, 1, timeout, timeout, 2
		o.MaxIdleConns = cmp.Or(o.MaxIdleConns, maxIdle)
		o.MaxRedirects = 2 // a slot that is moving takes MOVED and then ASK
		return trusting(o.TLSConfig, caFile, func() redis.UniversalClient { return redis.NewClusterClient(o) })
	default:
		o, err := redis.ParseURL(rawURL)
		if err != nil {
			return nil, err
		}
		o.MaxRetries, o.DialerRetries, o.DialTimeout, o.ReadTimeout, o.Protocol = -1, 1, timeout, timeout, 2
		o.MaxIdleConns = cmp.Or(o.MaxIdleConns, maxIdle)
		return trusting(o.TLSConfig, caFile, func() redis.UniversalClient { return redis.NewClient(o) })
	}
}

// trusting builds the client once its TLS settings hold the roots in caFile, if there is one.
func trusting(config *tls.Config, caFile string, build func() redis.UniversalClient) (redis.UniversalClient, error) {
	if caFile == "" {
		return build(), nil
	}
	if config == nil {
		return nil, errors.New("it must start with rediss:// when --redis-ca is given")
	}
	config.RootCAs = x509.NewCertPool()
	if err := cafile.AddTo(config.RootCAs, caFile); err != nil {
		return nil, err
	}
	return build(), nil
}

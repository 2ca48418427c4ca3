package gateway

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"mirapi/internal/datadir"
)

// Config is what `mirapi serve` takes. Its tags are the command's flags and help.
type Config struct {
	Listen      string      `default:"127.0.0.1:8080" help:"Where applications call the gateway."`
	AdminListen string      `default:"127.0.0.1:8081" help:"Where operators reach the admin API and the console."`
	DataDir     datadir.Dir `placeholder:"DIR" help:"Where the gateway keeps its secret and its streams (default: data; for mirapi dev, data-dev)."`

	AllowTarget []string `placeholder:"CIDR|HOST" help:"A network or host that may be called although it is not public. Repeatable."`
	CAFile      string   `name:"ca-file" placeholder:"FILE" help:"PEM roots to trust for upstreams, beside the system's."`

	TLSCert      string `name:"tls-cert" and:"tls" placeholder:"FILE" help:"PEM certificate for --listen."`
	TLSKey       string `name:"tls-key" and:"tls" placeholder:"FILE" help:"Its private key."`
	AdminTLSCert string `name:"admin-tls-cert" and:"admin-tls" placeholder:"FILE" help:"PEM certificate for --admin-listen."`
	AdminTLSKey  string `name:"admin-tls-key" and:"admin-tls" placeholder:"FILE" help:"Its private key."`

	MaxBody        Size          `group:"Limits" default:"32MiB" help:"The largest request body, as sent and decoded."`
	MaxBuffered    Size          `group:"Limits" default:"512MiB" help:"Memory for all bodies together. One tenant may use half."`
	MaxCache       Size          `group:"Limits" default:"256MiB" help:"The size of the cache that rescues calls."`
	MaxIdempotency Size          `group:"Limits" placeholder:"SIZE" help:"Space for writes' responses past their guaranteed 60 s (default: 1GiB, or 256MiB in Redis)."`
	MaxStore       Size          `group:"Limits" default:"10GiB" help:"The size of the job store. New jobs stop at 80%."`
	MaxTimeout     time.Duration `group:"Limits" default:"30s" help:"The cap on one attempt of a synchronous request."`
	DrainTimeout   time.Duration `group:"Limits" default:"60s" help:"How long work in flight may go on after SIGTERM."`

	Cluster ClusterConfig `embed:"" group:"Cluster"`

	// Secret and AdminToken come from the environment only, since any user of a machine can read arguments.
	Secret     string `kong:"-"`
	AdminToken string `kong:"-"`
	// Version is the build's.
	Version string `kong:"-"`
}

// Validate refuses limits under which the gateway could not work.
func (c *Config) Validate() error {
	switch {
	case c.MaxTimeout <= 0:
		return fmt.Errorf("--max-timeout must be above zero, not %s", c.MaxTimeout)
	case c.DrainTimeout < 0:
		return fmt.Errorf("--drain-timeout must not be negative, as %s is", c.DrainTimeout)
	case c.MaxBody > c.MaxBuffered/2:
		return fmt.Errorf("--max-buffered (%s) must be at least twice --max-body (%s), since one tenant may use only half", c.MaxBuffered, c.MaxBody)
	}
	return nil
}

// maxRetainedBytes is lower by default in Redis, where records take memory and not disk.
func (c *Config) maxRetainedBytes() int64 {
	if c.Cluster.RedisURL != "" {
		return int64(cmp.Or(c.MaxIdempotency, 256<<20))
	}
	return int64(cmp.Or(c.MaxIdempotency, 1<<30))
}

// Size is a number of bytes, written as 32MiB or 10GB.
type Size int64

// UnmarshalText reads a size.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes == 0 || bytes > 1<<60 {
		return fmt.Errorf("%q is not a size above zero, such as 32MiB", text)
	}
	*s = Size(bytes)
	return nil
}

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"

	"mirapi/internal/datadir"
	"mirapi/services/admin/client"
)

// operatorCommands are clients of the admin API, except restore, which runs where no gateway does.
type operatorCommands struct {
	Keys        keysCommand        `cmd:"" group:"Operate" help:"Make, list and revoke the keys that applications call with."`
	Tenants     tenantsCommand     `cmd:"" group:"Operate" help:"List tenants, and change their settings and webhook secrets."`
	Credentials credentialsCommand `cmd:"" group:"Operate" help:"Store upstreams' secrets, so that applications need not hold them."`
	Routes      routesCommand      `cmd:"" group:"Operate" help:"Store the routes that X-Route-Key names."`
	Requests    requestsCommand    `cmd:"" group:"Operate" help:"Find requests, and see what happened to one."`
	Jobs        jobsCommand        `cmd:"" group:"Operate" help:"Find jobs, and cancel, purge or replay them."`
	Replays     replaysCommand     `cmd:"" group:"Operate" help:"Follow or cancel the replays that jobs replay has started."`
	Breakers    breakersCommand    `cmd:"" group:"Operate" help:"List circuit breakers, and hold or release one."`
	Changes     changesCommand     `cmd:"" group:"Operate" help:"List what operators have changed, newest first."`
	Backup      backupCommand      `cmd:"" group:"Operate" help:"Copy a running gateway's data into one file."`
	Restore     restoreCommand     `cmd:"" group:"Operate" help:"Put a backup into a new data directory, or into a cluster."`
}

// apiFlags say which gateway a command talks to, and how it prints.
type apiFlags struct {
	JSON     bool        `name:"json" help:"Print JSON."`
	AdminURL string      `name:"admin-url" group:"Gateway" placeholder:"URL" help:"The gateway's admin port. Its token is read from MIRAPI_ADMIN_TOKEN."`
	DataDir  datadir.Dir `group:"Gateway" placeholder:"DIR" help:"On the gateway's own machine: where to read that URL and token (default: data, or else data-dev)."`
}

func (f *apiFlags) client() (*client.Client, error) {
	f.DataDir = cmp.Or(f.DataDir, datadir.FindDefault())
	c := &client.Client{URL: strings.TrimSpace(f.AdminURL), Token: strings.TrimSpace(os.Getenv("MIRAPI_ADMIN_TOKEN"))}
	if c.Token == "" {
		var err error
		if c.Token, err = f.DataDir.AdminToken(); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("there is no admin token in the data directory %q: give the gateway's --data-dir, "+
				"or set MIRAPI_ADMIN_URL and MIRAPI_ADMIN_TOKEN", f.DataDir)
		} else if err != nil {
			return nil, fmt.Errorf("read the admin token (run as the gateway's user, or set MIRAPI_ADMIN_TOKEN): %w", err)
		}
	}
	if c.URL == "" {
		stored, _ := f.DataDir.AdminURL() // a cluster node has no data directory
		c.URL = cmp.Or(stored, "http://127.0.0.1:8081")
	}
	return c, nil
}

// open makes one call of the admin API, and returns the body of its reply as it comes.
func (f *apiFlags) open(ctx context.Context, request client.Request) (io.ReadCloser, error) {
	c, err := f.client()
	if err != nil {
		return nil, err
	}
	return c.Open(ctx, request)
}

// ask makes one call of the admin API.
func ask[T any](ctx context.Context, f *apiFlags, request client.Request) (reply T, err error) {
	c, err := f.client()
	if err != nil {
		return reply, err
	}
	return client.Do[T](ctx, c, request)
}

// show makes one call, and prints its reply: as JSON if that was asked for, and else by describe.
func show[T any](ctx context.Context, f *apiFlags, request client.Request, describe func(T)) error {
	reply, err := ask[T](ctx, f, request)
	if err != nil {
		return err
	}
	return present(f, reply, describe)
}

// remove deletes what the path names, and says so.
func remove(ctx context.Context, f *apiFlags, kind, tenant, name string) error {
	if _, err := ask[struct{}](ctx, f, client.Request{Method: http.MethodDelete, Path: client.Path(kind+"s", tenant, name)}); err != nil {
		return err
	}
	type deleted struct {
		Tenant  string `json:"tenant"`
		Deleted string `json:"deleted"`
	}
	return present(f, deleted{tenant, name}, func(deleted) { say("Deleted the %s %s of %s.", kind, name, tenant) })
}

func get(query url.Values, path ...string) client.Request {
	return client.Request{Method: http.MethodGet, Path: client.Path(path...), Query: query}
}

func post[T any](body T, path ...string) client.Request {
	return client.Request{Method: http.MethodPost, Path: client.Path(path...), Body: body}
}

// anyTenant is the flag of a list that can be narrowed to one tenant.
type anyTenant struct {
	Tenant string `placeholder:"NAME" help:"Only this tenant's."`
}

func (f anyTenant) query() url.Values { return url.Values{"tenant": {f.Tenant}} }

// oneTenant is the flag of a command that acts within a tenant.
type oneTenant struct {
	Tenant string `required:"" placeholder:"NAME" help:"The tenant."`
}

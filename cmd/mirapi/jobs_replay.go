package main

import (
	"context"

	"mirapi/services/admin/replay"
)

type jobsReplay struct {
	jobSelection
	IncludeMaybeApplied bool   `help:"Let the filter also pick writes that may have been applied, where no idempotency key protects a resend."`
	NewKey              bool   `help:"Send a new upstream idempotency key, for upstreams that repeat a stored error. A write that did arrive is then applied twice."`
	IdentityKeyFile     string `placeholder:"FILE" help:"Replace the jobs' Authorization with this file's line; - is standard input."`
	Rate                string `placeholder:"RATE" help:"How fast runs start, such as 20/1s (default: 100/1s)."`
	Detach              bool   `help:"Print the replay's id, and do not wait for it."`
	consentFlags
	apiFlags
}

func (*jobsReplay) Help() string {
	return `A replay is a new run of the same job, under the same upstream idempotency key. It runs on the server, oldest job first, and goes on if this command or the gateway is stopped.

A filter picks failed jobs, and answered ones only by --status. It leaves out writes that may have been applied, unless the upstream is known to remember their idempotency key, and jobs whose key has been answered since or belongs to a newer job. With --callback undelivered, stored results are sent again and no upstream is called.

    mirapi jobs replay --host api.stripe.com --since 7h --dry-run
    mirapi jobs replay --status 401 --tenant acme --identity-key-file new-key.txt
    mirapi jobs replay --callback undelivered --yes`
}

func (c *jobsReplay) Run(ctx context.Context) (err error) {
	spec := replay.Spec{Selection: c.selection(), IncludeMaybeApplied: c.IncludeMaybeApplied, NewKey: c.NewKey, Rate: c.Rate}
	if c.IdentityKeyFile != "" {
		if spec.IdentityKey, err = readSecret(ctx, "--identity-key-file", c.IdentityKeyFile); err != nil {
			return err
		}
	}
	preview, err := ask[replay.Preview](ctx, &c.apiFlags, post(spec, "replays", "preview"))
	if err != nil {
		return err
	}
	if c.DryRun {
		return present(&c.apiFlags, preview, func(replay.Preview) { c.describe(say, preview) })
	}
	c.describe(remark, preview)
	if len(c.IDs) == 0 && !c.Yes && preview.Replayable > 0 {
		if err := confirm(ctx, "replay "+countOfJobs(preview.Replayable)); err != nil {
			return err
		}
	}
	status, err := ask[replay.Status](ctx, &c.apiFlags, post(spec, "replays"))
	if err != nil {
		return err
	}
	if c.Detach {
		return present(&c.apiFlags, status, func(replay.Status) { say("%s", status.ID) })
	}
	return watchReplay(ctx, &c.apiFlags, status)
}

func (c *jobsReplay) describe(line func(string, ...any), p replay.Preview) {
	if p.CallbackOnly {
		line("%7d  callbacks to send again; no upstream is called", p.Replayable)
		return
	}
	maybeAppliedNote, superseded := "left out; --include-maybe-applied runs them too", "left out"
	if len(c.IDs) > 0 {
		superseded = "included"
	}
	if len(c.IDs) > 0 || c.IncludeMaybeApplied {
		maybeAppliedNote = "included"
		if c.NewKey && p.MaybeApplied > 0 {
			maybeAppliedNote = "included, and under a new key the upstream cannot tell that they are repeats"
		}
	}
	line("%7d  match", p.Matched)
	line("%7d  may have been applied (%s)", p.MaybeApplied, maybeAppliedNote)
	line("%7d  have had their idempotency key answered since (%s)", p.KeyAnswered, superseded)
	if p.Superseded > 0 {
		line("%7d  share their idempotency key with a newer job (%s)", p.Superseded, superseded)
	}
	if p.KeyProtected > 0 {
		line("%7d  may have been applied, and the upstream still remembers their key (included)", p.KeyProtected)
	}
	if p.Answered > 0 {
		line("%7d  were answered, with %d (included)", p.Answered, c.Status)
	}
	line("%7d  to run again", p.Replayable)
}

package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"mirapi/internal/backup"
	"mirapi/internal/broker"
	"mirapi/internal/datadir"
	"mirapi/internal/jobstore"
	"mirapi/internal/seal"
)

// natsPatience bounds the wait for NATS to answer. A node waits for ever, but an operator wants to know.
const natsPatience = 10 * time.Second

type restoreCommand struct {
	File       string      `arg:"" help:"A file that mirapi backup wrote."`
	DataDir    datadir.Dir `default:"data" placeholder:"DIR" help:"The data directory to restore into (default: data). It must hold no data."`
	ResumeJobs bool        `help:"The old gateway ran no job after the backup, so its jobs continue as they were."`

	NATSURL   string `name:"nats-url" group:"Cluster" placeholder:"URL" help:"Restore into these NATS servers instead, before any node has started."`
	NATSCreds string `name:"nats-creds" group:"Cluster" placeholder:"FILE" help:"A NATS credentials file."`
	NATSCA    string `name:"nats-ca" group:"Cluster" placeholder:"FILE" help:"PEM roots to trust for NATS."`
	NATSCert  string `name:"nats-cert" group:"Cluster" and:"nats-tls" placeholder:"FILE" help:"PEM certificate to show to NATS."`
	NATSKey   string `name:"nats-key" group:"Cluster" and:"nats-tls" placeholder:"FILE" help:"Its private key."`
}

func (*restoreCommand) Help() string {
	return "It needs the secret of the gateway that the backup is from: in MIRAPI_SECRET, or as the file secret in the data directory. " +
		"Stop that gateway first, or both will run the backup's waiting jobs.\n\n" +
		"A POST or PATCH job that may have run since the backup is marked maybe_applied, and is sent again only where that is safe."
}

func (c *restoreCommand) Run(ctx context.Context) error {
	file, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	archive, err := backup.Open(file, info.Size())
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	secret, err := c.secret()
	if err == nil {
		err = archive.CheckSecret(secret)
	}
	var markedCount int
	if err == nil {
		markedCount, err = c.restore(ctx, archive, secret)
	}
	if err != nil {
		return err
	}
	say("Restored the backup of %s. Start the gateway with the same secret.", when(archive.CreatedAt))
	if markedCount > 0 {
		say("Marked %s as maybe applied, since the old gateway may have run them after the backup. If it ran none, restore with --resume-jobs instead.",
			countOfJobs(markedCount))
	}
	return nil
}

// secret looks where serve does, but never makes a new one.
func (c *restoreCommand) secret() (secret seal.Secret, err error) {
	if text := os.Getenv("MIRAPI_SECRET"); strings.TrimSpace(text) != "" {
		if secret, err = seal.ParseSecret(text); err != nil {
			err = fmt.Errorf("MIRAPI_SECRET: %w", err)
		}
		return secret, err
	}
	if _, err := os.Stat(filepath.Join(string(c.DataDir), "secret")); err != nil {
		return secret, fmt.Errorf("a backup does not hold the gateway's secret: set MIRAPI_SECRET, "+
			"or copy the file secret from the old data directory into %s", c.DataDir)
	}
	return c.DataDir.Secret()
}

// restore returns the number of jobs that it has marked as maybe applied.
func (c *restoreCommand) restore(ctx context.Context, archive *backup.Archive, secret seal.Secret) (markedCount int, err error) {
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	markJobs := func(ctx context.Context, b *broker.Broker) error {
		if c.ResumeJobs {
			return nil
		}
		store, err := jobstore.Open(ctx, jobstore.Config{Broker: b, Secret: secret, Log: log})
		if err != nil {
			return err
		}
		defer store.Close()
		if markedCount, err = store.MarkRestored(ctx, archive.CreatedAt); err != nil {
			return fmt.Errorf("mark the jobs that may have run since the backup: %w", err)
		}
		return nil
	}
	if c.NATSURL == "" {
		err = archive.IntoDirectory(ctx, c.DataDir, log, markJobs)
		return markedCount, err
	}
	connecting, cancel := context.WithTimeout(ctx, natsPatience)
	defer cancel()
	b, err := broker.Connect(connecting, broker.Remote{URL: c.NATSURL, CredsFile: c.NATSCreds, CAFile: c.NATSCA, CertFile: c.NATSCert, KeyFile: c.NATSKey}, log)
	if err != nil {
		return 0, err
	}
	defer b.Close()
	err = archive.IntoCluster(ctx, b, markJobs)
	return markedCount, err
}

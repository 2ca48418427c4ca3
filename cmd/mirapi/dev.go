package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"mirapi/gateway"
	"mirapi/internal/datadir"
	"mirapi/playground"
)

type devCommand struct {
	gateway.Config `embed:""`
}

func (c *devCommand) Run(ctx context.Context) error {
	for _, address := range []string{c.Listen, c.AdminListen} {
		host, _, _ := net.SplitHostPort(address)
		if addr, _ := netip.ParseAddr(host); !addr.IsLoopback() && host != "localhost" {
			return fmt.Errorf("mirapi dev prints its key and listens on loopback only, not on %q: use mirapi serve", address)
		}
	}
	ground, err := playground.Listen()
	if err != nil {
		return err
	}
	// The playground outlives the gateway, whose drain may still be calling it.
	groundCtx, stopGround := context.WithCancel(context.WithoutCancel(ctx))
	defer stopGround()
	go ground.Run(groundCtx) //nolint:errcheck // a playground that has stopped shows as an upstream that is down

	c.DataDir = cmp.Or(c.DataDir, datadir.DevDefault)
	c.AllowTarget = append(c.AllowTarget, ground.Hosts()...)
	node, err := start(ctx, c.Config)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	key, err := node.CreateDevKey(ctx)
	if err != nil {
		stop()
	} else {
		fmt.Print(c.welcome(node, ground, key))
	}
	return errors.Join(err, node.Wait(ctx))
}

func (c *devCommand) welcome(node *gateway.Gateway, ground *playground.Playground, key string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "\nGateway:    %s\nKey:        %s\nPlayground: %s\nConsole:\n  %s\n\nPaste these into another terminal.\n",
		node.URL(), key, ground.URL(), node.ConsoleLink())
	for _, example := range ground.Examples(node.URL(), key) {
		fmt.Fprintf(&text, "\n# %s\n%s\n", example.Title, example.Command)
	}
	show := os.Args[0] + " requests show ID --data-dir " + shellescape.Quote(string(c.DataDir))
	fmt.Fprintf(&text, "\nEach reply has an X-MirApi-Request-Id. To read that request's story:\n  %s\n\nCtrl-C stops the gateway.\n\n", show)
	return text.String()
}

package rig

import (
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// LimitDescriptors returns a Config.Launcher that gives a node that many file descriptors.
func LimitDescriptors(count int) []string {
	return []string{"sh", "-c", "ulimit -n " + strconv.Itoa(count) + ` && exec "$@"`, "sh"}
}

// ResolveToLoopback returns a Config.Launcher under which these names are 127.0.0.1 and no other name resolves, so
// that a local upstream gets a provider's profile. It needs Linux's mount namespaces.
func ResolveToLoopback(t testing.TB, names ...string) []string {
	t.Helper()
	launcher := []string{
		Need(t, "unshare"), "--map-root-user", "--mount", "sh", "-c",
		`mount --bind "$1" /etc/hosts && mount --bind "$2" /etc/nsswitch.conf && shift 2 && exec "$@"`, "sh",
		WriteFile(t, "hosts", "127.0.0.1 "+strings.Join(names, " ")+"\n"), WriteFile(t, "nsswitch.conf", "hosts: files\n"),
	}
	if output, err := exec.Command(launcher[0], slices.Concat(launcher[1:], []string{"true"})...).CombinedOutput(); err != nil {
		unavailable(t, "a mount namespace: "+string(output))
	}
	return launcher
}

// URLAs returns the upstream's URL under a name that ResolveToLoopback was given.
func (u *Upstream) URLAs(name string) string { return strings.Replace(u.URL, "127.0.0.1", name, 1) }

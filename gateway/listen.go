package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"

	"mirapi/internal/addrguard"
	"mirapi/internal/cafile"
	"mirapi/internal/neighbours"
	"mirapi/internal/outbound"
)

// listener is a port that the gateway serves.
type listener struct {
	*net.TCPListener
	// tls is nil for plain HTTP.
	tls *tls.Config
}

// listen opens the port that a flag names, with TLS if it has a certificate.
func (g *Gateway) listen(flag, address, certFile, keyFile string) (listener, error) {
	plain, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return listener{}, fmt.Errorf("%s %s: the address is already in use; stop what has it, or choose another port", flag, address)
	} else if err != nil {
		return listener{}, fmt.Errorf("%s %s: %w", flag, address, err)
	}
	g.onStop(func() { _ = plain.Close() }) // its server has closed it already, if one was started
	if certFile == "" {
		return listener{TCPListener: plain.(*net.TCPListener)}, nil
	}
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return listener{}, fmt.Errorf("the TLS certificate for %s: %w", flag, err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}
	return listener{TCPListener: plain.(*net.TCPListener), tls: config}, nil
}

func (l listener) addrPort() netip.AddrPort { return l.Addr().(*net.TCPAddr).AddrPort() }

// url returns where this machine reaches the listener.
func (l listener) url() string {
	address := l.addrPort()
	if address.Addr().IsUnspecified() {
		address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port())
	}
	if l.tls != nil {
		return "https://" + address.String()
	}
	return "http://" + address.String()
}

// newClient returns the outbound client, which never dials the gateway's own listeners.
func (g *Gateway) newClient() (*outbound.Client, error) {
	own := []netip.AddrPort{g.adminListener.addrPort()}
	if g.callListener.TCPListener != nil {
		own = append(own, g.callListener.addrPort())
	}
	var local []netip.Addr
	interfaces, _ := net.InterfaceAddrs() // a sandbox may forbid this; loopback is known without it
	for _, address := range interfaces {
		text, _, _ := strings.Cut(address.String(), "/")
		if addr, err := netip.ParseAddr(text); err == nil {
			local = append(local, addr)
		}
	}
	guard, err := addrguard.New(g.config.AllowTarget, own, local)
	if err != nil {
		return nil, err
	}
	g.neighbours = neighbours.Config{Listeners: own, Local: local, Changed: guard.SetOthers}
	roots, err := trustedRoots(g.config.CAFile)
	return outbound.New(guard, roots, g.connections), err
}

// trustedRoots returns the system's roots and the file's, or nil for the system's alone.
func trustedRoots(caFile string) (*x509.CertPool, error) {
	if caFile == "" {
		return nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("read the system's roots: %w", err)
	}
	if err := cafile.AddTo(roots, caFile); err != nil {
		return nil, fmt.Errorf("--ca-file: %w", err)
	}
	return roots, nil
}

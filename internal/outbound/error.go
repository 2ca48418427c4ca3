package outbound

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"mirapi/events"
	"mirapi/internal/addrguard"
	"mirapi/internal/problem"
)

// Error says why an exchange failed, and whether the upstream may have the request.
// It never wraps the error beneath it, whose text could quote what the upstream sent.
type Error struct {
	// Cause is CONNECT, TIMEOUT, RESET, CANCELLED, NOT_SENDABLE, OVERLOADED or REDIRECT.
	Cause events.Cause
	// Sent says that bytes of the request were written.
	Sent bool
	// What completes "The request to the host …".
	What string
	// Refusal is set with the last three.
	Refusal *problem.Problem

	// handshakeAlert is true if the peer sent a TLS alert that only a handshake causes.
	handshakeAlert bool
}

func (e *Error) Error() string { return "the request " + e.What }

// ErrorOf returns the *Error that an error from this package is.
func ErrorOf(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	return &Error{Cause: events.Cause_RESET, Sent: true, What: "got a reply that was cut short"}
}

func unsendable(p *problem.Problem) *Error {
	return &Error{Cause: events.Cause_NOT_SENDABLE, What: "was refused by the gateway", Refusal: p}
}

func overloadedError(host string) *Error {
	return &Error{Cause: events.Cause_OVERLOADED, What: "was not sent", Refusal: problem.New(problem.Overloaded,
		"The gateway has no file descriptor or memory left for a connection to %s. Nothing was sent.", host).After(time.Second)}
}

// isResourceExhausted reports whether a dial failed for lack of a local resource. A net.DNSError keeps only the text
// of the error beneath it.
func isResourceExhausted(err error) bool {
	return slices.ContainsFunc([]syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS}, func(errno syscall.Errno) bool {
		return strings.HasSuffix(err.Error(), errno.Error())
	})
}

// handshakeAlerts are those of RFC 8446 section 6.2 by which a server rejects the client's certificate, or its
// absence. In TLS 1.3 the client has finished its handshake, and written its request, before such an alert arrives.
var handshakeAlerts = []tls.AlertError{
	40,  // handshake_failure
	42,  // bad_certificate
	43,  // unsupported_certificate
	44,  // certificate_revoked
	45,  // certificate_expired
	46,  // certificate_unknown
	48,  // unknown_ca
	49,  // access_denied
	116, // certificate_required
}

// isHandshakeAlert compares texts, because crypto/tls wraps an AlertError only on a QUIC connection.
func isHandshakeAlert(err *net.OpError) bool {
	return slices.ContainsFunc(handshakeAlerts, func(alert tls.AlertError) bool { return err.Err.Error() == alert.Error() })
}

// refusal returns the problem for an error of the address guard, or nil for any other.
func refusal(host string, err error) *problem.Problem {
	switch {
	case errors.Is(err, addrguard.ErrOwnListener):
		return problem.New(problem.TargetIsGateway, "%s is the gateway's own listener. Name the upstream instead.", host)
	case errors.Is(err, addrguard.ErrNotPublic):
		return problem.New(problem.TargetForbidden,
			"%s is not a public address. To reach it, start the gateway with --allow-target and this host or its network.", host)
	}
	return nil
}

func dialError(ctx context.Context, host string, err error) *Error {
	if p := refusal(host, err); p != nil {
		return unsendable(p)
	}
	if isResourceExhausted(err) {
		return overloadedError(host)
	}
	what := "failed: no connection could be made"
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		what = "failed: the name could not be resolved"
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		what = "failed: its TLS certificate could not be verified (--ca-file adds roots)"
	} else if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		what = "failed: it does not speak TLS"
	}
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return &Error{Cause: events.Cause_CANCELLED, What: "was cancelled"}
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		what = "failed: connecting timed out"
	case errors.Is(err, syscall.ECONNREFUSED):
		what = "failed: the connection was refused"
	}
	return &Error{Cause: events.Cause_CONNECT, What: what}
}

// exchangeError sorts an error on an open connection.
func exchangeError(err error, sent, cancelled bool) *Error {
	networkErr, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case cancelled:
		return &Error{Cause: events.Cause_CANCELLED, Sent: sent, What: "was cancelled"}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &Error{Cause: events.Cause_TIMEOUT, Sent: sent, What: "timed out"}
	case isNetwork, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return &Error{
			Cause: events.Cause_RESET, Sent: sent, What: "failed: the connection closed before the reply was complete",
			handshakeAlert: isNetwork && isHandshakeAlert(networkErr),
		}
	}
	return &Error{Cause: events.Cause_RESET, Sent: sent, What: "failed: the reply was not valid HTTP"}
}

package problem

import (
	"maps"
	"net/http"
	"slices"
)

// Code is the stable name of a kind of problem, as X-MirApi-Error shows it. docs/errors.md explains each.
type Code string

// The codes, in the order of the pipeline.
const (
	Unauthorized        Code = "unauthorized"
	HeadersTooLarge     Code = "headers_too_large"
	InvalidHeader       Code = "invalid_header"
	InvalidTarget       Code = "invalid_target"
	InvalidBody         Code = "invalid_body"
	UnsupportedEncoding Code = "unsupported_encoding"
	BodyTooLarge        Code = "body_too_large"
	CallerTooSlow       Code = "caller_too_slow"
	NotImplemented      Code = "not_implemented"
	CardDataDetected    Code = "card_data_detected"
	KeyReused           Code = "idempotency_key_reused"
	ReplyNotKept        Code = "idempotent_reply_not_kept"
	UnsafeToRepeat      Code = "unsafe_to_repeat"
	RouteNotFound       Code = "route_not_found"
	TargetForbidden     Code = "target_forbidden"
	TargetIsGateway     Code = "target_is_gateway"
	CredentialRefused   Code = "credential_refused"
	UnsafeRace          Code = "unsafe_race"
	BodyNotMappable     Code = "body_not_mappable"
	RateLimited         Code = "rate_limited"
	CircuitOpen         Code = "circuit_open"
	UpstreamUnreachable Code = "upstream_unreachable"
	UpstreamReset       Code = "upstream_reset"
	UpstreamTimeout     Code = "upstream_timeout"
	RedirectFailed      Code = "redirect_failed"
	Overloaded          Code = "overloaded"
	Unavailable         Code = "unavailable"
	StoreFull           Code = "store_full"
	NotFound            Code = "not_found"
	MethodNotAllowed    Code = "method_not_allowed"
	JobNotFinished      Code = "job_not_finished"
	JobAlreadyFinished  Code = "job_already_finished"
	ResultGone          Code = "result_gone"
	Internal            Code = "internal_error"
)

var statuses = map[Code]int{
	Unauthorized:        http.StatusUnauthorized,
	HeadersTooLarge:     http.StatusRequestHeaderFieldsTooLarge,
	InvalidHeader:       http.StatusBadRequest,
	InvalidTarget:       http.StatusBadRequest,
	InvalidBody:         http.StatusBadRequest,
	UnsupportedEncoding: http.StatusUnsupportedMediaType,
	BodyTooLarge:        http.StatusRequestEntityTooLarge,
	CallerTooSlow:       http.StatusRequestTimeout,
	NotImplemented:      http.StatusNotImplemented,
	CardDataDetected:    http.StatusBadRequest,
	KeyReused:           http.StatusUnprocessableEntity,
	ReplyNotKept:        http.StatusConflict,
	UnsafeToRepeat:      http.StatusConflict,
	RouteNotFound:       http.StatusNotFound,
	TargetForbidden:     http.StatusForbidden,
	TargetIsGateway:     http.StatusBadRequest,
	CredentialRefused:   http.StatusForbidden,
	UnsafeRace:          http.StatusBadRequest,
	BodyNotMappable:     http.StatusBadRequest,
	RateLimited:         http.StatusTooManyRequests,
	CircuitOpen:         http.StatusServiceUnavailable,
	UpstreamUnreachable: http.StatusBadGateway,
	UpstreamReset:       http.StatusBadGateway,
	UpstreamTimeout:     http.StatusGatewayTimeout,
	RedirectFailed:      http.StatusBadGateway,
	Overloaded:          http.StatusServiceUnavailable,
	Unavailable:         http.StatusServiceUnavailable,
	StoreFull:           http.StatusServiceUnavailable,
	NotFound:            http.StatusNotFound,
	MethodNotAllowed:    http.StatusMethodNotAllowed,
	JobNotFinished:      http.StatusConflict,
	JobAlreadyFinished:  http.StatusConflict,
	ResultGone:          http.StatusGone,
	Internal:            http.StatusInternalServerError,
}

// Status returns the HTTP status that goes with the code.
func (c Code) Status() int { return statuses[c] }

// Codes returns every code, sorted.
func Codes() []Code { return slices.Sorted(maps.Keys(statuses)) }

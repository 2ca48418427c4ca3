package events

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// Label returns an enum value as headers, logs, metrics and the admin API spell it: "cascade_fallback".
func Label(value protoreflect.Enum) string {
	known := value.Descriptor().Values().ByNumber(value.Number())
	if known == nil {
		return "unknown"
	}
	return strings.ToLower(string(known.Name()))
}

// Explain returns the reason in plain words, to follow "because".
func (r Reason) Explain() string { return explanations[r] }

var explanations = map[Reason]string{
	Reason_GOT_ANSWER:             "the upstream answered",
	Reason_RETRIES_LEFT:           "retries were left",
	Reason_UPSTREAM_SET_WAIT:      "retries were left, and the upstream's Retry-After set the wait",
	Reason_RETRIES_SPENT:          "no retries were left",
	Reason_NOT_RETRYABLE:          "this failure is not one to retry",
	Reason_UPSTREAM_FORBADE_RETRY: "the upstream said not to retry",
	Reason_WAIT_TOO_LONG:          "the upstream's Retry-After was longer than X-Retry-Max-Delay",
	Reason_OUT_OF_TIME:            "too little time was left for another try",
	Reason_HELD_BACK:              "the gateway held the request back from this host",
	Reason_NOBODY_WAITS:           "nobody was waiting for the reply any more",
	Reason_NOT_IN_FAILOVER_ON:     "X-Failover-On does not name this failure",
	Reason_COULD_APPLY_TWICE:      "the write may have been applied, and another target would not know its idempotency key",
	Reason_NOT_IN_RETRY_ON:        "the write may have been applied, and X-Retry-On does not name the cause",
	Reason_NO_KEY_PROTECTION:      "the write may have been applied, and no idempotency key protects a resend",
	Reason_WRITE_REDIRECTED:       "the upstream accepted the write before it redirected",
	Reason_KEY_MAY_BE_FORGOTTEN:   "the write may have been applied, and the upstream may have forgotten its idempotency key",
}

package upstream

import (
	"cmp"
	"net/http"
	"time"
)

// PortableKeyLength is the longest key that the gateway sends to any provider. It is Adyen's limit.
const PortableKeyLength = 64

// defaultProfile also supplies the fields that a built-in profile leaves unset.
var defaultProfile = Profile{
	KeyHeader:          "Idempotency-Key",
	MaxKeyLength:       PortableKeyLength,
	KeyTTL:             24 * time.Hour,
	InProgressStatuses: []int{http.StatusConflict},
}

var builtinProfiles = []Profile{
	// https://docs.stripe.com/api/idempotent_requests and https://docs.stripe.com/error-low-level
	{Domains: []string{"stripe.com"}, Keys: KeysSupported, MaxKeyLength: 255, KeyTTL: 24 * time.Hour},
	// https://developer.paypal.com/api/rest/reference/idempotency/. Limits differ by API, and these are the lowest.
	{Domains: []string{"paypal.com"}, Keys: KeysSupported, KeyHeader: "PayPal-Request-Id", MaxKeyLength: 38, KeyTTL: 6 * time.Hour},
	// https://docs.adyen.com/development-resources/api-idempotency
	{
		Domains: []string{"adyen.com", "adyenpayments.com"}, Keys: KeysSupported, MaxKeyLength: 64, KeyTTL: 7 * 24 * time.Hour,
		InProgressStatuses: []int{http.StatusConflict, http.StatusUnprocessableEntity},
	},

	// The operations that send a message take no key: https://github.com/twilio/twilio-oai (CreateMessage) and
	// https://github.com/twilio/sendgrid-oai (SendMail).
	{Domains: []string{"twilio.com"}, Keys: KeysUnsupported},
	{Domains: []string{"sendgrid.com"}, Keys: KeysUnsupported},

	// The SDKs retry a generation without a key: https://github.com/openai/openai-go, which also serves Azure, and
	// https://github.com/anthropics/anthropic-sdk-go. Groq implements OpenAI's API.
	{Domains: []string{"api.openai.com", "openai.azure.com", "api.groq.com"}, Keys: KeysUnsupported, Generation: true},
	{Domains: []string{"api.anthropic.com"}, Keys: KeysUnsupported, Generation: true},
}

var profilesByDomain = indexProfiles(builtinProfiles)

func indexProfiles(profiles []Profile) map[string]*Profile {
	index := map[string]*Profile{}
	for _, profile := range profiles {
		profile.KeyHeader = cmp.Or(profile.KeyHeader, defaultProfile.KeyHeader)
		profile.MaxKeyLength = cmp.Or(profile.MaxKeyLength, defaultProfile.MaxKeyLength)
		if profile.InProgressStatuses == nil && profile.Keys == KeysSupported {
			profile.InProgressStatuses = defaultProfile.InProgressStatuses
		}
		for _, domain := range profile.Domains {
			index[domain] = &profile
		}
	}
	return index
}

package filter_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"mirapi/events"
	"mirapi/internal/journal"
	"mirapi/internal/refusal"
	"mirapi/internal/seal"
	"mirapi/services/admin/filter"
)

var (
	hasher = journal.NewCipher(seal.NewSecret())
	now    = time.Date(2027, 1, 31, 9, 0, 0, 0, time.UTC)
)

const trace = "4bf92f3577b34da6a3ce929d0e0e4736"

func TestAFilterAsPeopleTypeItIsTheCleanOne(t *testing.T) {
	t.Parallel()
	clean, err := filter.Filter{
		State: "failed,cancelled", Reason: "retries_spent", Tenant: "acme", Host: "pay.example:443", Key: "k", Trace: trace,
		Since: "2027-01-31T00:00:00Z",
	}.Jobs(hasher)
	require.NoError(t, err)
	typed, err := filter.Filter{
		State: " Failed, CANCELLED", Reason: "retries-spent", Tenant: " acme ", Host: "HTTPS://Pay.Example/v1/charges", Key: "k\r\n",
		Trace: "00-" + trace + "-00f067aa0ba902b7-01", Since: "2027-01-31",
	}.Jobs(hasher)
	require.NoError(t, err)
	assert.Equal(t, clean, typed)
	assert.Equal(t, []events.Job_State{events.Job_FAILED, events.Job_CANCELLED}, clean.States)
}

func TestRefusalsNameThePart(t *testing.T) {
	t.Parallel()
	for want, bad := range map[string]filter.Filter{
		`state: "dead" is not one of waiting, running`: {State: "dead"},
		"state: the list is empty":                     {State: ","},
		"status: 5 is not":                             {Status: 5},
		`since: "300" is not`:                          {Since: "300"},
		`until: "2027-01-31T09:00:00" is not`:          {Until: "2027-01-31T09:00:00"},
		"is not before until":                          {Since: "1h", Until: "2h"},
		"trace:":                                       {Trace: "abc"},
		"host:":                                        {Host: "a b"},
		"pick jobs by state":                           {Outcome: "failed"},
	} {
		_, err := bad.Jobs(hasher)
		assert.ErrorContains(t, err, want)
	}
	_, err := filter.Filter{Callback: "undelivered"}.Requests(hasher)
	assert.ErrorContains(t, err, "pick jobs")
}

func TestRequestsMatch(t *testing.T) {
	t.Parallel()
	event := &events.Event{Tenant: "acme", Step: &events.Event_Finished{Finished: &events.Finished{
		Outcome: events.Outcome_RESCUED, Status: 200, Host: "[::1]:8443", KeyHash: hasher.HashKey("order_789"),
	}}}
	for f, want := range map[filter.Filter]bool{
		{}: true, {Outcome: "failed,rescued"}: true, {State: "answered"}: true, {Host: "::1"}: true, {Host: "[::1]:8443"}: true,
		{Key: "order_789", Tenant: "acme", Status: 200}: true,
		{Outcome: "answered"}:                           false, {State: "failed"}: false, {Host: "[::1]:443"}: false, {Key: "order_790"}: false,
		{Tenant: "Acme"}: false, {Status: 201}: false, {Trace: trace}: false,
		{State: "answered", Outcome: "rescued,failed"}: true, {State: "failed", Outcome: "rescued"}: false,
	} {
		query, err := f.Requests(hasher)
		require.NoError(t, err)
		assert.Equal(t, want, query.Match(event), f)
		assert.False(t, query.Match(&events.Event{Tenant: "acme"}))
	}
}

// A part that Query forgot would be dropped on the way to the server, and the filter would pick too much.
func TestQueryCarriesEveryPart(t *testing.T) {
	t.Parallel()
	for field := range reflect.TypeFor[filter.Filter]().Fields() {
		var f filter.Filter
		if part := reflect.ValueOf(&f).Elem().FieldByIndex(field.Index); part.CanInt() {
			part.SetInt(7)
		} else {
			part.SetString("7")
		}
		assert.Equal(t, field.Tag.Get("query")+"=7", f.Query().Encode())
	}
}

func TestAPinnedFilterKeepsItsTimes(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		ago := time.Duration(rapid.Int64Range(0, int64(10000*time.Hour)).Draw(t, "ago"))
		pinned := filter.Filter{Since: ago.String()}.Pinned(now)
		since, err := filter.ParseTime(pinned.Since, now.Add(time.Hour), filter.Ago)
		require.NoError(t, err)
		assert.Equal(t, now.Add(-ago), since)
		assert.Empty(t, pinned.Until)
	})
}

func TestDays(t *testing.T) {
	t.Parallel()
	span, err := filter.ParseDuration("1.5D")
	require.NoError(t, err)
	assert.Equal(t, 36*time.Hour, span)
	for _, text := range []string{"d", "-1d", "1h2d", "1hd", "999999d", "-1h", "5"} {
		_, err := filter.ParseDuration(text)
		assert.Error(t, err, text)
	}
}

func FuzzFilter(f *testing.F) {
	f.Add("failed", "pay.example", "6h", trace)
	f.Add(",", "[::1", "2027-01-31", "00-a-b-c")
	f.Fuzz(func(t *testing.T, state, host, since, trace string) {
		if _, err := (filter.Filter{State: state, Host: host, Since: since, Trace: trace}).Jobs(hasher); err != nil {
			assert.IsType(t, new(refusal.Error), err)
		}
	})
}

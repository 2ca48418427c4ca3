package simulation_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var runMutations = flag.Bool("mutations", false, "recompile the simulation with each rule disabled")

// mutation disables one rule by replacing source text in a file under internal/.
type mutation struct{ file, original, replacement string }

const (
	indeterminateFile = "rescue/indeterminate.go"
	resendFile        = "rescue/resend.go"
)

var mutations = map[string]mutation{
	"ServerErrorIsIndeterminate":   {indeterminateFile, "status < http.StatusOK || status >= http.StatusInternalServerError", "status < http.StatusOK"},
	"LostResponseIsIndeterminate":  {indeterminateFile, "case !a.Sent:", "case !a.Sent || a.Status == 0:"},
	"UnauthorizedIsNotApplied":     {indeterminateFile, "case http.StatusUnauthorized, http.StatusForbidden,", "case http.StatusForbidden,"},
	"ForbiddenIsNotApplied":        {indeterminateFile, "case http.StatusUnauthorized, http.StatusForbidden,", "case http.StatusUnauthorized,"},
	"OnlySuccessOr402Resolves":     {indeterminateFile, "return attempt.Status == http.StatusPaymentRequired && plan.SendsKey &&", "return plan.SendsKey &&"},
	"OnlySameHostResolves":         {indeterminateFile, "return write.Host == destination.Host && !write.KeyReplaced &&", "return !write.KeyReplaced &&"},
	"OnlySameKeyResolves":          {indeterminateFile, "&& !write.KeyReplaced && plan.resolves", "&& plan.resolves"},
	"DeclineNeedsRememberedKey":    {indeterminateFile, "profile.Keys != upstream.KeysUnsupported && attempt.Began.Before(keyExpiry(write, profile))", "true"},
	"ErrorIsNotStored":             {indeterminateFile, "(status < http.StatusBadRequest || !indeterminate)", "true"},
	"RedirectedWriteIsRecorded":    {indeterminateFile, "case a.WriteRedirected &&", "case false &&"},
	"ConflictMeansInProgress":      {"rescue/classify.go", "case status >= http.StatusBadRequest && isInProgress(", "case false && isInProgress("},
	"KeyedWriteDoesNotFailOver":    {resendFile, "case plan.CallerKeyed, !failoverOn.IsZero():", "case !failoverOn.IsZero():"},
	"FailoverOnMustNameTheCause":   {resendFile, "case failoverOn.names(write.Cause, write.Status):", "case !failoverOn.IsZero():"},
	"RetryOnLimitsRecovery":        {resendFile, "&& !retryOn.IsZero() && !named:", "&& false:"},
	"ProviderWithoutKeys":          {resendFile, "(named || profile.Generation)", "true"},
	"KeyExpires":                   {resendFile, "profile.KeyTTL - keyExpiryMargin", "100 * profile.KeyTTL"},
	"ProviderKeyLifetime":          {"upstream/builtin.go", "KeyTTL: 6 * time.Hour", "KeyTTL: 24 * time.Hour"},
	"NewKeyDoesNotProtect":         {resendFile, "case write.KeyReplaced:", "case false:"},
	"BulkReplayNeedsKnownProvider": {resendFile, "&& profile.Keys == upstream.KeysAssumed &&", "&& false &&"},
	"InterruptionIsRecorded":       {"job/run.go", "\trecordLostAttempt(j, events.Cause_RESET)\n\tif j.GetResult()", "\tif j.GetResult()"},
	"RestoreIsRecorded":            {"job/restore.go", "return isWrite(j) &&", "return false &&"},
	"RestoreCoversFailedJobs":      {"job/restore.go", "j.GetState() != events.Job_ANSWERED", "!Ended(j)"},
	"UnresolvedJobFails":           {"job/outcome.go", "case o.Status >= http.StatusBadRequest && len(o.Progress.Indeterminate) > 0:", "case false:"},
	"NewRequestInheritsWrites":     {"job/key.go", "if !j.GetDedup().GetNamed() || IsCompleted(j)", "if true || IsCompleted(j)"},
}

// TestDisabledRules shows that the simulation can fail: it must find a violation when any one rule is disabled.
func TestDisabledRules(t *testing.T) {
	if !*runMutations {
		t.Skip("make test-mutations runs this")
	}
	require.True(t, t.Run("NoRuleDisabled", TestHistories))
	for name, m := range mutations {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path, err := filepath.Abs(filepath.Join("..", m.file))
			require.NoError(t, err)
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), m.original), "occurrences of the text to replace")

			directory := t.TempDir()
			mutatedPath, overlayPath := filepath.Join(directory, "mutated.go"), filepath.Join(directory, "overlay.json")
			overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{path: mutatedPath}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(mutatedPath, []byte(strings.Replace(string(source), m.original, m.replacement, 1)), 0o600))
			require.NoError(t, os.WriteFile(overlayPath, overlay, 0o600))

			output, err := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", overlayPath, "-run", "TestHistories", ".").CombinedOutput()
			require.Error(t, err, "the simulation passed without this rule")
			_, violation, found := strings.Cut(string(output), "violation with ")
			require.True(t, found, "it failed for another reason: %s", output)
			firstLine, _, _ := strings.Cut(violation, "\n")
			t.Log(firstLine)
		})
	}
}

package sdk_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"mirapi/e2e/rig"
)

// These clients follow a redirect with all their custom headers, so they must never see one.
func TestRedirect_KeysDoNotReachOtherHost(t *testing.T) {
	t.Parallel()
	for program, args := range map[string][]string{
		"node": {"-e", `const {MIRAPI_URL, MIRAPI_KEY, TARGET} = process.env;
const headers = {"X-MirApi-Key": MIRAPI_KEY, "X-Target-URL": TARGET, "X-Identity-Key": "Bearer sk"};
fetch(MIRAPI_URL, {headers}).then((response) => response.text()).then(console.log)`},
		"python3": {"-c", `import os, urllib.request as u
headers = {"X-MirApi-Key": os.environ["MIRAPI_KEY"], "X-Target-URL": os.environ["TARGET"], "X-Identity-Key": "Bearer sk"}
print(u.urlopen(u.Request(os.environ["MIRAPI_URL"], headers=headers)).read().decode())`},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			other := rig.NewOtherUpstream(t)
			upstream := rig.NewUpstream(t, rig.Respond(http.StatusFound, "", "Location: /next"), rig.Respond(http.StatusFound, "", "Location: "+other.URL))

			assert.Equal(t, rig.Result{Stdout: "ok\n"}, rig.Run(t, rig.Command{Path: rig.Need(t, program), Args: args, Env: environment(t, upstream)}))

			assert.Equal(t, "/next", upstream.Seen()[1].URI)
			for _, name := range []string{"X-MirApi-Key", "X-Identity-Key", "Authorization"} {
				assert.Empty(t, other.Only(t).Header.Get(name), name)
			}
		})
	}
}

package harness

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func TestUsageCountsChildrenThatComeAndGo(t *testing.T) {
	t.Parallel()
	parent := &rig.Process{Path: "sh", Args: []string{"-c", "while :; do sh -c :; done"}}
	require.NoError(t, parent.Start())
	defer parent.Kill()
	for usage := (Usage{}); usage.CPU < 300*time.Millisecond; {
		var err error
		usage, err = UsageOf(parent)
		require.NoError(t, err)
	}
}

package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/google/uuid"
)

// heapFloor is never touched, so it takes no memory. It makes a small heap look larger to the collector, which would
// otherwise run after every thousand requests. Unlike a high GOGC, it does not multiply a heap that is large.
var heapFloor []byte //nolint:unused // it only has to stay reachable

// tuneRuntime makes the settings that belong to the process, and so not to the gateway package.
func tuneRuntime() {
	if os.Getenv("GOGC") == "" {
		// The heap may grow by 24 MB and half of what is live. Most of that is bodies and NATS's blocks, which hold no
		// pointers, so collecting more often costs little.
		heapFloor = make([]byte, 48<<20)
		debug.SetGCPercent(50)
	}
	runtime.MemProfileRate = 4 << 20 // the default takes a stack trace every 100 requests
	uuid.EnableRandPool()            // request ids are not secrets
}

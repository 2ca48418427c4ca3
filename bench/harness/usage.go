package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"mirapi/e2e/rig"
)

// Usage is what some processes and their children have taken of the machine.
type Usage struct {
	CPU time.Duration
	// Resident and PeakResident are in bytes.
	Resident, PeakResident float64
}

// UsageOf reads the processes' usage so far.
func UsageOf(processes ...*rig.Process) (Usage, error) {
	var usage Usage
	for _, process := range processes {
		if err := usage.add(process.PID()); err != nil {
			return Usage{}, fmt.Errorf("read the usage of %s: %w", strings.Join(process.Args, " "), err)
		}
	}
	return usage, nil
}

func (u *Usage) add(pid int) error {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return err
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", pid, pid))
	if err := errors.Join(statErr, statusErr, err); err != nil {
		return err
	}
	const tick = 10 * time.Millisecond // see proc_pid_stat(5)
	u.CPU += (time.Duration(stat.UTime+stat.STime) + time.Duration(stat.CUTime+stat.CSTime)) * tick
	u.Resident += float64(status.VmRSS)
	u.PeakResident += float64(status.VmHWM)
	for name := range strings.FieldsSeq(string(children)) {
		child, err := strconv.Atoi(name)
		if err == nil {
			err = u.add(child)
		}
		// A child may end at any moment, as Redis's do. Its time then counts as its parent's.
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ESRCH) {
			return err
		}
	}
	return nil
}

package harness

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Table is a titled Markdown table.
type Table struct {
	Title  string
	Header []string
	Rows   [][]string
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// Print writes the table to standard output.
func (t *Table) Print() {
	fmt.Printf("\n### %s\n\n| %s |\n|%s\n", t.Title, strings.Join(t.Header, " | "), strings.Repeat("---|", len(t.Header)))
	for _, row := range t.Rows {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
}

// Count formats a count or a rate: 12,345.
func Count(n float64) string { return humanize.Comma(int64(n + 0.5)) }

// Ratio formats a/b: 2.05x.
func Ratio[Figure ~int64 | ~float64](a, b Figure) string {
	return fmt.Sprintf("%.2fx", float64(a)/float64(b))
}

// Micros formats a duration in microseconds: 1,250 µs.
func Micros(d time.Duration) string { return Count(float64(d)/float64(time.Microsecond)) + " µs" }

// Megabytes formats a number of bytes: 41.5 MB.
func Megabytes(bytes float64) string { return fmt.Sprintf("%.1f MB", bytes/1e6) }

// printSetting prints the hardware, the versions of the programs that are installed, and the options.
func printSetting(options Options) {
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	memory, _ := os.ReadFile("/proc/meminfo")
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	table := Table{Title: "Setting", Header: []string{"What", "Value"}}
	table.Add("Date", time.Now().Format(time.DateOnly))
	table.Add("Machine", fmt.Sprintf("%s, %d cores, %s, Linux %s",
		valueOf(string(cpus), "model name"), runtime.NumCPU(), valueOf(string(memory), "MemTotal"), strings.TrimSpace(string(kernel))))
	table.Add("Figures", fmt.Sprintf("medians of %d rounds of %s", options.Rounds, options.Duration))
	if version, err := Output(options.Mirapi, "version"); err == nil {
		table.Add("mirapi", strings.Join(strings.Fields(version), " "))
	}
	number := regexp.MustCompile(`\d+\.\d+\.\d+`)
	for _, command := range [][]string{{"traefik", "version"}, {"caddy", "version"}, {"nginx", "-v"}} {
		if version, err := Output(command[0], command[1]); err == nil {
			table.Add(command[0], number.FindString(version))
		}
	}
	table.Print()
}

// valueOf returns the value of the first "name: value" line with that name.
func valueOf(text, name string) string {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

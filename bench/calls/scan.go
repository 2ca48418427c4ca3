package calls

import (
	"crypto/sha256"
	"fmt"
	"time"

	"mirapi/bench/harness"
	"mirapi/internal/cardguard"
)

// cardScan times the card guard beside SHA-256 of the same bytes, in this process.
func cardScan(s *harness.Session) error {
	const size = 4 << 20 // more than a branch predictor can learn
	table := harness.Table{Title: "Card scan of 4 MiB", Header: []string{"Text", "Scan MB/s", "SHA-256 MB/s", "Scan's time to SHA-256's"}}
	for _, text := range []text{prose, images, tokens, records, embeddings, timestamps, longIDs, logs, escaped, forms, rows} {
		body := []byte(text.body(size))
		if finding, found := cardguard.Scan(body, nil); found {
			return fmt.Errorf("the scan of %s stopped at %s", text.name, finding)
		}
		passes := []func(){func() { cardguard.Scan(body, nil) }, func() { sha256.Sum256(body) }}
		samples, err := harness.Rounds(s, passes, func(pass func()) (float64, error) {
			start, bytes := time.Now(), 0
			for ; time.Since(start) < s.Duration/40; bytes += len(body) {
				pass()
			}
			return float64(bytes) / 1e6 / time.Since(start).Seconds(), nil
		})
		if err != nil {
			return err
		}
		scan, hash := harness.Percentile(samples[0], 50), harness.Percentile(samples[1], 50)
		table.Add(text.name, harness.Count(scan), harness.Count(hash), harness.Ratio(hash, scan))
	}
	table.Print()
	return nil
}

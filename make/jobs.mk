.PHONY: test-crash test-mutations

test-crash: ## Kill the gateway 20 times under 10,000 jobs, and check that none is lost or charged twice
	go test ./e2e/jobs -run TestKillsLoseNoJob -count=1 -v -timeout 20m -args -crash.jobs=10000 -crash.kills=20

test-mutations: ## Check that the simulation of writes fails when any one rule on resending is disabled
	go test mirapi/internal/simulation -run TestDisabledRules -count=1 -v -args -mutations

BIN := bin/convcliff

.PHONY: build run check test test-all lint bench evidence card-evidence oracle gpu-check baselines dist deps

build:
	go build -o $(BIN) ./cmd/convcliff

# The main job. out/ is this target's own, so it is replaced each time.
run: build
	@mkdir -p out
	$(BIN) sweep channel-cliff --install --force -o out/channel-cliff.jsonl --chart out/channel-cliff.png

deps: build
	scripts/test-deps.sh $(BIN) all

# The quick loop. It needs only Go and gcc.
check:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt -w on:" $$unformatted; exit 1; }
	go vet ./...
	go test -short ./...

# It needs Go, gcc and Python, and installs four cuDNNs in your cache.
test: build
	scripts/test-deps.sh $(BIN)
	scripts/test.sh

# What `make test` runs, and then the rest. It needs conda too, and installs PyTorch, Chromium and Slurm.
test-all: deps
	scripts/test.sh all

lint:
	scripts/lint.sh

bench: deps
	go test -timeout 60m -run '^$$' -bench . -benchtime 3x -p 1 ./...

# How close the predictions come to figures from real GPUs.
evidence: deps
	CONVCLIFF_TEST_STRICT=1 go test -count 1 -v ./internal/testkit/realgpu | scripts/evidence.sh

# Saves what a real card answered in `convcliff selftest --full` as test figures, and writes their table in the docs.
card-evidence:
	go run ./internal/testkit/cardfigures/add $(if $(FILE),'$(FILE)')

# Lists where our rules and our tracer differ from the CUDA build of PyTorch in PYTHON. It needs no GPU.
PYTHON ?= python3
LAYERS ?= 1000
SEED ?= $(shell date +%s)
oracle:
	CONVCLIFF_TEST_STRICT=1 go test -count 1 -timeout 60m -v ./internal/testkit/oracle \
		-python "$$(command -v '$(PYTHON)')" -layers $(LAYERS) -seed $(SEED)

gpu-check: build
	$(BIN) selftest

baselines: build
	scripts/baselines.sh $(BIN)

dist:
	scripts/dist.sh

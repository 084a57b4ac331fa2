PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
PIP := .venv/bin/python -m pip

C_FILES = $(shell git ls-files '*.c' '*.h' '*.cpp' '*.hpp')

.PHONY: bench build demo test test-c test-python lint format fuzz

.venv/.build: requirements-build.txt
	$(PYTHON) -m venv .venv
	$(PIP) install --quiet 'pip>=24'
	$(PIP) install --quiet -r $<
	touch $@

.venv/.dev: requirements-dev.txt .venv/.build
	$(PIP) install --quiet -r $<
	touch $@

build: .venv/.build
	$(PIP) install --quiet --no-build-isolation -C build-dir=build/wheel \
	    -C cmake.define.FOOTHILL_WERROR=$(if $(CI),ON,OFF) .

demo: build
	.venv/bin/python examples/demo.py

# For example: make bench ARGS='permute --quick'. ARGS=--help lists the options.
bench: build .venv/.dev
	.venv/bin/python -m bench $(ARGS)

test: lint test-c test-python

test-c: .venv/.build
	cmake -S . -B build/c -G Ninja -DFOOTHILL_TESTS=ON -DFOOTHILL_WERROR=ON
	cmake --build build/c
	ctest --test-dir build/c --output-on-failure

test-python: build .venv/.dev
	.venv/bin/python -m pytest

FUZZ_SECONDS ?= 600
fuzz: .venv/.build
	cmake -S . -B build/fuzz -G Ninja -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None \
	    -DCMAKE_C_FLAGS=-O1 -DFOOTHILL_SANITIZE=fuzzer-no-link,address,undefined
	cmake --build build/fuzz --target fuzz_descriptors
	mkdir -p build/fuzz/corpus
	cd build/fuzz && tests/fuzz/fuzz_descriptors corpus -max_len=512 -max_total_time=$(FUZZ_SECONDS)

lint: build .venv/.dev
	clang-format --dry-run --Werror $(C_FILES)
	ruff format --check .
	ruff check .
	mypy

format: .venv/.dev
	clang-format -i $(C_FILES)
	ruff format .
	ruff check --fix .

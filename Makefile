PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
PIP := .venv/bin/python -m pip

COMMA := ,
TIDY := xargs -P $(shell nproc) -n 1 clang-tidy --quiet
PACKAGES = $(shell .venv/bin/python -c 'import site; print(site.getsitepackages()[0])')
INSTALLED_HEADERS = $(addprefix -isystem $(PACKAGES)/,torch/include foothill_npu/torch_npu/include)
C_FILES = $(shell git ls-files '*.c' '*.h' '*.cpp' '*.hpp')

.PHONY: bench build demo format fuzz lint test test-aarch64 test-c test-python test-sanitizers \
    test-slow test-wide-vectors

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

# $(call c_tests,FOLDER,CMAKE OPTIONS)
define c_tests
	cmake -S . -B build/$(1) -G Ninja -DFOOTHILL_TESTS=ON -DFOOTHILL_WERROR=ON $(2)
	cmake --build build/$(1)
	ctest --test-dir build/$(1) --output-on-failure --parallel $(shell nproc)
endef

test-c: .venv/.build
	$(call c_tests,c)

test-sanitizers: .venv/.build
	$(call c_tests,asan,-DFOOTHILL_SANITIZE=address$(COMMA)undefined)
	$(call c_tests,tsan,-DFOOTHILL_SANITIZE=thread)

# The AVX-512 level's logic, on a host that has only AVX2.
test-wide-vectors: .venv/.build
	$(call c_tests,wide,-DFOOTHILL_EMULATE_AVX512=ON)

# Needs Debian's gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user.
test-aarch64: .venv/.build
	$(call c_tests,aarch64,--toolchain cmake/aarch64-qemu.cmake)

test-python: build .venv/.dev
	.venv/bin/python -m pytest

# Every OpInfo sample, every float32 cast, huge tensors, real checkpoints and each way of installing.
test-slow: build .venv/.dev
	FOOTHILL_TEST_SAMPLES=0 .venv/bin/python -m pytest tests/device/test_opinfo.py
	.venv/bin/python -m pytest -m slow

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
	cmake -S . -B build/c -G Ninja -DFOOTHILL_TESTS=ON -DFOOTHILL_WERROR=ON
	git ls-files 'src/*.c' 'tests/c/*.c' 'tests/fuzz/*.c' 'examples/c/*.c' | $(TIDY) -p build/c
	git ls-files 'adapter/*.cpp' 'python/*.c' | $(TIDY) -p build/wheel
	clang-tidy --quiet bench/native/*.c examples/shim.c -- -Iinclude $(INSTALLED_HEADERS)
	clang-tidy --quiet tests/random/extension.cpp -- -std=c++20 $(INSTALLED_HEADERS)

format: .venv/.dev
	clang-format -i $(C_FILES)
	ruff format .
	ruff check --fix .

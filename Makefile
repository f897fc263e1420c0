PYTHON ?= python3
# The engine, the machine, the readers, the files and the command line.
EMULATED ?= tests/engine tests/host tests/data tests/saving tests/cli

.PHONY: demo test test-long test-lowest lint docs bench test-windows test-arm

demo test test-long test-lowest lint docs bench:
	$(PYTHON) dev.py $@

test-windows test-arm:
	OPENBLAS_NUM_THREADS=1 $(PYTHON) scripts/emulate.py $(@:test-%=%) -m pytest -n auto $(EMULATED)

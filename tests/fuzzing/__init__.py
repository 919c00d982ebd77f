"""A seeded mutation fuzzer for the readers: `python -m tests.fuzzing READER COUNT [SEED]`."""

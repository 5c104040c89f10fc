"""The process around a run or an `exec`: its output, threads and signals."""

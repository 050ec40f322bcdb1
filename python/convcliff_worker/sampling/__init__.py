"""Runs a sample of the turns of a script's long loops, and works out whether that sample stands for them all.

As a file loads, `outline` notes what each statement reads, writes and calls, and `rewrite` has it report to `coverage`.
Each running loop is then a `loop.Loop`. It skips a turn only if two turns of the same kind allocated alike. The kind
comes from the turn's item (`items`), and from what the tests and schedules in the loop will give (`foresight`).
After a skip, `progress` moves the script's counters and lists on. `flow` says which statements can bear on the GPU,
and which values are made up. Whatever is not shown harmless goes to the run's account as a doubt.
"""

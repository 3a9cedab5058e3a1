//! Processes, signals, schedulers, timers and the code table.

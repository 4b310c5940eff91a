//! Scripted models, end-to-end tests and benchmarks; never shipped.

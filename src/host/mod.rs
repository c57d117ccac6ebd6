//! This process: the JIT, Flang's runtime, and arrays shared with Rust.
#![allow(unsafe_code)]

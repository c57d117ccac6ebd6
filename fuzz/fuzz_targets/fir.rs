//! Any bytes are read as FIR that can be listed, or refused with a position that lies within them.
#![no_main]
#![allow(dead_code, unused_imports)]

// Of Cranelift, the parser uses only its entities.
extern crate self as cranelift_codegen;
pub use cranelift_entity as entity;

#[path = "../../src/compiler"]
mod compiler {
    pub mod fir;
}
#[path = "../../src/diagnostic.rs"]
mod diagnostic;
#[path = "../../src/error.rs"]
mod error;

use error::{Error, ErrorKind};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match compiler::fir::Module::parse("fuzz.fir", false, bytes) {
        Ok(module) => drop(module.to_string()),
        Err(error) => {
            let (line, _) = error.position().unwrap();
            assert!(line as usize <= bytes.split(|byte| *byte == b'\n').count(), "{error}");
        }
    }
});

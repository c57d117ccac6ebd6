//! Any bytes are read as FIR, or refused with a position that lies within them.
#![no_main]
#![allow(dead_code, unused_imports)]

#[path = "../../src/bin/fortlift/fir/mod.rs"]
mod fir;

fn read(bytes: &[u8]) {
    match fir::Unit::parse(bytes) {
        Err(error) => assert!(error.line <= bytes.split(|byte| *byte == b'\n').count(), "{error}"),
        Ok(unit) => unit.module.walk(&mut |operation| {
            unit.source_line(operation);
            operation.attributes.iter().for_each(|(_, attribute)| drop(attribute.bytes()));
            for value in operation.operands.iter().chain(&operation.results) {
                unit.types.fields(unit.types.element(unit.types.object(unit.type_of(*value))));
            }
        }),
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Only text with many brackets can nest deeply enough to need the parser's own stack.
    if bytes.iter().filter(|byte| b"([{<".contains(byte)).count() < fir::MAX_DEPTH as usize / 2 {
        return read(bytes);
    }
    let thread = std::thread::Builder::new().stack_size(fir::STACK_BYTES);
    std::thread::scope(|scope| thread.spawn_scoped(scope, || read(bytes)).unwrap().join().unwrap());
});

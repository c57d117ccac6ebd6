//! Any text is refused with a position, or gives entries that display as text that reads the same.
#![no_main]
#![allow(dead_code, unused_imports)]

#[path = "../../src/diagnostic.rs"]
mod diagnostic;
#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/table/mod.rs"]
mod table;
#[path = "../../src/target.rs"]
mod target;
#[path = "../../src/types/mod.rs"]
mod types;

use error::{Error, ErrorKind};
use table::{Entry, Table};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(prototype) = text.parse::<types::Prototype>() {
        assert_eq!(prototype.to_string().parse::<types::Prototype>().unwrap(), prototype);
    }
    match Table::parse(text) {
        Err(error) => assert!(error.position().is_some(), "{error}"),
        Ok(table) => {
            let target = target::Target::host().unwrap();
            for entry in table.entries().take(20) {
                assert_eq!(table.get(entry.symbol()), Some(entry));
                assert_eq!(&entry.to_string().parse::<Entry>().unwrap(), entry);
                let _ = entry.check(&target);
            }
        }
    }
});

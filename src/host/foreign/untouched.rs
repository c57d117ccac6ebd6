//! On this system libraries stay as the loader bound them.

use std::path::Path;

use crate::error::Result;

pub fn adopt(_: &Path) -> Result<()> {
    Ok(())
}

#[cfg(feature = "runtime")]
pub fn adopt_flang_runtime(_: &Path) -> Result<()> {
    Ok(())
}

#[cfg(feature = "compiler")]
pub fn unloading(close: impl FnOnce()) {
    close();
}

pub fn flush_runtime_at(_: *const u8) -> Result<()> {
    Ok(())
}

pub fn guarded(_: &str, function: *const u8) -> *const u8 {
    function
}

pub fn with_stack_probe(function: *const u8) -> *const u8 {
    function
}

//! On this system a debugger is told nothing.

pub(super) enum Record {}

impl Record {
    pub fn new(_: &[super::code_map::Code]) -> crate::error::Result<Option<Self>> {
        Ok(None)
    }
}

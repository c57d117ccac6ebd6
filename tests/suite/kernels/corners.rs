pub fn register(_: &mut crate::support::Suite) {}

//! `REDUCE`.

#[derive(Clone, Copy, Debug)]
pub(super) struct Operation;
